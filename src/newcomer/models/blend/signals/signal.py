"""What a signal is, and what it learns from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.stored import Stored
from newcomer.models.blend.evidence import Evidence

Made = TypeVar("Made")

_FEW_QUERIES = 6


class Signal(Stored):
    """A frozen dataclass with any of these methods. Scales are free: the panel standardises.

    It leaves alone the values of a signal whose scale is `natural`, where their size is a message.
    """

    natural: ClassVar[bool] = False

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        """By name, people × items. The items past the last column get zero."""
        return {}

    def traits(self) -> dict[str, Floats]:
        """By name, a value for each item that is the same for everyone."""
        return {}

    def likeness(self, evidence: Evidence) -> Floats | float:
        """1 × people × all items: the sum of cosines with the liked items, if it knows any."""
        return 0.0

    def updated(self, dataset: Dataset, changed: Ints) -> "Signal":
        """As `Scorer.updated`."""
        return self


@dataclass(frozen=True)
class Material:
    """`dataset` has the whole catalog, but may lack some people and all the likes of some items.

    If the data is `small`, no ranker will learn how far to trust a signal. `earlier` has the
    signals that were fitted on the same data before this one.
    """

    dataset: Dataset
    seed: int
    small: bool = False
    earlier: dict[str, Signal] = field(default_factory=dict)
    _made: dict[object, Any] = field(default_factory=dict)

    def once(self, make: Callable[[Catalog], Made]) -> Made:
        """What depends on the catalog alone is shared by all the folds."""
        if make not in self._made:
            self._made[make] = make(self.dataset.catalog)
        made: Made = self._made[make]
        return made


def with_rows(table: Floats, size: int, positions: Ints, rows: Floats) -> Floats:
    grown = np.zeros((size, *table.shape[1:]), np.float32)
    grown[: len(table)], grown[positions] = table, rows
    return grown


def products(queries: Floats, columns: Floats) -> Floats:
    """Memories × people × width, by width × items. BLAS is much slower with items × width."""
    flat = queries.reshape(-1, len(columns))
    # For a matrix, BLAS first repacks all the columns, which costs more than a few vectors do.
    sums = (flat[:, np.newaxis] if len(flat) <= _FEW_QUERIES else flat) @ columns
    return sums.reshape(*queries.shape[:2], columns.shape[1])


def strongest(matrix: sparse.csr_array, kept: int) -> sparse.csr_array:
    """Each row's `kept` greatest values."""
    cells = matrix.tocoo(copy=True)
    order = np.lexsort((-cells.data, cells.row))
    cells.data[order[np.arange(len(order)) - matrix.indptr[cells.row[order]] >= kept]] = 0
    return compact(cells)


def compact(matrix: sparse.sparray) -> sparse.csr_array:
    """With no zeros and 32-bit parts."""
    rows = sparse.csr_array(matrix, dtype=np.float32)
    rows.eliminate_zeros()
    parts = (rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32))
    return sparse.csr_array(parts, rows.shape)
