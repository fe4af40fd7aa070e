"""Weighted sums of a table's rows: a sparse matrix times a table, giving a dense one.

SciPy takes longer to check its arguments than one person's sum takes, and makes a sparse result
that is then thrown away. So a few sums are made by NumPy, and many by a compiled loop.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, take_rows

_FEW_SUMS = 4


class Weights(NamedTuple):
    """Entry n adds `values[n]` times the table's row `rows[n]` to sum `sums[n]`, which ascend."""

    count: int
    sums: Ints
    rows: Ints
    values: Floats


def row_sums(weights: Weights, table: Floats | sparse.csr_array) -> Floats:
    count, sums, rows, values = weights
    width = table.shape[1]
    if count > _FEW_SUMS and isinstance(table, np.ndarray):
        starts = np.searchsorted(sums, np.arange(count + 1))
        return np.asarray(sparse.csr_array((values, rows, starts), (count, len(table))) @ table)
    if isinstance(table, np.ndarray):
        return (values * (sums == np.arange(count)[:, np.newaxis])) @ table[rows]
    if count > _FEW_SUMS:
        totals = np.zeros((count, width), np.float32)
        _compiled()(sums, rows, values, table.indptr, table.indices, table.data, totals)
        return totals
    starts, cells = take_rows(table.indptr, rows)
    lengths = starts[1:] - starts[:-1]
    places = np.repeat(sums * width, lengths) + table.indices[cells]
    flat = np.bincount(places, np.repeat(values, lengths) * table.data[cells], count * width)
    return flat.astype(np.float32).reshape(count, width)


@cache
def _compiled() -> Any:
    from numba import njit

    return njit(cache=True, nogil=True)(_add_rows)


def _add_rows(
    sums: Ints, rows: Ints, values: Floats, starts: Ints, columns: Ints, cells: Floats, out: Floats
) -> None:
    for n in range(len(rows)):
        total, weight = out[sums[n]], values[n]
        for cell in range(np.uint64(starts[rows[n]]), np.uint64(starts[rows[n] + 1])):
            total[np.uint32(columns[cell])] += weight * cells[cell]
