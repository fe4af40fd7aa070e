"""Equation 3: the prototype network P, from a user's attributes to a user vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.stored import Stored
from newcomer.core.table import Table
from newcomer.models.federated.attributes import Hashing
from newcomer.models.federated.layers import linear, new_layer, relu

PROTOTYPE = "prototype"
# Plain ReLUs die under the pull of equation 5's last term, and P then ignores the attributes.
_LEAK = 0.2


def prototype(inputs: Any, rows: Any, layers: Sequence[Any]) -> Any:
    """Clients × 1 × width. The first layer is a table, of which each client reads its `rows`."""
    x = inputs[:, None] @ rows
    for layer in layers:
        x = linear(relu(x) - _LEAK * relu(-x), layer)
    return x


def layer_names(count: int) -> list[str]:
    return [f"{PROTOTYPE}.{number}" for number in range(count)]


def new_prototype(rng: np.random.Generator, size: int, width: int, count: int) -> dict[str, Floats]:
    """A lone layer starts at zero, so that a value which no client has means nothing."""
    first = rng.normal(0, 0.1 if count > 1 else 0, (size, width))
    others = [new_layer(rng, width, width) for _ in range(1, count)]
    return dict(zip(layer_names(count), [first, *others], strict=True))


@dataclass(frozen=True, eq=False)
class Prototype(Stored):
    """P as a cold client downloads it."""

    hashing: Hashing
    layers: tuple[Floats, ...]

    def __call__(self, people: Table) -> Floats:
        rows, inputs = self.hashing.inputs(people)
        vectors: Floats = prototype(inputs, self.layers[0][rows], self.layers[1:])[:, 0]
        return vectors
