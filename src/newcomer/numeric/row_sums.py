"""Weighted sums of a table's rows: a sparse matrix times a table, whole or at its greatest.

SciPy takes longer to check its arguments than one person's sum takes, and would make a sparse
result only for most of it to be thrown away.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask, rows_of


class Weights(NamedTuple):
    """Entry n adds `values[n]` times the table's row `rows[n]` to sum number `sums[n]`.

    `sums` ascend. A row past the table's end adds nothing.
    """

    sum_count: int
    sums: Ints
    rows: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Weights":
        return cls(matrix.shape[0], rows_of(matrix.indptr), matrix.indices, matrix.data)

    def matrix(self, width: int) -> sparse.csr_array:
        return sparse.csr_array((self.values, (self.sums, self.rows)), (self.sum_count, width))


def row_sums(weights: Weights, table: Floats | sparse.csr_array) -> Floats:
    totals = np.zeros((weights.sum_count, table.shape[1]), np.float32)
    if isinstance(table, np.ndarray):
        _add_dense(*_entries(weights), table, totals)
    else:
        add_rows(weights, table, totals)
    return totals


def add_rows(
    weights: Weights, table: sparse.csr_array, totals: Floats, slots: Ints | None = None
) -> None:
    """`slots` gives the column of `totals` for each of the table's."""
    _add_sparse(*_entries(weights), table.indptr, table.indices, table.data, totals, slots)


def greatest_sums(
    weights: Weights, table: sparse.csr_array, kept: int, allowed: Mask | None = None
) -> Weights:
    """Of each sum, the `kept` greatest positive values in the `allowed` columns, in no order."""
    sums, rows, values = _entries(weights)
    bounds = sums.searchsorted(np.arange(weights.sum_count + 1))
    shape = (weights.sum_count, min(kept, table.shape[1]))
    columns, best = np.empty(shape, np.int32), np.zeros(shape, np.float32)
    if best.size:
        parts = (table.indptr, table.indices, table.data, table.shape[1])
        _keep_greatest(bounds, rows, values, *parts, allowed, columns, best)
    found = best > 0
    return Weights(weights.sum_count, found.nonzero()[0], columns[found], best[found])


def _entries(weights: Weights) -> tuple[Ints, Ints, Floats]:
    return weights.sums, weights.rows.astype(np.int64, copy=False), weights.values


@njit(cache=True, nogil=True)
def _add_dense(sums: Ints, rows: Ints, values: Floats, table: Floats, totals: Floats) -> None:
    for n in np.flatnonzero(rows < len(table)):
        total, row, weight = totals[sums[n]], table[rows[n]], values[n]
        for column in range(len(row)):
            total[column] += weight * row[column]


@njit(cache=True, nogil=True)
def _add_sparse(
    sums: Ints,
    rows: Ints,
    values: Floats,
    starts: Ints,
    columns: Ints,
    cells: Floats,
    totals: Floats,
    slots: Ints | None,
) -> None:
    # Unsigned positions spare the check for negative ones.
    for n in np.flatnonzero(rows < len(starts) - 1):
        total, weight = totals[sums[n]], values[n]
        for cell in range(np.uint64(starts[rows[n]]), np.uint64(starts[rows[n] + 1])):
            column = np.uint32(columns[cell])
            total[column if slots is None else np.uint32(slots[column])] += weight * cells[cell]


@njit(cache=True, nogil=True)
def _keep_greatest(
    bounds: Ints,
    rows: Ints,
    values: Floats,
    starts: Ints,
    columns: Ints,
    cells: Floats,
    width: int,
    allowed: Mask | None,
    chosen: Ints,
    best: Floats,
) -> None:
    """It visits only the columns that a sum touches."""
    total, untouched = np.empty(width, np.float32), np.ones(width, np.bool_)
    touched, kept = np.empty(width + 1, np.uint32), best.shape[1]
    for number in range(len(best)):
        count = 0
        for n in range(bounds[number], bounds[number + 1]):
            if rows[n] >= len(starts) - 1:
                continue
            for cell in range(np.uint64(starts[rows[n]]), np.uint64(starts[rows[n] + 1])):
                column = np.uint32(columns[cell])
                first = untouched[column]
                total[column] = (np.float32(0) if first else total[column]) + values[n] * cells[
                    cell
                ]
                touched[count], untouched[column] = column, False
                count += first
        found = touched[:count]
        untouched[found] = True
        if allowed is not None:
            found = found[allowed[found]]
        sums = total[found]
        least = np.partition(sums, -kept)[-kept] if len(sums) > kept else np.float32(0)
        places = np.append(np.flatnonzero(sums > least), np.flatnonzero(sums == least))[:kept]
        chosen[number, : len(places)], best[number, : len(places)] = found[places], sums[places]
