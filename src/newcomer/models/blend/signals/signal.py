"""What a signal is, and what it learns from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.models.blend.evidence import Evidence
from newcomer.numeric.row_sums import Weights, greatest_sums
from newcomer.numeric.vector_index import VectorIndex

Made = TypeVar("Made")


class Call(NamedTuple):
    """A call for nominees: so many in each list, from the `allowed` items or from all."""

    size: int
    allowed: Mask | None = None

    def most_voted(self, weights: Weights, votes: sparse.csr_array) -> Ints:
        return greatest_sums(weights, votes, self.size, self.allowed).rows

    def nearest(self, query: Floats, vectors: Floats, index: VectorIndex | None) -> list[Ints]:
        """From the items in the `index`, and apart from those, from the ones that came later."""
        assert index is not None
        later = np.arange(len(index), len(vectors))
        later = later if self.allowed is None else later[self.allowed[later]]
        best = np.argsort(-vectors[later] @ query)[: self.size]
        return [index.nearest(query, self.size, self.allowed), later[best]]


class Signal(Stored):
    """A frozen dataclass with any of these methods. Scales are free: the panel standardises.

    It leaves alone the values of a signal whose scale is `natural`, where their size is a message.
    """

    natural: ClassVar[bool] = False

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        """By name, people × the evidence's columns. Any that are left off the end get zero."""
        return {}

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        """In a large catalog, the items that it would give one person the highest values."""
        return []

    def traits(self) -> dict[str, Floats]:
        """By name, a value for each item that is the same for everyone."""
        return {}

    def likeness(self, evidence: Evidence) -> Floats | float:
        """1 × people × all columns: the sum of cosines with the liked items, if it knows any."""
        return 0.0

    def updated(self, dataset: Dataset, changed: Ints) -> "Signal":
        """As `Scorer.updated`."""
        return self

    def forgetting(self, likes: Profiles) -> "Signal":
        """As `Scorer.forgetting`, given the likes that remain."""
        return self


@dataclass(frozen=True)
class Material:
    """`dataset` has the whole catalog, but may lack some people and all the likes of some items.

    If the data is `small`, no ranker will learn how far to trust a signal. If the catalog is
    `large`, signals must nominate items. `earlier` has those fitted on the same data before.
    """

    dataset: Dataset
    seed: int
    small: bool = False
    large: bool = False
    earlier: dict[str, Signal] = field(default_factory=dict)
    _made: dict[object, Any] = field(default_factory=dict)

    def once(self, make: Callable[..., Made], *arguments: object) -> Made:
        """What is made of the catalog alone, and not of likes, is shared by all the folds."""
        if make not in self._made:
            self._made[make] = make(self.dataset.catalog, *arguments)
        made: Made = self._made[make]
        return made


def with_rows(table: Floats, size: int, positions: Ints, rows: Floats) -> Floats:
    grown = np.zeros((size, *table.shape[1:]), np.float32)
    grown[: len(table)], grown[positions] = table, rows
    return grown


def affordable(usual: int, least: int, item_count: int, total: float) -> int:
    """So much for each item, or less where that would come to more than the `total`."""
    return int(np.clip(total // max(item_count, 1), least, usual))


def strongest(matrix: sparse.csr_array, kept: int) -> sparse.csr_array:
    """Each row's `kept` greatest values."""
    rows = np.arange(matrix.shape[0])
    each_alone = Weights(len(rows), rows, rows, np.ones(len(rows), np.float32))
    return compact(greatest_sums(each_alone, matrix, kept).matrix(matrix.shape[1]))


def compact(matrix: sparse.sparray) -> sparse.csr_array:
    """With no zeros and 32-bit parts."""
    rows = sparse.csr_array(matrix, dtype=np.float32)
    rows.eliminate_zeros()
    parts = (rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32))
    return sparse.csr_array(parts, rows.shape)
