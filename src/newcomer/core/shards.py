"""People in shards, and sums over them. What a model learns is `solve(shards.total(statistic))`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Ints, starts_of
from newcomer.core.catalog import Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import EVENT_COLUMNS, Profiles
from newcomer.core.scratch import Kept, keep
from newcomer.core.workers import FEWEST_EVENTS, Workers

Shard = TypeVar("Shard")
Other = TypeVar("Other")
# Plain arrays of a shape that is the same for every shard, or a named tuple or dict of those.
Sums = TypeVar("Sums", bound=NDArray[Any] | tuple[NDArray[Any], ...] | dict[str, NDArray[Any]])

# More than one, so that a worker who comes free late still finds some.
_TASKS_A_WORKER = 2


class People(NamedTuple):
    """A run of a data set's people, and the numbers that its first person and event have there."""

    dataset: Dataset
    first_person: int
    first_event: int


@dataclass(frozen=True, eq=False)
class Shards(Generic[Shard]):
    """A worker holds one shard at a time."""

    parts: Sequence[Kept[Shard]]
    workers: Workers

    def total(self, statistic: Callable[[Shard], Sums], add: np.ufunc = np.add) -> Sums:
        """The statistic must return new arrays, as they are added to in place."""
        return _sum(self.workers.map(partial(_total, statistic, add), self._groups()), add)

    def each(self, task: Callable[[Shard], Other]) -> list[Other]:
        """For results that are small."""
        groups = self.workers.map(partial(_each, task), self._groups())
        return [result for group in groups for result in group]

    def map(self, task: Callable[[Shard], Other]) -> "Shards[Other]":
        return Shards(self.each(partial(_kept, task, self.workers.folder)), self.workers)

    def beside(self, others: "Shards[Other]") -> "Shards[tuple[Shard, Other]]":
        pairs = zip(self.parts, others.parts, strict=True)
        return Shards([_Pair(*pair) for pair in pairs], self.workers)

    def discard(self) -> None:
        for part in self.parts:
            part.discard()

    def _groups(self) -> list[Sequence[Kept[Shard]]]:
        count = min(_TASKS_A_WORKER * self.workers.count, len(self.parts))
        cuts = [-(-len(self.parts) * n // count) for n in range(count + 1)]
        return [self.parts[first:end] for first, end in pairwise(cuts)]


def shards_of(dataset: Dataset, workers: Workers) -> Shards[People]:
    """Their data sets have no catalog."""
    profiles, parts = dataset.profiles, []
    for first, end in pairwise(bounds_of(profiles.starts, workers)):
        some = Dataset(
            profiles=profiles.between(first, end), users=Ids(dataset.users.names[first:end])
        )
        parts.append(keep(People(some, first, int(profiles.starts[first])), workers.folder))
    return Shards(parts, workers)


def bounds_of(starts: Ints, workers: Workers) -> list[int]:
    """The first person of each shard, and the end. Shards have about equally many events."""
    events = int(starts[-1])
    count = max(-(-events // workers.events), min(workers.count, events // FEWEST_EVENTS), 1)
    inner = np.unique(starts.searchsorted(np.arange(1, count) * events // count)).tolist()
    return [0, *(cut for cut in inner if 0 < cut < len(starts) - 1), len(starts) - 1]


def rejoined(parts: Sequence[Profiles]) -> Profiles:
    """People who were taken from shards of the same profiles, as one set again."""
    tables = [part.attributes for part in parts]
    attributes = {
        name: replace(column, codes=np.concatenate([table.columns[name].codes for table in tables]))
        for name, column in tables[0].columns.items()
    }
    starts = starts_of(np.concatenate([part.lengths for part in parts]))
    columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in EVENT_COLUMNS}
    return Profiles(starts, attributes=Table(len(starts) - 1, attributes), **columns)


@dataclass(frozen=True)
class _Pair(Generic[Shard, Other]):
    first: Kept[Shard]
    second: Kept[Other]

    def get(self) -> tuple[Shard, Other]:
        return self.first.get(), self.second.get()

    def discard(self) -> None:
        self.first.discard()
        self.second.discard()


def _each(task: Callable[[Shard], Other], parts: Sequence[Kept[Shard]]) -> list[Other]:
    return [task(part.get()) for part in parts]


def _kept(task: Callable[[Shard], Other], folder: Path | None, shard: Shard) -> Kept[Other]:
    return keep(task(shard), folder)


def _total(statistic: Callable[[Shard], Sums], add: np.ufunc, parts: Sequence[Kept[Shard]]) -> Sums:
    return _sum((statistic(part.get()) for part in parts), add)


def _sum(terms: Iterable[Sums], add: np.ufunc) -> Sums:
    total = next(terms := iter(terms))
    for term in terms:
        for so_far, more in zip(_arrays(total), _arrays(term), strict=True):
            add(so_far, more, out=so_far)
    return total


def _arrays(sums: Sums) -> Iterable[Any]:
    if isinstance(sums, dict):
        return sums.values()
    return sums if isinstance(sums, tuple) else [sums]
