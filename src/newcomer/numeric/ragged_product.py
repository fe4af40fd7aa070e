"""Ragged rows of vectors, each times a matrix of its own."""

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints

# For so few vectors, calling BLAS costs more than it saves.
_FEW = 100


def ragged_product(rows: Floats, starts: Ints, matrices: Floats) -> Floats:
    products = np.zeros((len(rows), matrices.shape[2]), rows.dtype)
    if len(rows) <= _FEW:
        _add_products(rows, starts, matrices, products)
        return products
    for r in np.flatnonzero(np.diff(starts)):
        part = slice(starts[r], starts[r + 1])
        np.matmul(rows[part], matrices[r], out=products[part])
    return products


@njit(cache=True, nogil=True, fastmath=True)
def _add_products(rows: Floats, starts: Ints, matrices: Floats, products: Floats) -> None:
    for r in range(len(starts) - 1):
        for row in range(starts[r], starts[r + 1]):
            for i in range(matrices.shape[1]):
                value = rows[row, i]
                for j in range(matrices.shape[2]):
                    products[row, j] += value * matrices[r, i, j]
