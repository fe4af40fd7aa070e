"""GInRec's relation-specific gates, and the gated mean of equations 2 and 3."""

from typing import Literal

from newcomer.graph.blocks import Block, Pairs
from newcomer.graph.ops import Array, Ops

Gate = Literal["concatenation", "inner", "none"]

# How many square matrices make up one relation's W_r.
MATRICES: dict[Gate, int] = {"concatenation": 2, "inner": 1, "none": 0}


def message(ops: Ops, gate: Gate, weights: tuple[Array, ...], block: Block, e: Array) -> Array:
    """Equation 2, and with one layer's `weights` and vectors `e`, equation 3:

        e_Nh = 1/|N_h| · Σ g(h, r, t) · e_t    over the edges (h, r, t) of h

        concatenation   g = σ(W_r [e_h ‖ e_t]) = σ(W¹_r e_h + W²_r e_t)
        inner           g = σ((W_r e_h) · (W_r e_t))
        none            g = 1

    Each (relation, node) pair is transformed once, however many edges it is in.
    """
    if gate == "none":
        return ops.mean(block.edges, e)
    of_heads = _transformed(ops, weights[0], block.head_pairs, e)
    of_tails = _transformed(ops, weights[-1], block.tail_pairs, e)
    return ops.gated_mean(block.edges, e, of_heads, of_tails, inner=gate == "inner")


def _transformed(ops: Ops, matrices: Array, pairs: Pairs, e: Array) -> Array:
    """W_r e for each pair. If there is one matrix, all relations share it."""
    rows = ops.take(e, pairs.nodes)
    if len(matrices) == 1:
        return rows @ matrices[0]
    return ops.ragged_product(rows, pairs.starts, matrices)
