"""Message passing: GInRec's gates and the aggregators.

The formulas are written once. Scoring runs them on `Ops`, in NumPy, and training on `TorchOps`.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.models.graph.sampling import Block
from newcomer.numeric import gated_mean
from newcomer.numeric.gated_mean import Edges

# A NumPy array with `Ops`, and a tensor with `TorchOps`.
Array: TypeAlias = Any
Gate = Literal["concatenation", "inner", "none"]
Aggregator = Literal["lightgcn", "gcn", "graphsage", "bi-interaction"]

# How many square matrices each has. A gate has so many for each relation.
GATES: dict[Gate, int] = {"concatenation": 2, "inner": 1, "none": 0}
AGGREGATORS: dict[Aggregator, int] = {"lightgcn": 0, "gcn": 1, "graphsage": 2, "bi-interaction": 2}
LEAK = 0.2


class Ops:
    def join(self, parts: Sequence[Array], axis: int) -> Array:
        return np.concatenate(parts, axis)

    def take(self, table: Array, rows: Ints) -> Array:
        return table[rows]

    def leaky_relu(self, values: Array) -> Array:
        return np.maximum(values, LEAK * values)

    def leaky_layer(self, *factors: Array, bias: Array | None = None) -> Array:
        """LeakyReLU(x₁W₁ + x₂W₂ + … + bias) of the factors x₁, W₁, x₂, W₂ and so on."""
        total = factors[0] @ factors[1]
        for n in range(2, len(factors), 2):
            total = total + factors[n] @ factors[n + 1]
        return self.leaky_relu(total if bias is None else total + bias)

    def plus_rows(self, values: Array, scale: float, table: Array, rows: Ints) -> Array:
        return values + scale * self.take(table, rows)

    def dropout(self, values: Array) -> Array:
        return values

    def ragged_product(self, rows: Array, starts: Ints, matrices: Array) -> Array:
        """`rows[starts[r]:starts[r + 1]] @ matrices[r]` for each `r`, laid end to end."""
        return gated_mean.ragged_product(rows, starts, matrices)

    def mean(self, edges: Edges, vectors: Array) -> Array:
        return edges.matrix(len(vectors)) @ vectors

    def gated_mean(self, edges: Edges, vectors: Array, a: Array, b: Array, inner: bool) -> Array:
        if not inner:
            a, b = gated_mean.exponentials(a), gated_mean.exponentials(b)
        return gated_mean.forward(edges, np.ascontiguousarray(vectors), a, b, inner)

    def gated_message(self, block: Block, e: Array, weights: Sequence[Array], inner: bool) -> Array:
        of_heads = self._transformed(weights[0], block.head_pairs, e)
        of_tails = self._transformed(weights[-1], block.tail_pairs, e)
        return self.gated_mean(block.edges, e, of_heads, of_tails, inner)

    def _transformed(self, w: Array, pairs: tuple[Ints, Ints], e: Array) -> Array:
        """W_r e for each pair. If there is one matrix, all relations share it."""
        starts, rows = pairs[0], self.take(e, pairs[1])
        return rows @ w[0] if len(w) == 1 else self.ragged_product(rows, starts, w)


def message(ops: Ops, gate: Gate, weights: tuple[Array, ...], block: Block, e: Array) -> Array:
    """GInRec's equation 2, and with one layer's `weights` and vectors `e`, equation 3:

        e_Nh = 1/|N_h| · Σ g(h, r, t) · e_t    over the edges (h, r, t) of h

        concatenation   g = σ(W_r [e_h ‖ e_t]) = σ(W¹_r e_h + W²_r e_t)
        inner           g = σ((W_r e_h) · (W_r e_t))
        none            g = 1

    Each (relation, node) pair is transformed once, however many edges it is in.
    """
    if gate == "none":
        return ops.mean(block.edges, e)
    return ops.gated_message(block, e, weights, gate == "inner")


def aggregate(ops: Ops, aggregator: Aggregator, w: Sequence[Array], e: Array, m: Array) -> Array:
    """Join each node's vector `e` with its neighbours' message `m`."""
    match aggregator:
        case "lightgcn":
            return m
        case "gcn":
            return ops.leaky_layer(e + m, w[0])
        case "graphsage":
            return ops.leaky_layer(e, w[0], m, w[1])
        case "bi-interaction":
            return ops.leaky_layer(e + m, w[0]) + ops.leaky_layer(e * m, w[1])
