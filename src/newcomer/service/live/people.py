"""Everyone's profile: what the model file knows of them, and what the store adds."""

import math
import sys
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np

from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE, SEEN, Scale
from newcomer.core.table import Table
from newcomer.recommender.scoring import STRANGER
from newcomer.service.live.archive import Archive
from newcomer.service.store.changes import Description, Event, Forgotten, digest, overlaid
from newcomer.service.store.store import Entry

# For a model that was fitted without ratings. Guessing, as from a file, would vary by batch.
_FIVE_STARS = Scale(0, 5)


@dataclass(slots=True)
class _Record:
    """Items go by id, so one that arrives later counts from then on. Each has three `numbers`."""

    forgotten: bool = False
    items: list[str] = field(default_factory=list)
    numbers: "array[float]" = field(default_factory=lambda: array("d"))
    cells: dict[str, str] | None = None


class People:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._records: defaultdict[bytes, _Record] = defaultdict(_Record)
        self._lock = Lock()

    def apply(self, entries: Sequence[Entry]) -> None:
        with self._lock:
            for _, subject, change in entries:
                record = self._records[subject]
                match change:
                    case Forgotten():
                        self._records[subject] = _Record(forgotten=True)
                    case Description():
                        record.cells = change.given
                    case Event() if record.forgotten or not self.archive.holds(change):
                        record.items.append(sys.intern(change.item))
                        numbers = change.rating, change.weight, change.timestamp
                        record.numbers.extend(math.nan if n is None else n for n in numbers)

    def called(self, name: str) -> str:
        """The user of that name or, if there is only such a session, its guest."""
        dataset, guest = self.archive.dataset, GUEST + name
        if self._has_news_of(name) or name in dataset.users:
            return name
        is_guest = self._has_news_of(guest) or dataset.find_users([name])[0] != MISSING
        return guest if is_guest else name

    def cells(self, person: str) -> dict[str, str]:
        record = self._record(person)
        return overlaid(self._archived(person, record).attributes.row(0), record.cells or {})

    def profile(self, person: str, dataset: Dataset) -> Profiles:
        """In the positions of `dataset`, whose catalog may have grown since the model file."""
        record = self._record(person)
        known = self._archived(person, record)
        if record.cells:
            columns = dataset.profiles.attributes.columns
            cells = overlaid(dict.fromkeys(columns, "") | known.attributes.row(0), record.cells)
            attributes = Table.of({name: cells[name] for name in columns if cells[name]})
            known = replace(known, attributes=attributes)
        return known.followed_by(_as_profile(record, dataset)) if record.items else known

    def _has_news_of(self, person: str) -> bool:
        return self._records.get(digest(person)) not in (None, _Record(forgotten=True))

    def _record(self, person: str) -> _Record:
        """A copy, which no later change touches."""
        with self._lock:
            record = self._records.get(digest(person), _Record())
            return _Record(record.forgotten, record.items[:], record.numbers[:], record.cells)

    def _archived(self, person: str, record: _Record) -> Profiles:
        return STRANGER if record.forgotten else self.archive.profile(person) or STRANGER


def scale_of(dataset: Dataset) -> Scale:
    return dataset.scale or _FIVE_STARS


def _as_profile(record: _Record, dataset: Dataset) -> Profiles:
    items = dataset.catalog.items.find(record.items)
    ratings, weights, times = np.reshape(record.numbers, (-1, 3)).T
    ratings = ratings.astype(np.float32)
    weights = np.where(np.isnan(weights), 1, weights.clip(0))
    unrated = np.where(weights > 0, LIKE, SEEN)
    events = Profiles.from_events(
        Table(1),
        np.zeros(len(items), np.int64),
        items,
        opinions=np.where(np.isnan(ratings), unrated, scale_of(dataset).opinions(ratings)),
        ratings=ratings,
        weights=weights,
        times=times,
    )
    return events.where(events.items != MISSING)
