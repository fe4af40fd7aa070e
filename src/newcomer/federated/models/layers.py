"""Layers that work on PyTorch's tensors and NumPy's arrays alike, with a copy for each client."""

from collections.abc import Callable
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.numeric.adam import Adam


def linear(x: Any, layer: Any) -> Any:
    """The last row of `layer` is its bias."""
    return x @ layer[..., :-1, :] + layer[..., -1:, :]


def relu(x: Any) -> Any:
    return x * (x > 0)


def dot(rows: Any, vector: Any) -> Any:
    """Clients × rows × width, with clients × 1 × width, gives clients × rows × 1."""
    return rows @ vector.swapaxes(-1, -2)


def new_layer(rng: np.random.Generator, inputs: int, outputs: int) -> Floats:
    weights = rng.normal(0, inputs**-0.5, (inputs, outputs))
    return np.pad(weights, ((0, 1), (0, 0))).astype(np.float32)


# Gradients this small count for little, on warm and cold clients alike.
ADAM_FLOOR = 1e-3


def minimise_locally(
    losses: Callable[[Any, dict[str, Any]], Any], start: dict[str, Floats], steps: int, rate: float
) -> dict[str, Floats]:
    """Adam at a falling rate on `losses(xp, values)`, which gives each client's loss.

    It is for cold clients, which have no PyTorch.
    """
    import autograd
    import autograd.numpy as xp

    gradient = autograd.grad(lambda values: xp.sum(losses(xp, dict(values.items()))))
    adam, values = Adam(ADAM_FLOOR), start
    for step in range(steps if start else 0):
        values = adam.step(values, gradient(values), rate * (1 - step / steps))
    return values
