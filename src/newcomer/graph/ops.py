"""The few array operations that the network's formulas need, in NumPy.

The formulas are written once. Scoring runs them on these, and training on `TorchOps`.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.numeric import gated_mean
from newcomer.numeric.gated_mean import Edges
from newcomer.numeric.ragged_product import ragged_product

# A NumPy array with `Ops`, and a tensor with `TorchOps`.
Array: TypeAlias = Any

LEAK = 0.2


class Ops:
    def join(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis)

    def take(self, table: Array, rows: Ints) -> Array:
        return table[rows]

    def leaky_relu(self, values: Array) -> Array:
        return np.maximum(values, LEAK * values)

    def dropout(self, values: Array) -> Array:
        return values

    def ragged_product(self, rows: Array, starts: Ints, matrices: Array) -> Array:
        """`rows[starts[r]:starts[r + 1]] @ matrices[r]` for each `r`, laid end to end."""
        return ragged_product(rows, starts, matrices)

    def mean(self, edges: Edges, vectors: Array) -> Array:
        return edges.matrix(len(vectors)) @ vectors

    def gated_mean(self, edges: Edges, vectors: Array, a: Array, b: Array, *, inner: bool) -> Array:
        if not inner:
            a, b = gated_mean.exponentials(a), gated_mean.exponentials(b)
        return gated_mean.forward(edges, np.ascontiguousarray(vectors), a, b, inner)
