"""A small ridge regression for each person, on the vectors of the items that they met."""

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.threads import over_rows


def ridge_each(
    features: Floats,
    starts: Ints,
    chosen: Ints,
    targets: Floats,
    penalty: float | Floats,
    centres: Floats | None = None,
) -> Floats:
    """For each ragged row, argmin ‖targets − features[chosen]·x‖² + penalty·‖x − centre‖²."""
    solutions = np.zeros((len(starts) - 1, features.shape[1]), features.dtype)
    if centres is not None:
        solutions[:] = centres
    penalties, targets = np.zeros(len(solutions)) + penalty, targets.astype(np.float64)

    def solve(first: int, last: int) -> None:
        _solve_each(features, starts, chosen, targets, penalties, solutions, first, last)

    over_rows(solve, starts)
    return solutions


@njit(cache=True, nogil=True, fastmath=True)
def _solve_each(
    features: Floats,
    starts: Ints,
    chosen: Ints,
    targets: Floats,
    penalties: Floats,
    solutions: Floats,
    first: int,
    last: int,
) -> None:
    for row in range(np.searchsorted(starts, first), np.searchsorted(starts, last)):
        x, start, end = solutions[row], starts[row], starts[row + 1]
        a, b = features[chosen[start:end]], targets[start:end].copy()
        for n in range(len(a)):
            b[n] -= _dot(a[n], x)
        columns = a.T.copy()
        if len(a) < len(x):
            # (AᵀA + λI)⁻¹Aᵀ = Aᵀ(AAᵀ + λI)⁻¹, which is the smaller system for few rows.
            _solve(a, penalties[row], b)
        step = np.array([_dot(b, columns[n]) for n in range(len(x))])
        if len(a) >= len(x):
            _solve(columns, penalties[row], step)
        x += step


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _solve(rows: Floats, penalty: float, right: Floats) -> None:
    """Replace `right` by (rows·rowsᵀ + penalty·I)⁻¹·right, by Cholesky's method."""
    size = len(rows)
    lower, inverses = np.empty((size, size)), np.empty(size)
    for i in range(size):
        row, factors = rows[i], lower[i]
        for j in range(i):
            factors[j] = (_dot(row, rows[j]) - _dot(factors[:j], lower[j])) * inverses[j]
        # Only rounding could take a pivot below the penalty.
        inverses[i] = (max(_dot(row, row) - _dot(factors[:i], factors), 0) + penalty) ** -0.5
        right[i] = (right[i] - _dot(factors[:i], right)) * inverses[i]
    for i in range(size - 1, -1, -1):
        right[i] *= inverses[i]
        for j in range(i):
            right[j] -= lower[i, j] * right[i]


@njit(inline="always")
def _dot(a: Floats, b: Floats) -> float:
    total = a.dtype.type(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return total  # type: ignore[return-value]
