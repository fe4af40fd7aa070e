"""Seeded weights and shared negatives, for the models that train in PyTorch."""

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Ints

# Examples come in groups of this size, and a group shares its random negatives.
GROUP = 32


def parameter(rng: np.random.Generator, *shape: int, spread: float) -> Tensor:
    return torch.as_tensor(spread * rng.standard_normal(shape, np.float32)).requires_grad_()


def gather(table: Tensor, rows: Ints) -> Tensor:
    """`table[rows]`, but with a gradient that is summed in the same order on any thread."""
    return table.index_select(0, torch.as_tensor(rows))


def batch_size(most: int, examples: int) -> int:
    """Whole groups: `most` examples, or fewer where that would draw each many times."""
    return min(most // GROUP, 1 + examples // 8) * GROUP


def products(queries: Tensor, near: Tensor, far: Tensor) -> tuple[Tensor, Tensor]:
    """Each query times its own `near` row, and times every `far` row of its group."""
    queries, near, far = (rows.unflatten(0, (-1, GROUP)) for rows in (queries, near, far))
    return (queries * near).sum(dim=2, keepdim=True), queries @ far.mT
