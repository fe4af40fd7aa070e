"""Everyone's events in the order of the log, for the models that follow them live."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset, Tombstone, digest
from newcomer.core.receipts import Hashes

# For the key of each person who is gone: that of who has their events now, or None if nobody has.
Heirs: TypeAlias = Mapping[int, int | None]


class EventBatch(NamedTuple):
    """`people` are keys, from `keys_of`. The other columns are those of `Profiles`."""

    people: Hashes
    items: Ints
    opinions: Ints
    kinds: Ints
    weights: Floats
    times: Floats

    @classmethod
    def of(cls, dataset: Dataset) -> "EventBatch":
        """All of a data set's events, `by_time`."""
        events = dataset.profiles
        said = events.opinions, events.kinds, events.weights, events.times
        return cls(keys_of(dataset.users)[events.people], events.items, *said).by_time()

    def take(self, rows: Ints | slice) -> "EventBatch":
        columns: list[Any] = [column[rows] for column in self]
        return EventBatch(*columns)

    def by_time(self) -> "EventBatch":
        """Ties keep their order, and events with no time come last."""
        return self.take(np.argsort(self.times, kind="stable"))


def key_of(person: bytes) -> int:
    """From the `digest` of an id, so that a tombstone's subject gives it too."""
    return int.from_bytes(person[:8], "little")


def keys_of(names: Iterable[str]) -> Hashes:
    return np.fromiter((key_of(digest(name)) for name in names), np.uint64)


def heirs_of(tombstones: Iterable[Tombstone]) -> Heirs:
    """Of a person's several, the earliest covers the events so far."""
    latest_first = sorted(tombstones, key=lambda each: -each.step)
    return {
        key_of(bytes.fromhex(each.subject)): key_of(digest(each.into)) if each.into else None
        for each in latest_first
    }
