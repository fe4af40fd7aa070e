"""The gated mean of `gated_mean.py` on a GPU. Here the tables `a` and `b` hold plain logits.

A program takes a fixed number of edges and adds their terms atomically, so a node with a million
edges holds nothing up. The order of those sums varies, and with it their last digits.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from newcomer.numeric.gated_mean import Edges

# Edges × width in one program: few enough that all its tables stay in registers.
_CELLS = 1024


class DeviceEdges(NamedTuple):
    """`ends` has the rows heads, tails, a_rows and b_rows."""

    head_count: int
    ends: Tensor
    shares: Tensor

    @classmethod
    def of(cls, edges: Edges, device: torch.device) -> "DeviceEdges":
        columns = edges.heads, edges.tails, edges.a_rows, edges.b_rows
        ends = torch.stack([torch.as_tensor(column, device=device).long() for column in columns])
        return cls(len(edges.starts) - 1, ends, torch.as_tensor(edges.shares, device=device))


def forward(edges: DeviceEdges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool) -> Tensor:
    means = vectors.new_zeros(edges.head_count, vectors.shape[1])
    _launch(_forward, edges, inner, vectors, a, b, means)
    return means


def backward(
    edges: DeviceEdges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool, d_means: Tensor
) -> tuple[Tensor, ...]:
    """The gradients of the vectors and of both tables."""
    gradients = tuple(table.new_zeros(table.shape) for table in (vectors, a, b))
    _launch(_backward, edges, inner, vectors, a, b, d_means, *gradients)
    return gradients


def _launch(kernel: Any, edges: DeviceEdges, inner: bool, *tables: Tensor) -> None:
    """All the tables have one width. Those that are written to must be contiguous already."""
    count, width = len(edges.shares), tables[0].shape[1]
    lanes = triton.next_power_of_2(width)
    at_once = max(_CELLS // lanes, 1)
    if count:
        arguments = (*edges.ends, edges.shares, *(table.contiguous() for table in tables))
        kernel[(triton.cdiv(count, at_once),)](*arguments, count, width, inner, at_once, lanes)


@triton.jit
def _places(rows: Any, edge: Any, count: Any, width: Any, lanes: tl.constexpr) -> Any:
    """Edges × lanes: where the cells of each edge's row lie."""
    return tl.load(rows + edge, edge < count, 0)[:, None] * width + tl.arange(0, lanes)[None, :]


@triton.jit
def _gates(a: Any, b: Any, inner: tl.constexpr) -> Any:
    if inner:  # noqa: SIM108 Only a statement is settled when the kernel is compiled.
        logits = tl.sum(a * b, 1)[:, None] + tl.zeros_like(a)
    else:
        logits = a + b
    return tl.sigmoid(logits)


@triton.jit
def _forward(
    heads: Any,
    tails: Any,
    a_rows: Any,
    b_rows: Any,
    shares: Any,
    vectors: Any,
    a: Any,
    b: Any,
    means: Any,
    count: Any,
    width: Any,
    inner: tl.constexpr,
    at_once: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    edge = tl.program_id(0) * at_once + tl.arange(0, at_once)
    real = (edge < count)[:, None] & (tl.arange(0, lanes) < width)[None, :]
    h, t = _places(heads, edge, count, width, lanes), _places(tails, edge, count, width, lanes)
    i, j = _places(a_rows, edge, count, width, lanes), _places(b_rows, edge, count, width, lanes)
    share = tl.load(shares + edge, edge < count, 0.0)[:, None]
    gate = _gates(tl.load(a + i, real, 0.0), tl.load(b + j, real, 0.0), inner)
    tl.atomic_add(means + h, share * gate * tl.load(vectors + t, real, 0.0), real, "relaxed")


@triton.jit
def _backward(
    heads: Any,
    tails: Any,
    a_rows: Any,
    b_rows: Any,
    shares: Any,
    vectors: Any,
    a: Any,
    b: Any,
    d_means: Any,
    d_vectors: Any,
    d_a: Any,
    d_b: Any,
    count: Any,
    width: Any,
    inner: tl.constexpr,
    at_once: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    edge = tl.program_id(0) * at_once + tl.arange(0, at_once)
    real = (edge < count)[:, None] & (tl.arange(0, lanes) < width)[None, :]
    h, t = _places(heads, edge, count, width, lanes), _places(tails, edge, count, width, lanes)
    i, j = _places(a_rows, edge, count, width, lanes), _places(b_rows, edge, count, width, lanes)
    share = tl.load(shares + edge, edge < count, 0.0)[:, None]
    of_head, of_tail = tl.load(a + i, real, 0.0), tl.load(b + j, real, 0.0)
    gate = _gates(of_head, of_tail, inner)
    passed = share * gate * tl.load(d_means + h, real, 0.0)
    tl.atomic_add(d_vectors + t, passed, real, "relaxed")
    d_logit = passed * tl.load(vectors + t, real, 0.0) * (1 - gate)
    if inner:
        total = tl.sum(d_logit, 1)[:, None]
        tl.atomic_add(d_a + i, total * of_tail, real, "relaxed")
        tl.atomic_add(d_b + j, total * of_head, real, "relaxed")
    else:
        tl.atomic_add(d_a + i, d_logit, real, "relaxed")
        tl.atomic_add(d_b + j, d_logit, real, "relaxed")
