"""The gated mean of `gated_mean.py` on a GPU. Here the tables `a` and `b` hold plain logits.

A program takes a fixed number of edges and adds their terms atomically, so a node with a million
edges holds nothing up. The order of those sums varies, and with it their last digits.
"""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

from newcomer.numeric.gated_mean import Edges

# Edges × width in one program: few enough that all its tables stay in registers.
_CELLS = 1024


def gated_mean(
    edges: Edges, inner: bool, *tables: Tensor
) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, ...]]]:
    """The means of the vectors, `a` and `b`, and a function from their gradient to the tables'."""
    tables, device = tuple(table.contiguous() for table in tables), tables[0].device
    columns = edges.heads, edges.tails, edges.a_rows, edges.b_rows, edges.shares
    sent = tuple(torch.as_tensor(column, device=device) for column in columns)
    count, width = len(edges.shares), tables[0].shape[1]
    lanes = triton.next_power_of_2(width)
    at_once = max(_CELLS // lanes, 1)

    def launch(means: Tensor, gradients: tuple[Tensor, ...], *, backward: bool) -> None:
        if count:
            kernel = _kernel[(triton.cdiv(count, at_once),)]
            kernel(sent, tables, means, gradients, count, width, inner, backward, at_once, lanes)

    def pullback(d_means: Tensor) -> tuple[Tensor, ...]:
        launch(d_means, gradients := tuple(map(torch.zeros_like, tables)), backward=True)
        return gradients

    launch(means := tables[0].new_zeros(len(edges.starts) - 1, width), tables, backward=False)
    return means, pullback


@triton.jit
def _cells(
    rows: tl.tensor, edge: tl.tensor, count: tl.tensor, width: tl.tensor, lanes: tl.constexpr
) -> tl.tensor:
    """Edges × lanes: where the cells of each edge's row lie."""
    first = tl.load(rows + edge, edge < count, 0).to(tl.int64) * width
    return first[:, None] + tl.arange(0, lanes)[None, :]


@triton.jit
def _kernel(
    edges: tl.tuple,
    tables: tl.tuple,
    means: tl.tensor,
    gradients: tl.tuple,
    count: tl.tensor,
    width: tl.tensor,
    inner: tl.constexpr,
    backward: tl.constexpr,
    at_once: tl.constexpr,
    lanes: tl.constexpr,
) -> None:
    """Forward, it adds to `means`. Backward, they hold a gradient, and it adds to `gradients`."""
    heads, tails, a_rows, b_rows, shares = edges
    edge = tl.program_id(0) * at_once + tl.arange(0, at_once)
    real = (edge < count)[:, None] & (tl.arange(0, lanes) < width)[None, :]
    h, t = _cells(heads, edge, count, width, lanes), _cells(tails, edge, count, width, lanes)
    i, j = _cells(a_rows, edge, count, width, lanes), _cells(b_rows, edge, count, width, lanes)
    share = tl.load(shares + edge, edge < count, 0.0)[:, None]
    vector = tl.load(tables[0] + t, real, 0.0)
    a, b = tl.load(tables[1] + i, real, 0.0), tl.load(tables[2] + j, real, 0.0)
    gate = tl.sigmoid(tl.sum(a * b, 1)[:, None] if inner else a + b)
    if backward:
        passed = share * gate * tl.load(means + h, real, 0.0)
        d_logit = passed * vector * (1 - gate)
        tl.atomic_add(gradients[0] + t, passed, real, "relaxed")
        total = tl.sum(d_logit, 1)[:, None]
        tl.atomic_add(gradients[1] + i, total * b if inner else d_logit, real, "relaxed")
        tl.atomic_add(gradients[2] + j, total * a if inner else d_logit, real, "relaxed")
    else:
        tl.atomic_add(means + h, share * gate * vector, real, "relaxed")
