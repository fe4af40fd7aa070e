"""Truncated SVD by random projection (Halko, Martinsson and Tropp 2011, algorithms 4.4 and 5.1).

scikit-learn has the same, but would add 60 MB to every install.
"""

import numpy as np
from scipy import linalg, sparse

from newcomer.core.arrays import Floats

_OVERSAMPLING = 10


def randomized_svd(
    matrix: "sparse.sparray | Floats", rank: int, *, iterations: int = 7, seed: int = 0
) -> tuple[Floats, Floats, Floats]:
    """U, the singular values and Vᵀ. The largest entry in each column of U is positive."""
    is_wide = matrix.shape[0] < matrix.shape[1]
    tall = matrix.T if is_wide else matrix
    draws = np.random.RandomState(seed).normal(size=(tall.shape[1], rank + _OVERSAMPLING))
    sketch = tall @ draws.astype(tall.dtype)
    for _ in range(iterations):
        sketch = tall @ _rescaled(tall.T @ _rescaled(sketch))
    basis = linalg.qr(sketch, mode="economic")[0]
    inner, values, right = linalg.svd(basis.T @ tall, full_matrices=False)
    left, right = basis @ inner[:, :rank], right[:rank]
    if is_wide:
        left, right = right.T, left.T
    signs = np.sign(left[np.abs(left).argmax(axis=0), np.arange(left.shape[1])])
    return left * signs, values[:rank], right * signs[:, None]


def _rescaled(columns: Floats) -> Floats:
    """Columns with the same span, or rounding would leave only the largest singular value."""
    lower: Floats = linalg.lu(columns, permute_l=True)[0]
    return lower
