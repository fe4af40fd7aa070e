"""Weighted sums of a table's rows: a sparse matrix times a table, giving a dense one.

SciPy takes longer to check its arguments than one person's sum takes, and would make a sparse
result only for it to be thrown away.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints


class Weights(NamedTuple):
    """Entry n adds `values[n]` times the table's row `rows[n]` to sum number `sums[n]`.

    A row past the table's end adds nothing.
    """

    sum_count: int
    sums: Ints
    rows: Ints
    values: Floats


def row_sums(weights: Weights, table: Floats | sparse.csr_array) -> Floats:
    totals = np.zeros((weights.sum_count, table.shape[1]), np.float32)
    entries = (weights.sums, weights.rows.astype(np.int64, copy=False), weights.values)
    if isinstance(table, np.ndarray):
        _add_dense(*entries, table, totals)
    else:
        _add_sparse(*entries, table.indptr, table.indices, table.data, totals)
    return totals


@njit(cache=True, nogil=True)
def _add_dense(sums: Ints, rows: Ints, values: Floats, table: Floats, totals: Floats) -> None:
    for n in np.flatnonzero(rows < len(table)):
        total, row, weight = totals[sums[n]], table[rows[n]], values[n]
        for column in range(len(row)):
            total[column] += weight * row[column]


@njit(cache=True, nogil=True)
def _add_sparse(
    sums: Ints, rows: Ints, values: Floats, starts: Ints, columns: Ints, cells: Floats, out: Floats
) -> None:
    # Unsigned positions spare the check for negative ones.
    for n in np.flatnonzero(rows < len(starts) - 1):
        total, weight = out[sums[n]], values[n]
        for cell in range(np.uint64(starts[rows[n]]), np.uint64(starts[rows[n] + 1])):
            total[np.uint32(columns[cell])] += weight * cells[cell]
