"""One person's events as evidence of interest: how strong each is, and how long ago."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import BROWSING, EventKind, Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.times import EARLIEST_DATE
from newcomer.numeric.jit import kernel, typed

# What an event of each kind says, beside a purchase or a like.
USUAL_STRENGTHS = np.ones(len(EventKind), np.float32)
USUAL_STRENGTHS[[*BROWSING]] = 0.2, 0.2, 0.5

# The rows of `History.weights`.
WHOLE, RECENT, VISIT, LAST = range(4)
# The log of what is left of a weight after each later item, and in `VISIT` after each later visit.
_DECAYS, _VISIT_DECAY = np.log([1, 0.8, 0.97, 0.35], dtype="f4"), np.log(np.float32(0.2))
_NEGLIGIBLE = 0.03
_LONGEST = 300
_HEAVIEST = 4.0
_PRIOR_EVENTS = 200
HOUR = 3600.0


class History(NamedTuple):
    """The latest items that a person showed interest in, each once and oldest first.

    `weights` has a row for each way of forgetting, and is relative to the greatest of the
    `strengths`. `counts` says how many events each item had. `visit` is how many items the last
    visit had, `opener` the first of them, and `opened` its time. A time is NaN if not given.
    """

    items: Ints
    weights: Floats
    strengths: Floats
    counts: Floats
    disliked: Ints
    visit: int
    opener: int
    opened: float
    time: float


class Events(NamedTuple):
    """The columns of `Profiles` that a history is made from, as kernels take them."""

    starts: Ints
    items: Ints
    opinions: Ints
    kinds: Ints
    weights: Floats
    times: Floats

    @classmethod
    def of(cls, people: Profiles) -> "Events":
        columns = (getattr(people, name) for name in cls._fields)
        return cls._make(map(typed, columns, ("i8", "i4", "i1", "i1", "f4", "f8")))


@register_jitable
def strengths_of(opinions: Ints, by_kind: Floats, weights: Floats) -> Floats:
    """1 for a plain like, and 0 for what is no like. A weight counts by its logarithm."""
    strengths: Floats = by_kind * np.minimum(np.log2(1 + weights), _HEAVIEST) * (opinions == LIKE)
    return strengths


@register_jitable
def is_pause(earlier: float, later: float) -> bool:
    """Does a visit end between the two? Where times give order only, each is a visit of its own."""
    return abs(later - earlier) > (HOUR if later >= EARLIEST_DATE else 0)


def learn_strengths(profiles: Profiles) -> Floats:
    """A view, a click or a cart counts by the root of how often a purchase or like goes with it."""
    strengths, is_like = USUAL_STRENGTHS.copy(), profiles.opinions == LIKE
    is_strong = is_like & (strengths[profiles.kinds] == 1)
    if is_strong.any() and (is_like & ~is_strong).any():
        pairs = profiles.people << 32 | profiles.items
        for kind in np.flatnonzero(strengths < 1):
            usual, mine = strengths[kind], np.unique(pairs[is_like & (profiles.kinds == kind)])
            hits = np.isin(mine, pairs[is_strong]).sum() + _PRIOR_EVENTS * usual**2
            rate = hits / (len(mine) + _PRIOR_EVENTS)
            strengths[kind] = np.clip(np.sqrt(rate), usual / 3, np.sqrt(usual) * 0.9)
    return strengths


@kernel()
def history_of(events: Events, person: int, by_kind: Floats) -> History:
    rows = slice(events.starts[person], events.starts[person + 1])
    items, opinions, kinds = events.items[rows], events.opinions[rows], events.kinds[rows]
    amounts, times, size = events.weights[rows], events.times[rows], len(items) + 1
    # Each item's totals move along to its latest event. Place 0 stands for no event.
    latest = np.zeros(items.max() + 1 if len(items) else 0, np.int32)
    strengths, counts = np.zeros(size, np.float32), np.zeros(size, np.float32)
    dislikes, visits = np.zeros(size, np.int32), np.zeros(size, np.int32)
    opener, opened, time, visit = -1, np.nan, np.nan, 0
    for event, item in enumerate(items):
        before, here, when = latest[item], event + 1, times[event]
        strength = strengths_of(opinions[event], by_kind[kinds[event]], amounts[event])
        # Looking at an item again does not take back a dislike.
        if dislikes[before] and strength > 0 and by_kind[kinds[event]] < 1:
            continue
        if strength > 0:
            if opener < 0 or is_pause(time, when) or np.isnan(time) != np.isnan(when):
                opener, opened, visit = item, when, visit + 1
            time, visits[here] = when, visit
            strengths[here], counts[here] = max(strengths[before], strength), counts[before] + 1
        dislikes[here], latest[item] = opinions[event] == DISLIKE, here
        strengths[before], dislikes[before] = 0, 0

    count, against, greatest = 0, 0, 0.0
    kept, disliked = np.zeros(size, np.int32), np.zeros(size, np.int32)
    for here in range(size):
        if dislikes[here]:
            disliked[against], against = items[here - 1], against + 1
        elif strengths[here]:
            greatest = max(greatest, strengths[here])
            kept[count], visits[count] = items[here - 1], visit - visits[here]
            strengths[count], counts[count], count = strengths[here], counts[here], count + 1

    first, age, in_visit = max(count - _LONGEST, 0), 0.0, 0
    weights = np.zeros((len(_DECAYS), count - first), np.float32)
    for place in range(count - 1, first - 1, -1):
        for row, decay in enumerate(_DECAYS):
            left = np.exp(np.float32(decay * age + _VISIT_DECAY * visits[place] * (row == VISIT)))
            weights[row, place - first] = strengths[place] / greatest * left * (left > _NEGLIGIBLE)
        # A view pushes earlier items back less than a purchase does.
        age, in_visit = age + strengths[place] / greatest, in_visit + (visits[place] == 0)
    part, disliked = slice(first, count), disliked[max(against - _LONGEST, 0) : against]
    last_visit = in_visit, opener, opened, time
    return History(kept[part], weights, strengths[part], counts[part], disliked, *last_visit)
