"""The log of everyone's events: counts that fade, and who had which item lately.

Its state depends on the sequence of events alone, not on how they were batched. Age is counted in
events, so that one setting suits a busy shop and a quiet one, and no clock can wipe the counts.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.receipts import Hashes
from newcomer.core.stored import Stored
from newcomer.models.live.history import HOUR, USUAL_STRENGTHS, is_pause, strengths_of
from newcomer.numeric.jit import kernel

# Whose events a count takes: everyone's, mostly those early in a history, those after a first
# visit, one for each person whatever its kind, or those of a first visit. The last two take a
# large basket whole, where the others damp it as a flood.
_ALL, _EARLY, _RETURNING, _PEOPLE, _FIRST_VISIT = GROUPS = range(5)
# Each count's group, and its half-life in ticks. An event is one tick, or less in a flood.
COUNTS = {
    "trend 100": (_ALL, 100),
    "trend 400": (_ALL, 400),
    "trend 1600": (_ALL, 1600),
    "trend 6400": (_ALL, 6400),
    "trend 25600": (_ALL, 25_600),
    "popularity": (_ALL, np.inf),
    "first visit trend 400": (_FIRST_VISIT, 400),
    "first visit trend 1600": (_FIRST_VISIT, 1600),
    "first visit trend 6400": (_FIRST_VISIT, 6400),
    "first visit trend 25600": (_FIRST_VISIT, 25_600),
    "early popularity": (_EARLY, np.inf),
    "returning trend 400": (_RETURNING, 400),
    "returning trend 6400": (_RETURNING, 6400),
    "returning popularity": (_RETURNING, np.inf),
    "people": (_PEOPLE, np.inf),
}
_GROUPS = np.array([group for group, _ in COUNTS.values()])
_RATES = np.log(2) / np.array([half_life for _, half_life in COUNTS.values()])
# Counts are kept as they stood at the latest multiple of this many ticks (forward decay).
_EPOCH = 4096.0
# One person's events in a row add up to this many ticks at most, until others' have diluted them.
_FLOOD, _FLOOD_RATE = 40.0, np.log(2) / 500
EARLY_EVENTS = 3.0
_SURGE, _FEW_PEOPLE = 2.0, 5.0
# So many of a person's latest events are searched for a repeat.
_REMEMBERED = 5000
# At twice this many events, the older half leaves the log and stays in the counts alone.
WINDOW = 1_000_000

# The fields of `Counts.clock`: the ticks so far, the log's time, and the latest time that an
# event gave.
TICKS, NOW, _CLAIMED = range(3)
# The fields of a fan. `MOMENT` is the event's number or, if it came late, that of its time.
PERSON, PLACE, EVENT, MOMENT = range(4)


@dataclass(frozen=True, eq=False)
class Counts(Stored):
    """`table` is `COUNTS` × items, and `totals` its sums. `first` is each item's earliest tick."""

    table: Floats = field(default_factory=lambda: np.zeros((len(COUNTS), 0), np.float32))
    totals: Floats = field(default_factory=lambda: np.zeros(len(COUNTS)))
    first: Floats = field(default_factory=lambda: np.zeros(0))
    clock: Floats = field(default_factory=lambda: np.array([0, -np.inf, -np.inf]))

    def copy(self, item_count: int) -> "Counts":
        """With room for at least so many items."""
        known = len(self.first)
        table = np.zeros((len(COUNTS), max(item_count, known)), np.float32)
        first = np.full(table.shape[1], np.inf)
        table[:, :known], first[:known] = self.table, self.first
        return Counts(table, self.totals.copy(), first, self.clock.copy())

    @cached_property
    def fading(self) -> Floats:
        """What turns `table` and `totals` into the counts of now."""
        fading: Floats = np.exp(-_RATES * (self.clock[TICKS] % _EPOCH))
        return fading


class Index(NamedTuple):
    """The events by item and by person, as lists that grow inside pools.

    A span is a list's start and length. A full list moves to the pool's end with twice the room,
    and nothing is overwritten. So a log needs only its own spans, and shares the rest.
    `stamps` and `ticks` are the log's time and clock after each event.
    """

    item_spans: Ints
    person_spans: Ints
    fans: Ints
    items: Ints
    visits: Ints
    events: Ints
    stamps: Floats
    ticks: Floats


class _Columns(NamedTuple):
    people: Hashes
    items: Ints
    strengths: Floats
    times: Floats


class _Writer:
    """What only the latest of a line of logs needs, and may change."""

    def __init__(self, room: int) -> None:
        self.columns = _Columns(*(np.empty(room, kind) for kind in ("u8", "i4", "f4", "f8")))
        self.numbers: dict[int, int] = {}
        # For each person: how busy they have been, at which tick, and their latest time.
        self.activity = np.zeros((room, 3))
        # The events so far, the ends of the two pools, and the person of the latest time.
        self.ends = np.array([0, 0, 0, -1])
        self.lock = Lock()


class _State(NamedTuple):
    counts: Counts
    lists: Index
    writer: _Writer


@dataclass(frozen=True, eq=False)
class EventLog(Stored):
    """The latest events of interest, without repeats, and the counts of all `earlier` ones.

    `by_kind` is the strength of each kind of event.
    """

    by_kind: Floats = field(default_factory=USUAL_STRENGTHS.copy)
    people: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    items: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    strengths: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    times: Floats = field(default_factory=lambda: np.zeros(0))
    earlier: Counts = field(default_factory=Counts)

    def __len__(self) -> int:
        return len(self.items)

    @property
    def counts(self) -> Counts:
        return self._state.counts

    @property
    def index(self) -> Index:
        return self._state.lists

    @property
    def now(self) -> float:
        """The latest time that two people in a row agreed on, or -inf."""
        return float(self.counts.clock[NOW])

    def count(self, name: str, items: Ints) -> Floats:
        """One of the `COUNTS`."""
        row, counts = [*COUNTS].index(name), np.zeros(len(items), np.float32)
        known = items < len(self.counts.first)
        counts[known] = self.counts.table[row, items[known]] * self.counts.fading[row]
        return counts

    def are_trending(self, items: Ints) -> Mask:
        """Which have several times their usual share of the latest events, and not by chance."""
        totals = dict(zip(COUNTS, self.counts.totals * self.counts.fading, strict=True))
        trending = np.zeros(len(items), bool)
        for name in ("trend 100", "trend 400", "trend 1600"):
            usual = self.count("popularity", items) * totals[name] / (totals["popularity"] + 1e-9)
            trending |= self.count(name, items) > _SURGE * usual + _FEW_PEOPLE
        return trending

    def extended(self, events: EventBatch) -> "EventLog":
        """A log with these events too. This one stays as it is, also for other threads."""
        strengths = strengths_of(events.opinions, self.by_kind[events.kinds], events.weights)
        given = events.items.astype("i4"), strengths.astype("f4"), events.times.astype("f8")
        log, rest = self, _take(_Columns(events.people, *given), strengths > 0)
        while len(rest.items):
            room = 2 * WINDOW - len(log)
            log, rest = log._appended(_take(rest, slice(room))), _take(rest, slice(room, None))
            if len(log) == 2 * WINDOW:
                earlier = log._with(_take(log._columns, slice(WINDOW))).counts
                log = replace(log, earlier=earlier)._with(_take(log._columns, slice(WINDOW, None)))
        return log

    def reassigned(self, heirs: Heirs) -> "EventLog":
        """As if these people's events had been their heirs', or with None, had never come."""
        rows = np.flatnonzero(np.isin(self.people, np.fromiter(heirs, np.uint64)))
        if not len(rows):
            return self
        people, kept = self.people.copy(), np.ones(len(self), bool)
        owners = [heirs[person] for person in people[rows].tolist()]
        people[rows] = np.array([owner or 0 for owner in owners], np.uint64)
        kept[rows] = [owner is not None for owner in owners]
        return self._with(_take(self._columns._replace(people=people), kept))

    @property
    def _columns(self) -> _Columns:
        return _Columns(self.people, self.items, self.strengths, self.times)

    @cached_property
    def _state(self) -> _State:
        return self._with(_take(self._columns, np.arange(len(self))))._state

    def _with(self, events: _Columns, more: int = 0) -> "EventLog":
        """A log of these events after the `earlier` ones, with room for `more`."""
        room = min(2 * (len(events.items) + more) + 1, 2 * WINDOW)
        items, visits, numbers = np.empty((3, 4 * room), np.int32)
        spans, fans = np.zeros((0, 2), np.int32), np.empty((4 * room, 4), np.int32)
        index = Index(spans, spans, fans, items, visits, numbers, np.empty(room), np.empty(room))
        return self._written(_State(self.earlier, index, _Writer(room)), events)

    def _appended(self, events: _Columns) -> "EventLog":
        writer, more = self._state.writer, len(events.items)
        with writer.lock:
            if writer.ends[0] == len(self) and len(self) + more <= len(writer.activity):
                return self._written(self._state, events)
        return self._with(self._columns, more)._appended(events)

    def _written(self, state: _State, events: _Columns) -> "EventLog":
        counts, index, writer = state
        known = writer.numbers
        keys, places = np.unique(events.people, return_inverse=True)
        people = [known.setdefault(key, len(known)) for key in keys.tolist()]
        counts = counts.copy(int(events.items.max(initial=-1)) + 1)
        index = index._replace(
            item_spans=_grown(index.item_spans, len(counts.first)),
            person_spans=_grown(index.person_spans, len(known)),
        )
        tables = counts.table, counts.totals, counts.first, counts.clock
        numbers = np.array(people, np.int32)[places]
        _write(numbers, events, writer.columns, index, writer.activity, writer.ends, *tables)
        log = EventLog(self.by_kind, *_take(writer.columns, slice(writer.ends[0])), self.earlier)
        vars(log)["_state"] = _State(counts, index, writer)
        return log


def _take(events: _Columns, rows: slice | NDArray[Any]) -> _Columns:
    return _Columns._make(column[rows] for column in events)


def _grown(spans: Ints, size: int) -> Ints:
    grown = np.zeros((size, 2), np.int32)
    grown[: len(spans)] = spans
    return grown


@kernel()
def _write(
    people: Ints,
    given: _Columns,
    log: _Columns,
    index: Index,
    activity: Floats,
    ends: Ints,
    table: Floats,
    totals: Floats,
    first: Floats,
    clock: Floats,
) -> None:
    for n, person in enumerate(people):
        item, strength, time, event = given.items[n], given.strengths[n], given.times[n], ends[0]
        start, length = index.person_spans[person, 0], index.person_spans[person, 1]
        before, is_repeat = 0.0, False
        for cell in range(
            np.uint64(start + max(length - _REMEMBERED, 0)), np.uint64(start + length)
        ):
            if index.items[cell] == item:
                same = index.events[cell]
                before = max(before, log.strengths[same])
                is_repeat |= log.strengths[same] >= strength and not is_pause(log.times[same], time)
        if is_repeat:
            continue

        if not np.isnan(time):
            if person != ends[3]:
                clock[NOW] = max(clock[NOW], min(time, clock[_CLAIMED]))
            clock[_CLAIMED], ends[3] = time, person
        load, tick, seen = activity[person, 0], activity[person, 1], activity[person, 2]
        load *= np.exp(_FLOOD_RATE * (tick - clock[TICKS]))
        gain = max(min(strength, 1) - min(before, 1), 0)
        weight, moment = gain / (1 + load / _FLOOD) ** 2, event
        if time < clock[NOW] - HOUR and event > 0:
            moment = min(np.searchsorted(index.stamps[:event], time), event - 1)
            tick = index.ticks[moment]
        else:
            tick = clock[TICKS] + weight
            if tick // _EPOCH > clock[TICKS] // _EPOCH:
                _fade(table, totals)
            clock[TICKS] = tick
        when = clock[NOW] if np.isnan(time) else time
        visit = index.visits[start + length - 1] + is_pause(seen, when) if length else 0
        activity[person, 0], activity[person, 1], activity[person, 2] = load + 1, clock[TICKS], when

        early = EARLY_EVENTS / (EARLY_EVENTS + length)
        amounts = (
            weight,
            weight * early,
            weight * (visit > 0),
            1.0 * (before == 0),
            gain * (visit == 0),
        )
        ahead = tick - clock[TICKS] // _EPOCH * _EPOCH
        for row in range(len(table)):
            amount = amounts[_GROUPS[row]] * np.exp(_RATES[row] * ahead)
            table[row, item] += amount
            totals[row] += amount
        first[item] = min(first[item], tick)

        if length & (length - 1) == 0:
            for pool in (index.items, index.visits, index.events):
                for cell in range(length):
                    pool[ends[1] + cell] = pool[start + cell]
            start, ends[1] = ends[1], ends[1] + max(2 * length, 1)
        cell = start + length
        index.items[cell], index.visits[cell], index.events[cell] = item, visit, event
        index.person_spans[person, 0], index.person_spans[person, 1] = start, length + 1
        fan = _new_fan(index.fans, index.item_spans[item], ends)
        fan[PERSON], fan[PLACE], fan[EVENT], fan[MOMENT] = person, length, event, moment
        log.people[event], log.items[event] = given.people[n], item
        log.strengths[event], log.times[event] = strength, time
        index.stamps[event], index.ticks[event], ends[0] = clock[NOW], clock[TICKS], event + 1


@njit(inline="always")
def _new_fan(fans: Ints, span: Ints, ends: Ints) -> Ints:
    start, length = span[0], span[1]
    if length & (length - 1) == 0:
        for cell in range(length):
            for part in range(4):
                fans[ends[2] + cell, part] = fans[start + cell, part]
        span[0], ends[2] = ends[2], ends[2] + max(2 * length, 1)
    span[1] += 1
    fan: Ints = fans[span[0] + length]
    return fan


@njit(inline="always")
def _fade(table: Floats, totals: Floats) -> None:
    for row in range(len(table)):
        left = np.exp(-_RATES[row] * _EPOCH)
        totals[row] *= left
        for item in range(table.shape[1]):
            # Numbers near the least that a float holds are slow to work with.
            faded = table[row, item] * left
            table[row, item] = faded if faded > 1e-20 else 0
