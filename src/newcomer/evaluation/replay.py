"""The replay: the end of a log is played in order, as a service would get it, with questions.

At a question, a model knows the items and events of earlier times, and the asker's own events so
far. It has been given nothing else, so nothing else can leak.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Catalog, Ids, Table
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.events import EventBatch
from newcomer.core.model import Model
from newcomer.core.profiles import BROWSING, Profiles
from newcomer.core.scale import LIKE
from newcomer.core.scorer import Scorer
from newcomer.evaluation.split import (
    EvaluationConfig,
    Group,
    Split,
    answers,
    pairs_of,
    without_repeats,
)
from newcomer.numeric.topk import left_out

HOUR = 3600
# Of each kind of question. Each costs a list of its own.
MOST_USERS = 1000
_NO_ITEM = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class Questions(Group):
    """Each person is asked once, at one of the `times`, about the first so many of the `items`."""

    times: Floats
    offered: Ints

    @property
    def candidate_counts(self) -> Ints:
        return self.offered


@dataclass(frozen=True, kw_only=True)
class Replay(Split):
    """`future` has the events after `start`. The new items are in the order of `arrival_times`."""

    groups: tuple[Questions, ...]
    future: Dataset
    arrival_times: Floats
    start: float

    def play(self, model: Model, scorer: Scorer) -> Iterator[tuple[Scorer, Questions, int]]:
        """Each question in the order of time, with the scorer as it stands by then."""
        events, told, known = EventBatch.of(self.future), 0, len(self.train.catalog)
        asked = [(t, group, n) for group in self.groups for n, t in enumerate(group.times.tolist())]
        for time, group, person in sorted(asked, key=lambda question: question[0]):
            if (size := len(self.train.catalog) + self.arrival_times.searchsorted(time)) > known:
                dataset = replace(self.train, catalog=_first_items(self.catalog, size))
                scorer, known = scorer.updated(dataset, np.arange(known, size)), size
            if model.live and (count := events.times.searchsorted(time)) > told:
                scorer, told = scorer.observed(events.take(slice(told, count))), count
            yield scorer, group, person


def make_replay(
    train: Dataset, future: Dataset, arrival_times: Floats, users: Ints, config: EvaluationConfig
) -> Replay:
    """`future` starts with the users and items of `train`. Only the `users` are asked.

    `arrival_times` has one for each further item.
    """
    old, order = len(train.catalog), np.argsort(arrival_times, kind="stable")
    if len(order):
        future = _reordered(future, train.catalog, np.append(np.arange(old), old + order))
    log = _Log(train, future, arrival_times[order], config)
    listed = np.flatnonzero(~future.catalog.hidden)
    new, is_asked = listed[listed >= old], np.isin(log.events.people, users)
    is_first, opens = log.events.places == 0, log.opens_visit
    # A list that holds every new item would be hard to get wrong.
    has_choice = new.searchsorted(log.catalog_sizes) > config.k[0]
    kinds = {
        "stranger": ("Strangers, before any click", is_first, listed, 0),
        "1-click": ("After 1 click of a visit", log.after_clicks(1), listed, 1),
        "3-clicks": ("After 3 clicks of a visit", log.after_clicks(3), listed, 3),
        "returning": ("Returning, before any click", opens & ~is_first, listed, None),
        "new-items": ("New items, among themselves", opens & has_choice, new, None),
    }
    groups = tuple(
        replace(log.questions(name, title, moments & is_asked, items), clicks=clicks)
        for name, (title, moments, items, clicks) in kinds.items()
    )
    return Replay(
        "replay",
        train,
        future.catalog,
        groups=groups,
        future=future,
        arrival_times=log.arrival_times,
        start=log.start,
    )


@dataclass(frozen=True, eq=False)
class _Log:
    """Everyone's whole history. A question is asked just before one of its future events."""

    train: Dataset
    future: Dataset
    arrival_times: Floats
    config: EvaluationConfig

    @cached_property
    def events(self) -> Profiles:
        return self.train.profiles.followed_by(self.future.profiles)

    @cached_property
    def start(self) -> float:
        return float(self.future.profiles.times.min(initial=np.inf))

    @cached_property
    def opens_visit(self) -> Mask:
        """A visit ends with a pause of over an hour."""
        goes_on = np.diff(self.events.times, prepend=np.nan) <= HOUR
        opens: Mask = (self.events.places == 0) | ~goes_on
        return opens

    @cached_property
    def visits(self) -> Ints:
        return np.cumsum(self.opens_visit, dtype=np.int64) - 1

    @cached_property
    def catalog_sizes(self) -> Ints:
        """How many items had arrived before each event."""
        return len(self.train.catalog) + self.arrival_times.searchsorted(self.events.times)

    def after_clicks(self, count: int) -> Mask:
        """The events that come straight after so many likes of their visit."""
        likes = self.events.opinions == LIKE
        before = likes.cumsum() - likes
        moments: Mask = (before - before[self.opens_visit][self.visits] == count) & np.roll(
            likes, 1
        )
        return moments

    def questions(self, name: str, title: str, moments: Mask, items: Ints) -> Questions:
        """For each person, one of the `moments` at random, with the rest of its visit to find."""
        events, rng = self.events, np.random.default_rng(self.config.seed)
        moments = moments & (events.times >= self.start) & self._have_answers(items)
        drawn = rng.permutation(np.flatnonzero(moments))
        drawn = drawn[np.unique(events.people[drawn], return_index=True)[1]]
        drawn = np.sort(rng.permutation(drawn)[:MOST_USERS])

        people = events.people[drawn]
        theirs = events.take(people)
        at = drawn[theirs.people]
        rows = events.starts[people][theirs.people] + theirs.places
        is_known = theirs.items < self.catalog_sizes[at]
        shown = theirs.where(is_known & (rows < at))
        rest = theirs.where(is_known & (rows >= at) & (self.visits[rows] == self.visits[at]))
        # What was only viewed may be listed. To buy it is a hit, but to view it again is not.
        is_viewed_again = np.isin(rest.kinds, BROWSING) & np.isin(pairs_of(rest), pairs_of(shown))
        wanted = answers(left_out(shown), rest.where(~is_viewed_again), self.config)
        wanted = wanted.where(np.isin(wanted.items, items))

        kept = np.flatnonzero(wanted.lengths)
        users = Ids(
            tuple(user.removeprefix(GUEST) for user in self.future.users.take(people[kept]))
        )
        offered = items.searchsorted(self.catalog_sizes[drawn[kept]])
        parts = shown.take(kept), wanted.take(kept), items[: offered.max(initial=0)]
        return Questions(
            name, title, users, *parts, times=events.times[drawn[kept]], offered=offered
        )

    def _have_answers(self, items: Ints) -> Mask:
        """Whether, from each event on, its visit has a like of one of the `items` on offer then."""
        events = self.events
        likes = (events.opinions == LIKE) & np.isin(events.items, items)
        if not self.config.repeats:
            taken = likes & ~np.isin(events.kinds, BROWSING)
            likes = without_repeats(events, likes) | without_repeats(events, taken)
        keys = self.visits << 32 | np.where(likes, events.items, _NO_ITEM)
        oldest = np.minimum.accumulate(keys[::-1])[::-1] & _NO_ITEM
        found: Mask = oldest < self.catalog_sizes
        return found


def _reordered(dataset: Dataset, old: Catalog, order: Ints) -> Dataset:
    """The cells and the triples follow the items' new order, so each start of it stands alone."""
    catalog = dataset.catalog.take(order)
    needs = catalog.triples[:, ::2].max(axis=1).clip(len(old))
    needs[: len(old.triples)] = 0
    triples = catalog.triples[np.argsort(needs, kind="stable")]
    catalog = replace(catalog, attributes=catalog.attributes.compacted(), triples=triples)
    items = np.argsort(order).astype(np.int32)[dataset.profiles.items]
    return replace(dataset, catalog=catalog, profiles=dataset.profiles.with_items(items))


def _first_items(catalog: Catalog, count: int) -> Catalog:
    """Without the cells that only later items have."""
    first = catalog.take(np.arange(count))
    columns = {
        name: replace(column, cells=Ids(column.cells.names[: column.codes.max() + 1]))
        for name, column in first.attributes.columns.items()
    }
    return replace(first, attributes=Table(count, columns))
