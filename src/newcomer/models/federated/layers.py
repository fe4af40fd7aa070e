"""Layers that work on PyTorch's tensors and NumPy's arrays alike, with a copy for each client."""

from typing import Any

import numpy as np

from newcomer.core.arrays import Floats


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
