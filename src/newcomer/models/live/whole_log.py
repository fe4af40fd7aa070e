"""The `EventLog` of a whole data set, without playing all its events one by one.

Only the latest events are played. By then the earlier ones have faded from every trend, and what
they left in the other counts is a sum over people. It leaves out only the damping of floods.
"""

from functools import partial
from typing import TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.events import EventBatch, keys_of
from newcomer.core.shards import People, Shards
from newcomer.models.live import log
from newcomer.models.live.history import is_pause, strengths_of
from newcomer.models.live.log import COUNTS, EARLY_EVENTS, GROUPS, TICKS, Counts, EventLog
from newcomer.numeric.jit import kernel

# An event's place in the log: its time, and then its number. NumPy orders complex numbers so.
Places: TypeAlias = NDArray[np.complex128]

# About so many events stand for all, in finding where the latest start.
_MARKS = 100_000


def whole_log(
    people: Shards[People], events: int, by_kind: Floats, item_count: int
) -> tuple[EventLog, float]:
    """Of so many `events`. Also its ticks, which another process would take a while to find."""
    step = events // _MARKS | 1
    marks = np.sort(np.concatenate(people.each(partial(_marks, by_kind, step))))
    earlier, cut = Counts(), np.complex128(-np.inf)
    if len(marks) * step > 2 * log.WINDOW:
        marks = marks[: len(marks) - log.WINDOW // step]
        cut = marks[-1]
        sums = people.total(partial(_earlier_sums, by_kind, item_count, cut))
        first = people.total(partial(_first_shares, by_kind, item_count, marks), np.minimum)
        earlier = _counts(sums, first, cut.real if np.isfinite(cut.real) else -np.inf)
    latest = people.each(partial(_latest, by_kind, cut))
    return people.workers.run(_played, EventLog(by_kind, earlier=earlier), latest)


def _counts(sums: Floats, first: Floats, now: float) -> Counts:
    table = np.array([sums[group] * np.isinf(half_life) for group, half_life in COUNTS.values()])
    ticks = table[[*COUNTS].index("popularity")].sum()
    return Counts(
        table.astype(np.float32), table.sum(axis=1), first * ticks, np.array([ticks, now, now])
    )


def _played(start: EventLog, parts: list[EventBatch]) -> tuple[EventLog, float]:
    events = EventBatch._make(map(np.concatenate, zip(*parts, strict=True)))
    played = start.extended(events.by_time())
    return played, float(played.counts.clock[TICKS])


def _strengths(by_kind: Floats, people: People) -> Floats:
    events = people.dataset.profiles
    strengths: Floats = strengths_of(events.opinions, by_kind[events.kinds], events.weights)
    return strengths


def _places(people: People, rows: Ints) -> Places:
    places = people.dataset.profiles.times[rows].astype(np.complex128)
    places.imag = people.first_event + rows
    places.real[np.isnan(places.real)] = np.inf
    return places


def _are_later(people: People, cut: np.complex128) -> Mask:
    times = people.dataset.profiles.times
    later: Mask = ~(times < cut.real)
    close = np.flatnonzero(later)
    later[close] = _places(people, close) > cut
    return later


def _marks(by_kind: Floats, step: int, people: People) -> Places:
    events = people.dataset.profiles
    rows = np.arange(-people.first_event % step, len(events.items), step)
    strengths = strengths_of(
        events.opinions[rows], by_kind[events.kinds[rows]], events.weights[rows]
    )
    return _places(people, rows[strengths > 0])


def _latest(by_kind: Floats, cut: np.complex128, people: People) -> EventBatch:
    events = people.dataset.profiles
    some = events.where(_are_later(people, cut))
    some = some.where(strengths_of(some.opinions, by_kind[some.kinds], some.weights) > 0)
    active = np.flatnonzero(some.lengths)
    keys = keys_of(people.dataset.users.take(active)).repeat(some.lengths[active])
    return EventBatch(keys, some.items, some.opinions, some.kinds, some.weights, some.times)


def _earlier_sums(by_kind: Floats, item_count: int, cut: np.complex128, people: People) -> Floats:
    """Groups × items."""
    events, sums = people.dataset.profiles, np.zeros((item_count, len(GROUPS)))
    strengths = _strengths(by_kind, people) * ~_are_later(people, cut)
    _add_up(events.starts, events.items, strengths.astype(np.float32), events.times, sums)
    return sums.T


def _first_shares(by_kind: Floats, item_count: int, marks: Places, people: People) -> Floats:
    """For each item, the share of the `marks` before its first event. Infinite if it is all."""
    events, firsts = people.dataset.profiles, np.full(item_count, -1)
    _find_firsts(events.items, _strengths(by_kind, people) > 0, events.times, firsts)
    before = np.full(item_count, len(marks))
    before[firsts >= 0] = marks.searchsorted(_places(people, firsts[firsts >= 0]))
    return np.where(before < len(marks), before / len(marks), np.inf)


@njit(cache=True, nogil=True)
def _find_firsts(items: Ints, counted: Mask, times: Floats, firsts: Ints) -> None:
    earliest = np.full(len(firsts), np.inf)
    for event, item in enumerate(items):
        if counted[event] and (firsts[item] < 0 or times[event] < earliest[item]):
            firsts[item], earliest[item] = event, np.inf if np.isnan(times[event]) else times[event]


@kernel()
def _add_up(starts: Ints, items: Ints, strengths: Floats, times: Floats, sums: Floats) -> None:
    """As the log counts them, in its groups: all, early, returning, and people."""
    best, last = np.zeros(len(sums), np.float32), np.zeros(len(sums))
    for person in range(len(starts) - 1):
        length, is_back, seen = 0, False, np.nan
        for event in range(starts[person], starts[person + 1]):
            item, strength, time = items[event], strengths[event], times[event]
            before = best[item]
            if strength == 0 or (before >= strength and not is_pause(last[item], time)):
                continue
            weight = max(min(strength, 1) - min(before, 1), 0)
            is_back |= is_pause(seen, time)
            sums[item, 0] += weight
            sums[item, 1] += weight * EARLY_EVENTS / (EARLY_EVENTS + length)
            sums[item, 2] += weight * is_back
            sums[item, 3] += before == 0
            best[item], last[item], seen, length = max(before, strength), time, time, length + 1
        for event in range(starts[person], starts[person + 1]):
            best[items[event]] = 0
