"""Least squares with an L2 penalty: many small problems at once, or one large one."""

from typing import TYPE_CHECKING, Any

import numpy as np

from newcomer.core.arrays import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_PENALTIES = np.geomspace(0.1, 1e6, 22)


def ridge_stack(a: Floats, b: Floats, penalty: float | Floats) -> Floats:
    """For each matrix of a stack, argmin ‖b − a·x‖² + penalty·‖x‖². Rows of zeros are padding."""
    b, penalties = b[..., np.newaxis], np.broadcast_to(np.asarray(penalty, a.dtype), len(a))
    if a.shape[1] < a.shape[2]:
        # (AᵀA + λI)⁻¹Aᵀ = Aᵀ(AAᵀ + λI)⁻¹, which is the smaller system for few rows.
        return (a.mT @ _solve(a @ a.mT, penalties, b))[..., 0]
    return _solve(a.mT @ a, penalties, a.mT @ b)[..., 0]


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


def _solve(grams: Floats, penalties: Floats, right: Floats) -> Floats:
    diagonal = np.arange(grams.shape[1])
    grams[:, diagonal, diagonal] += penalties[:, np.newaxis]
    return np.linalg.solve(grams, right)
