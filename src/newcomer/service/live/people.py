"""Everyone's profile: what the model file knows of them, and what the store adds."""

import math
import sys
import time
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.dataset import GUEST, Dataset, digest
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.receipts import hashed
from newcomer.core.scale import FIVE_STARS
from newcomer.core.times import allows_future, are_past_dates, without_future
from newcomer.data.events import opinions_of
from newcomer.service.store.changes import (
    Entry,
    Event,
    Forgotten,
    Merged,
    RowUpdate,
    overlaid,
    receipts_of,
)

# The numbers that are kept of an event.
_NUMBERS = ("step", "opinion", "rating", "weight", "time")
# Rows that a merge takes from the model file are older than every step.
_FILE_STEPS = -(2**52)


@dataclass(slots=True)
class _Record:
    """What the store says of a person, as of their latest `step`.

    Items go by id, so one that arrives later counts from then on. After a tombstone that the model
    file lacks, only the file's rows that are dated after `since` are still theirs.
    """

    step: int = 0
    since: float | None = None
    items: list[str] = field(default_factory=list)
    numbers: "array[float]" = field(default_factory=lambda: array("d"))
    cells: dict[str, str] | None = None


class People:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.scale = dataset, dataset.scale or FIVE_STARS
        self.allows_future = allows_future(dataset.profiles.times)
        # Every forgetting and merge, and the step of the latest forgetting.
        self.tombstones: list[Entry] = []
        self.last_forgetting = 0
        self._records: defaultdict[bytes, _Record] = defaultdict(_Record)
        self._applied = {(bytes.fromhex(t.subject), t.step) for t in dataset.tombstones}
        self._subjects = {subject for subject, _ in self._applied}
        self._names: dict[bytes, str] | None = None
        self._lock = Lock()

    def apply(self, entries: Sequence[Entry]) -> None:
        events = [entry.change for entry in entries if isinstance(entry.change, Event)]
        rows = zip(self.in_file(events).tolist(), self._numbers(events).tolist(), strict=True)
        with self._lock:
            for entry in entries:
                record = self._records[entry.subject]
                record.step = entry.step
                match entry.change:
                    case Event(item=item):
                        is_in_file, numbers = next(rows)
                        if not is_in_file:
                            record.items.append(sys.intern(item))
                            record.numbers.extend((entry.step, *numbers))
                    case RowUpdate(cells=cells):
                        record.cells = cells
                    case Forgotten(until) | Merged(until):
                        self._end_history(entry, record, until)

    def in_file(self, events: Sequence[Event]) -> Mask:
        """Which of them the model file has counted."""
        receipts = self.dataset.receipts
        counted = receipts.has(receipts_of(events))
        if len(receipts.bare_ids):
            has_bare_id = np.isin(hashed(event.id for event in events), receipts.bare_ids)
            for n in np.flatnonzero(has_bare_id).tolist():
                person, item = events[n].person, self.dataset.catalog.items.find([events[n].item])
                was_merged = bool(events[n].receipt) or digest(person) in self._subjects
                counted[n] |= was_merged or item in self._from_file(person, None).items
        return counted

    def called(self, name: str) -> str:
        """Whom a list is for: the user of that name or, if there is only such a session, its guest.

        Beside users, a model file's guests go by order numbers, which a new user's id may equal.
        """
        if self.is_known(name):
            return name
        guest = GUEST + name
        is_guest = self._record(guest).items or self.dataset.find_users([name])[0] != MISSING
        return guest if is_guest and self.is_known(guest) else name

    def find(self, name: str) -> str | None:
        """The user of that name, or else any guest. A retry for a user who is gone finds nobody."""
        if self.is_known(name):
            return name
        guest = GUEST + name
        is_later = self._record(guest).step >= self._record(name).step
        return guest if is_later and self.is_known(guest) else None

    def cells(self, person: str) -> dict[str, str]:
        record = self._record(person)
        return overlaid(self._from_file(person, record.since).attributes.row(0), record.cells or {})

    def profile(self, person: str, dataset: Dataset) -> Profiles:
        """In the positions of `dataset`, whose catalog may have grown since the model file."""
        return self._profile(person, self._record(person), dataset.catalog.items)

    def events(self, person: str) -> list[dict[str, str | float]]:
        """As rows of interactions.csv, those of unknown items too."""
        record = self._record(person)
        items = self.dataset.catalog.items.extended(record.items)
        history = self._profile(person, record, items)
        weights = np.where(history.weights == 1, np.float32("nan"), history.weights)
        columns = {"rating": history.ratings, "weight": weights, "timestamp": history.times}
        return [
            {"item": item}
            # Through text, a rating of 4.1 in single precision stays 4.1.
            | {name: float(str(c[n])) for name, c in columns.items() if not math.isnan(c[n])}
            for n, item in enumerate(items.take(history.items))
        ]

    def until(self, person: str) -> float:
        """A time by which all of their history has happened, even on a clock that runs ahead."""
        record = self._record(person)
        stored = record.numbers[_NUMBERS.index("time") :: len(_NUMBERS)]
        times = np.append(self._from_file(person, record.since).times, stored)
        return float(times[are_past_dates(times)].max(initial=time.time()))

    def _end_history(self, tombstone: Entry, record: _Record, until: float) -> None:
        """Drop it, or give it to the merge's target."""
        since = record.since
        if (tombstone.subject, tombstone.step) not in self._applied:
            since = max(until, since or until)
            if tombstone.other:
                self._take_from_file(tombstone, record, until)
        if tombstone.other:
            target = self._records[tombstone.other]
            target.items += record.items
            target.numbers += record.numbers
        else:
            self.last_forgetting = tombstone.step
        self._records[tombstone.subject] = _Record(tombstone.step, since)
        self.tombstones.append(tombstone)

    def _take_from_file(self, merge: Entry, record: _Record, until: float) -> None:
        if self._names is None:
            self._names = {digest(name): name for name in self.dataset.users}
        rows = self._from_file(self._names.get(merge.subject, ""), record.since)
        rows = rows.where(~_are_after(rows.times, until))
        steps = np.full(len(rows.items), _FILE_STEPS + merge.step, np.float64)
        numbers = np.column_stack([steps, rows.opinions, rows.ratings, rows.weights, rows.times])
        record.items += self.dataset.catalog.items.take(rows.items)
        record.numbers.frombytes(numbers.tobytes())

    def _numbers(self, events: Sequence[Event]) -> Floats:
        sent = np.array([(e.rating, e.weight, e.timestamp) for e in events], float).reshape(-1, 3)
        ratings, weights, times = sent.T
        opinions, counted = opinions_of(len(events), ratings.astype("f4"), weights, self.scale)
        times = times if self.allows_future else without_future(times)
        return np.column_stack([opinions, ratings, weights if counted is None else counted, times])

    def _profile(self, person: str, record: _Record, items: Ids) -> Profiles:
        known = self._from_file(person, record.since)
        if record.cells:
            columns = self.dataset.profiles.attributes.columns
            cells = overlaid(dict.fromkeys(columns, "") | known.attributes.row(0), record.cells)
            attributes = Table.of({name: cells[name] for name in columns if cells[name]})
            known = replace(known, attributes=attributes)
        if not record.items:
            return known
        numbers, positions = (
            np.reshape(record.numbers, (-1, len(_NUMBERS))),
            items.find(record.items),
        )
        order = numbers[:, 0].argsort(kind="stable")
        order = order[positions[order] != MISSING]
        _, opinions, ratings, weights, times = numbers[order].T
        starts = np.array([0, len(order)])
        return known.followed_by(
            Profiles(
                starts,
                positions[order],
                opinions.astype("i1"),
                ratings,
                weights,
                times,
                np.zeros(len(order), np.int8),
                Table(1),
            )
        )

    def is_known(self, person: str) -> bool:
        with self._lock:
            record = self._records.get(digest(person), _Record())
        if record.items or record.cells is not None:
            return True
        if record.since is None:
            return person in self.dataset.users
        return len(self._from_file(person, record.since).items) > 0

    def _record(self, person: str) -> _Record:
        """A copy, which no later change touches."""
        with self._lock:
            record = self._records.get(digest(person), _Record())
            return replace(record, items=record.items[:], numbers=record.numbers[:])

    def _from_file(self, person: str, since: float | None) -> Profiles:
        if person not in self.dataset.users:
            return STRANGER
        rows = self.dataset.profiles.take(self.dataset.users.find([person]))
        if since is None:
            return rows
        return replace(rows.where(_are_after(rows.times, since)), attributes=Table(1))


def _are_after(times: Floats, moment: float) -> Mask:
    return are_past_dates(times) & (times > moment)
