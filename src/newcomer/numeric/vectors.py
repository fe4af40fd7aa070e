"""Arithmetic on short single-precision vectors, for use inside kernels."""

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.jit import inner


@inner(inline=True)
def dot(a: Floats, b: Floats) -> np.float32:
    total = np.float32(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return total


@inner(inline=True)
def add_to(total: Floats, weight: np.float32, row: Floats) -> None:
    if weight != 0:
        for n in range(len(total)):
            total[n] += weight * row[n]


@inner()
def add_rows(total: Floats, weights: Floats, table: Floats, rows: Ints) -> None:
    for place, row in enumerate(rows):
        add_to(total, weights[place], table[row])


@inner()
def normalise(table: Floats) -> None:
    """Each row gets the length 1, unless it is zero."""
    for row in range(len(table)):
        factor = np.float32(1 / (np.sqrt(dot(table[row], table[row])) + 1e-12))
        for n in range(table.shape[1]):
            table[row, n] *= factor
