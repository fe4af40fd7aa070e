"""Gradient descent on a cold client, which works alone and has no PyTorch."""

from collections.abc import Callable
from typing import Any

from newcomer.core.arrays import Floats
from newcomer.numeric.adam import Adam

# Gradients this small count for little, on warm and cold clients alike.
FLOOR = 1e-3


def descend_alone(
    losses: Callable[[Any, dict[str, Any]], Any], start: dict[str, Floats], steps: int, rate: float
) -> dict[str, Floats]:
    """Adam at a falling rate on `losses(xp, values)`, which gives each client's loss."""
    import autograd
    import autograd.numpy as xp

    gradient = autograd.grad(lambda values: xp.sum(losses(xp, dict(values.items()))))
    adam, values = Adam(FLOOR), start
    for step in range(steps if start else 0):
        values = adam.step(values, gradient(values), rate * (1 - step / steps))
    return values
