"""Least squares with an L2 penalty: a small problem for each person, or one large one."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.cholesky import inverse_root
from newcomer.numeric.threads import over_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PENALTIES = np.geomspace(0.1, 1e6, 22)


def kernel_ridge(
    kernel: Floats, targets: Floats, mean: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """The duals, and each row's targets as the others predict them. It overwrites `kernel`."""
    kernel[np.diag_indices_from(kernel)] += penalty
    root = inverse_root(kernel)
    duals = root @ (root.T @ (targets - mean))
    return duals, targets - duals / np.einsum("ij,ij->i", root, root)[:, np.newaxis]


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
    over_rows(partial(_solve_each, features, starts, chosen, targets, penalties, solutions), starts)
    return solutions


def ridge_stack(a: Floats, b: Floats, penalty: float | Floats) -> Floats:
    """`ridge_each` for a stack of matrices `a` and of targets `b`. Rows of zeros are padding."""
    count, length, width = a.shape
    starts, rows = length * np.arange(count + 1), np.arange(count * length, dtype=np.int32)
    return ridge_each(a.reshape(len(rows), width), starts, rows, b.ravel(), penalty)


def ridge_steps(a: Any, b: Any, penalty: float, steps: int) -> Any:
    """`ridge_stack` by conjugate gradients, for arrays or tensors. It gives stack × 1 × width."""
    residual = direction = b[:, None] @ a
    x, error = 0 * residual, (residual * residual).sum(2)[..., None]
    # What is left of a problem that is solved is rounding, and must not be divided by.
    tiny = 1e-12 * error + 1e-30
    for _ in range(steps):
        pushed = direction @ a.mT @ a + penalty * direction
        length = error / ((direction * pushed).sum(2)[..., None] + tiny)
        x, residual = x + length * direction, residual - length * pushed
        before, error = error, (residual * residual).sum(2)[..., None]
        direction = residual + error / (before + tiny) * direction
    return x


def ridge(features: "csr_array", targets: Floats) -> tuple[Floats, Floats]:
    """Weights and an intercept, with the penalty that generalised cross-validation prefers."""
    count = len(targets)
    middle, mean = features.sum(axis=0, dtype=np.float64) / count, targets.mean(axis=0, dtype="f8")
    gram = (features.T @ features).toarray() - count * np.outer(middle, middle)
    spectrum, axes = np.linalg.eigh(gram)
    rotated = axes.T @ (features.T @ (targets - mean))
    inverses = 1 / (spectrum.clip(0) + _PENALTIES[:, np.newaxis])
    explained = (inverses * (2 - spectrum * inverses)) @ np.square(rotated).sum(axis=1)
    freedom = np.maximum(count - 1 - inverses @ spectrum, 1e-9)
    best = np.argmin((np.square(targets - mean).sum() - explained) / freedom**2)
    weights = axes @ (inverses[best, :, np.newaxis] * rotated)
    return weights.astype(np.float32), (mean - middle @ weights).astype(np.float32)


def whitened(vectors: Floats, gram: Floats) -> Floats:
    """The vectors in a basis where the penalty xᵀ·gram·x is the plain ‖x‖²."""
    spectrum, axes = np.linalg.eigh(gram.astype(np.float64))
    turned: Floats = vectors @ (axes / np.sqrt(spectrum.clip(1e-12))).astype(np.float32)
    return turned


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
