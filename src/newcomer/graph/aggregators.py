"""The four ways to join a node's vector `e` with its neighbours' message `m`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from newcomer.graph.ops import Array, Ops

Aggregator = Literal["lightgcn", "gcn", "graphsage", "bi-interaction"]


def lightgcn(ops: Ops, w: tuple[Array, ...], e: Array, m: Array) -> Array:
    return m


def gcn(ops: Ops, w: tuple[Array, ...], e: Array, m: Array) -> Array:
    return ops.leaky_relu((e + m) @ w[0])


def graphsage(ops: Ops, w: tuple[Array, ...], e: Array, m: Array) -> Array:
    """LeakyReLU(W [e ‖ m])."""
    return ops.leaky_relu(e @ w[0] + m @ w[1])


def bi_interaction(ops: Ops, w: tuple[Array, ...], e: Array, m: Array) -> Array:
    return ops.leaky_relu((e + m) @ w[0]) + ops.leaky_relu((e * m) @ w[1])


class Formula(NamedTuple):
    apply: Callable[[Ops, tuple[Array, ...], Array, Array], Array]
    matrices: int


AGGREGATORS: dict[Aggregator, Formula] = {
    "lightgcn": Formula(lightgcn, 0),
    "gcn": Formula(gcn, 1),
    "graphsage": Formula(graphsage, 2),
    "bi-interaction": Formula(bi_interaction, 2),
}
