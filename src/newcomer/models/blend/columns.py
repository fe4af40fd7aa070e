"""The items that the signals speak of: all of them, or a pool drawn from a large catalog."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.row_sums import Weights, add_rows, row_sums

Array = TypeVar("Array", bound=NDArray[Any])

_FEW_QUERIES = 6


@dataclass(frozen=True)
class Vectors:
    """Items × width."""

    rows: Floats

    @cached_property
    def turned(self) -> Floats:
        """BLAS is much faster with width × items."""
        return self.rows.T.copy()


@dataclass(frozen=True)
class Columns:
    """A column for each of the `item_count` items, or for those of an ascending `pool`.

    What knows only the earlier items gives only their columns, which come first.
    """

    item_count: int
    pool: Ints | None = None

    def __len__(self) -> int:
        return self.item_count if self.pool is None else len(self.pool)

    def find(self, items: Ints) -> Ints:
        """The items' columns. One that has none gets the number after the last."""
        return items if self.slots is None else self.slots[items]

    def items(self, columns: Ints) -> Ints:
        return columns if self.pool is None else self.pool[columns]

    def of(self, by_item: Array) -> Array:
        """The rows of the columns' items."""
        if self.pool is None:
            return by_item
        rows: Array = by_item[self.pool[: self.pool.searchsorted(by_item.shape[0])]]  # type: ignore[assignment]
        return rows

    def sums(self, weights: Weights, table: Floats | sparse.csr_array) -> Floats:
        """`row_sums` of a table with a column for each item."""
        if self.pool is None or isinstance(table, np.ndarray):
            return self.of(row_sums(weights, table).T).T
        totals = np.zeros((weights.sum_count, len(self) + 1), np.float32)
        add_rows(weights, table, totals, self.slots)
        return totals[:, : self.pool.searchsorted(table.shape[1])]

    def products(self, queries: Floats, vectors: Vectors) -> Floats:
        """Of queries in any shape, with each column's vector."""
        flat = queries.reshape(-1, queries.shape[-1])
        if self.pool is not None:
            sums = (self.of(vectors.rows) @ flat.T).T
        else:
            # For a matrix, BLAS first repacks the vectors, which costs more than a few queries do.
            sums = (flat[:, np.newaxis] if len(flat) <= _FEW_QUERIES else flat) @ vectors.turned
        return sums.reshape(*queries.shape[:-1], sums.shape[-1])

    @cached_property
    def slots(self) -> Ints | None:
        if self.pool is None:
            return None
        slots = np.full(self.item_count, len(self.pool), np.int32)
        slots[self.pool] = np.arange(len(self.pool))
        return slots
