"""Everyone's profile: what the model file knows of them, and what the store adds."""

import math
import sys
import time
from array import array
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, TypeAlias

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.dataset import GUEST, Dataset, digest
from newcomer.core.errors import warn
from newcomer.core.profiles import STRANGER, EventKind, Profiles
from newcomer.core.receipts import hashed
from newcomer.core.scale import FIVE_STARS
from newcomer.core.times import allows_future, are_past_dates, latest_date
from newcomer.data.cells import Factorised
from newcomer.data.events import EventRows, opinions_of
from newcomer.data.weights import sent_kinds
from newcomer.service.live.model_file import FilePeople
from newcomer.service.store.changes import (
    Entry,
    Event,
    Forgotten,
    Merged,
    RowUpdate,
    overlaid,
    receipts_of,
)
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

# The numbers that are kept of an event.
STEP, OPINION, RATING, WEIGHT, TIME, KIND = _NUMBERS = range(6)
# Rows that a merge takes from the model file are older than every step.
_FILE_STEPS = -(2**52)
# Memory is kept for so many events. A person takes as much as several.
CACHED_EVENTS, _EVENTS_A_PERSON = 800_000, 6
# A list waits so long for a history. After that, none waits for a while.
_READ_SECONDS, _PAUSE_SECONDS = 2, 3
_MOST_MEANINGS = 1000

# An event's rating, weight and kind, as they were sent.
_Said: TypeAlias = tuple[float | None, float | None, str | None]


@dataclass(slots=True)
class _Record:
    """What the store says of a person up to `step`: all of it if `is_whole`, or else the latest.

    Events are in the order of their steps. Items go by id, so one that arrives later counts from
    then on. After a tombstone that the model file lacks, only the file's rows that are dated after
    `since` are still theirs.
    """

    is_whole: bool = True
    step: int = 0
    since: float | None = None
    items: list[str] = field(default_factory=list)
    numbers: "array[float]" = field(default_factory=lambda: array("d"))
    cells: dict[str, str] | None = None

    def copy(self) -> "_Record":
        return _Record(
            self.is_whole, self.step, self.since, self.items[:], self.numbers[:], self.cells
        )

    def table(self) -> Floats:
        return np.frombuffer(self.numbers).reshape(-1, len(_NUMBERS))

    def sort(self) -> None:
        order = self.table()[:, STEP].argsort(kind="stable")
        self.items = [self.items[n] for n in order.tolist()]
        self.numbers = array("d", self.table()[order].tobytes())


class _Records(OrderedDict[bytes, _Record]):
    """By subject, the least lately used first. While it `has_all`, nobody else has any entry."""

    def __init__(self, *, has_all: bool) -> None:
        super().__init__()
        self.has_all, self.size = has_all, 0

    def __missing__(self, subject: bytes) -> _Record:
        return self.put(subject, _Record(is_whole=self.has_all))

    def put(self, subject: bytes, record: _Record) -> _Record:
        old = self.pop(subject, None)
        self.size += len(record.items) + (-len(old.items) if old else _EVENTS_A_PERSON)
        self[subject] = record
        return record

    def trim(self) -> None:
        while self.size > CACHED_EVENTS:
            self.size -= len(self.popitem(last=False)[1].items) + _EVENTS_A_PERSON
            self.has_all = False


class LiveProfiles:
    """Those who were lately active are in memory, and the others are read when they are needed.

    Any method but `profile` and `is_in_memory` may raise `UnavailableError`.
    """

    def __init__(self, file: FilePeople, store: Store, *, from_start: bool) -> None:
        self.file, dataset = file, file.dataset
        self.dataset, self.scale = dataset, dataset.scale or FIVE_STARS
        self.event_weights = dataset.reading.get("event_weights") or {}
        self.allows_future = allows_future(dataset.profiles.times)
        self.last_forgetting = 0
        self._store, self._reader, self._paused_until = store, ThreadPoolExecutor(2), 0.0
        self._records, self._lock = _Records(has_all=from_start), Lock()
        self._forgotten: set[bytes] = set()
        self._known_meanings: dict[_Said, list[float]] = {}

    def apply(self, entries: Sequence[Entry]) -> Floats:
        """Returns their `numbers`."""
        numbers = self.numbers(entries)
        with self._lock:
            self._apply(self._records, entries, numbers)
            self._records.trim()
            for entry in entries:
                if isinstance(entry.change, Forgotten):
                    self._forgotten.add(entry.subject)
                    self.last_forgetting = entry.step
        return numbers

    def in_file(self, events: Sequence[Event]) -> Mask:
        """Which of them the model file has counted."""
        receipts = self.dataset.receipts
        counted = (
            receipts.has(receipts_of(events)) if len(receipts.keys) else np.zeros(len(events), bool)
        )
        if len(receipts.bare_ids):
            has_bare_id = np.isin(hashed(event.id for event in events), receipts.bare_ids)
            for n in np.flatnonzero(has_bare_id).tolist():
                person, item = events[n].person, self.dataset.catalog.items.find([events[n].item])
                was_merged = bool(events[n].receipt) or digest(person) in self.file.tombstoned
                counted[n] |= was_merged or item in self._from_file(person, None).items
        return counted

    def profile(self, name: str, dataset: Dataset) -> Profiles:
        """For a list: of the user of that name or, if there is only such a session, of its guest.

        It is in the positions of `dataset`, whose catalog may have grown since the model file.
        """
        person, record = name, self._record_for_list(name)
        if not self._holds(name, record):
            person, record = GUEST + name, self._record_for_list(GUEST + name)
            # Beside users, a model file's guests go by order numbers, which a new id may equal.
            if not (record.items or self.dataset.find_users([name])[0] != MISSING):
                return STRANGER
        return self._profile(person, record, dataset.catalog.items)

    def is_in_memory(self, name: str) -> bool:
        """Can `profile` do without the database?"""
        if self._records.has_all:
            return True
        record = self._cached(digest(name))
        return record.is_whole and (
            self._holds(name, record) or self._cached(digest(GUEST + name)).is_whole
        )

    def find(self, name: str) -> str | None:
        """The user of that name, or else any guest. A retry for a user who is gone finds nobody."""
        if self._holds(name, own := self._record(name)):
            return name
        theirs = self._record(guest := GUEST + name)
        return guest if theirs.step >= own.step and self._holds(guest, theirs) else None

    def is_known(self, person: str) -> bool:
        return self._holds(person, self._record(person))

    def cells(self, person: str) -> dict[str, str]:
        record = self._record(person)
        return overlaid(self._from_file(person, record.since).attributes.row(0), record.cells or {})

    def events(self, person: str) -> list[dict[str, Any]]:
        """As rows of interactions.csv: the model file's, and the store's as they were sent."""
        record, entries = self._record(person), self._store.history(digest(person))
        sent = {e.step: e.change for e in entries if isinstance(e.change, Event)}
        items = self.dataset.catalog.items.extended(record.items)
        known = self._from_file(person, record.since)
        table = np.vstack([_numbers_of(known, 2 * _FILE_STEPS), record.table()])
        names = [*items.take(known.items), *record.items]
        return [
            _as_sent(sent[step])
            if (step := int(table[n, STEP])) in sent
            else _as_row(names[n], table[n])
            for n in _time_order(table).tolist()
        ]

    def until(self, person: str) -> float:
        """A time by which all of their history has happened, even on a clock that runs ahead."""
        record = self._record(person)
        stored = record.numbers[TIME :: len(_NUMBERS)]
        times = np.append(self._from_file(person, record.since).times, stored)
        return float(times[are_past_dates(times)].max(initial=time.time()))

    def _apply(self, records: _Records, entries: Sequence[Entry], numbers: Floats) -> None:
        """A record that was read from the store may be ahead of these entries."""
        rows: Iterator[list[float]] = iter(numbers.tolist())
        for entry in entries:
            record = records[entry.subject]
            is_new, record.step = entry.step > record.step, max(entry.step, record.step)
            records.move_to_end(entry.subject)
            match entry.change:
                case Event(item=item) if (row := next(rows))[STEP] and is_new:
                    record.items.append(sys.intern(item))
                    record.numbers.extend(row)
                    records.size += 1
                case RowUpdate(cells=cells) if is_new:
                    record.cells = cells
                case Forgotten(until) | Merged(until):
                    self._end_history(records, entry, record if is_new else None, until)

    def _end_history(
        self, records: _Records, tombstone: Entry, record: _Record | None, until: float
    ) -> None:
        """Drop it, or give it to the merge's target. With no `record`, that must be read anew."""
        ended = record or _Record(is_whole=False)
        is_pending = not self.file.has_applied(tombstone)
        if isinstance(tombstone.change, Merged) and tombstone.other:
            target = records[tombstone.other]
            if target.step < tombstone.step:
                target = replace(target.copy(), step=tombstone.step)
                target.is_whole &= ended.is_whole
                if is_pending and (name := self.file.users.get(tombstone.subject)):
                    rows = self._from_file(name, ended.since)
                    rows = rows.where(~_are_after(rows.times, until))
                    target.items += self.dataset.catalog.items.take(rows.items)
                    target.numbers.frombytes(
                        _numbers_of(rows, _FILE_STEPS + tombstone.step).tobytes()
                    )
                target.items += ended.items
                target.numbers += ended.numbers
                target.sort()
                records.put(tombstone.other, target)
        if record:
            since = max(until, record.since or until) if is_pending else record.since
            records.put(tombstone.subject, _Record(record.is_whole, tombstone.step, since))

    def numbers(self, entries: Sequence[Entry]) -> Floats:
        """A row for each event among them, with no step if the model file has it."""
        sent = [(step, change) for step, _, _, change in entries if isinstance(change, Event)]
        meanings = self._meanings({(e.rating, e.weight, e.event) for _, e in sent})
        latest = math.inf if self.allows_future else latest_date()
        cells = array("d")
        for step, event in sent:
            opinion, rating, weight, kind = meanings[event.rating, event.weight, event.event]
            when = (
                math.nan if event.timestamp is None or event.timestamp > latest else event.timestamp
            )
            cells.extend((step, opinion, rating, weight, when, kind))
        numbers = np.frombuffer(cells).reshape(-1, len(_NUMBERS))
        numbers[self.in_file([event for _, event in sent]), STEP] = 0
        return numbers

    def _meanings(self, wanted: set[_Said]) -> dict[_Said, list[float]]:
        """For each: its opinion, rating, weight and kind. Most shops send few that differ."""
        if wanted <= (known := self._known_meanings).keys():
            return known
        said = [*wanted]
        ratings, weights = np.array([each[:2] for each in said], float).T
        words = Ids().extended(word for *_, word in said if word)
        coded = Factorised([*words], words.find(word or "" for *_, word in said))
        weights, kinds = sent_kinds(coded, weights, self.event_weights)
        opinions, counted = opinions_of(len(said), ratings.astype("f4"), weights, kinds, self.scale)
        assert counted is not None
        rows = np.column_stack([opinions, ratings, counted, kinds]).tolist()
        found = dict(zip(said, rows, strict=True))
        if len(known) + len(found) <= _MOST_MEANINGS:
            self._known_meanings = known | found
        return found

    def _profile(self, person: str, record: _Record, items: Ids) -> Profiles:
        known = self._from_file(person, record.since)
        if record.cells:
            columns = self.dataset.profiles.attributes.columns
            cells = overlaid(dict.fromkeys(columns, "") | known.attributes.row(0), record.cells)
            attributes = Table.of({name: cells[name] for name in columns if cells[name]})
            known = replace(known, attributes=attributes)
        if not record.items:
            return known
        added = record.table().T
        joined: list[Any] = [
            np.concatenate((old, new), dtype=old.dtype, casting="unsafe")
            for old, new in (
                (known.items, items.find(record.items)),
                (known.opinions, added[OPINION]),
                (known.ratings, added[RATING]),
                (known.weights, added[WEIGHT]),
                (known.times, added[TIME]),
                (known.kinds, added[KIND]),
            )
        ]
        positions, opinions, ratings, weights, times, kinds = joined
        said, given = (opinions, ratings, weights, times, kinds), times[times == times]
        is_out_of_order = np.count_nonzero(given[1:] < given[:-1])
        if is_out_of_order or positions.min() == MISSING or kinds.max() >= EventKind.UNCART:
            people = np.zeros(len(positions), np.int64)
            return EventRows(people, positions, *said).profiles(known.attributes)
        return Profiles(np.array([0, len(positions)]), positions, *said, known.attributes)

    def _holds(self, person: str, record: _Record) -> bool:
        if record.items or record.cells is not None:
            return True
        if record.since is None:
            return person in self.dataset.users
        return len(self._from_file(person, record.since).items) > 0

    def _record_for_list(self, person: str) -> _Record:
        """With the database away, it is what memory has of them."""
        subject = digest(person)
        if (record := self._cached(subject)).is_whole:
            return record
        if time.monotonic() >= self._paused_until:
            try:
                return self._reader.submit(self._record, person).result(_READ_SECONDS)
            except (UnavailableError, TimeoutError):
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
        warn("The database is away, so this list may lack some of the user's events.")
        return replace(record, since=math.inf) if subject in self._forgotten else record

    def _record(self, person: str) -> _Record:
        """A whole one, and a copy, which no later change touches."""
        subject = digest(person)
        if (record := self._cached(subject)).is_whole:
            return record
        with self._lock:
            partial = self._records[subject]
        entries, read = self._store.history(subject), _Records(has_all=True)
        self._apply(read, entries, self.numbers(entries))
        with self._lock:
            # Otherwise an entry came meanwhile, which the next reading will have.
            if self._records.get(subject) is partial and partial.step <= read[subject].step:
                self._records.put(subject, read[subject].copy())
            self._records.trim()
        return read[subject]

    def _cached(self, subject: bytes) -> _Record:
        with self._lock:
            if subject not in self._records:
                return _Record(is_whole=self._records.has_all)
            self._records.move_to_end(subject)
            return self._records[subject].copy()

    def _from_file(self, person: str, since: float | None) -> Profiles:
        if person not in self.dataset.users:
            return STRANGER
        (position,) = self.dataset.users.find([person]).tolist()
        rows = self.dataset.profiles.between(position, position + 1)
        if since is None:
            return rows
        return replace(rows.where(_are_after(rows.times, since)), attributes=Table(1))


def _are_after(times: Floats, moment: float) -> Mask:
    return are_past_dates(times) & (times > moment)


def _numbers_of(rows: Profiles, step: int) -> Floats:
    said = rows.opinions, rows.ratings, rows.weights, rows.times, rows.kinds
    return np.array([np.full(len(rows.items), step), *said], float).T


def _time_order(numbers: Floats) -> Ints:
    """As in a profile: an event with no time follows those that came before it."""
    order = numbers[:, STEP].argsort(kind="stable")
    people = np.zeros(len(order), np.int64)
    return Profiles.from_events(Table(1), people, order, times=numbers[order, TIME]).items


def _as_sent(event: Event) -> dict[str, Any]:
    hidden = ("user", "scale", "receipt")
    return {
        name: cell
        for name, cell in event._asdict().items()
        if cell is not None and name not in hidden
    }


def _as_row(item: str, numbers: Floats) -> dict[str, Any]:
    # Through text, a rating of 4.1 in single precision stays 4.1.
    rating, weight = (float(str(np.float32(numbers[each]))) for each in (RATING, WEIGHT))
    cells = {
        "rating": rating,
        "weight": math.nan if weight == 1 else weight,
        "timestamp": numbers[TIME],
    }
    kind = {"event": EventKind(int(numbers[KIND])).name.lower()} if numbers[KIND] else {}
    return (
        {"item": item} | {name: float(n) for name, n in cells.items() if not math.isnan(n)} | kind
    )
