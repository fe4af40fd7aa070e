"""`Ops` with gradients: in plain PyTorch, and with our kernels for the processor and for a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.models.graph.layers import LEAK, Ops
from newcomer.models.graph.sampling import Block
from newcomer.numeric import dense, gated_mean
from newcomer.numeric.dense import Cells, Differentiable
from newcomer.numeric.gated_mean import Edges
from newcomer.training import losses
from newcomer.training.tensors import gather

_RULED_OUT = -1e4


@dataclass(frozen=True)
class TorchOps(Ops):
    rng: np.random.Generator
    dropout_rate: float = 0.0

    def join(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(parts), axis)

    def take(self, table: Tensor, rows: Ints) -> Tensor:
        return gather(table, rows)

    def leaky_relu(self, values: Tensor) -> Tensor:
        return functional.leaky_relu(values, LEAK)

    def dropout(self, values: Tensor) -> Tensor:
        if not (least := self._least_kept):
            return values
        kept = self._random_bytes(values) >= least
        return values * torch.as_tensor(kept * np.float32(256 / (256 - least)))

    def ragged_product(self, rows: Tensor, starts: Ints, matrices: Tensor) -> Tensor:
        parts = rows.split(np.diff(starts).tolist())
        return torch.cat([*map(torch.matmul, parts, matrices.unbind())])

    def mean(self, edges: Edges, vectors: Tensor) -> Tensor:
        return _run_on_arrays(partial(_mean, edges), vectors)

    def softmax_loss(
        self,
        queries: Tensor,
        keys: Tensor,
        bias: Floats,
        barred: Cells,
        wanted: Cells,
        weights: Floats,
    ) -> Tensor:
        """The mean cross-entropy of the `wanted` cells, each with the weight of its row."""
        logits, rows = torch.addmm(torch.as_tensor(bias), queries, keys.T), rows_of(wanted.starts)
        with torch.no_grad():
            logits[(*map(torch.as_tensor, (rows_of(barred.starts), barred.columns)),)] = _RULED_OUT
        return losses.softmax(logits, *map(torch.as_tensor, (rows, wanted.columns, weights[rows])))

    def squares(self, table: Tensor, weights: Floats | float) -> Tensor:
        """Their sum, with one weight, or one for each row."""
        if isinstance(weights, np.ndarray):
            return torch.as_tensor(weights) @ table.square().sum(dim=1)
        return weights * table.square().sum()

    @property
    def _least_kept(self) -> int:
        return int(self.dropout_rate * 256)

    def _random_bytes(self, values: Tensor) -> NDArray[np.uint8]:
        """They are many times cheaper to draw than PyTorch's floats."""
        words = self.rng.integers(2**32, size=-(-values.numel() // 4), dtype=np.uint32)
        return words.view(np.uint8)[: values.numel()].reshape(values.shape)


class CpuOps(TorchOps):
    """Each of these is one kernel, where PyTorch would pass over memory for each operation."""

    def leaky_layer(self, *factors: Tensor, bias: Tensor | None = None) -> Tensor:
        constant = not any(x.requires_grad for x in factors[::2])
        bias = torch.zeros(factors[1].shape[1]) if bias is None else bias
        return _run_on_arrays(partial(dense.leaky_layer, LEAK, constant), bias, *factors)

    def plus_rows(self, values: Tensor, scale: float, table: Tensor, rows: Ints) -> Tensor:
        return _run_on_arrays(partial(dense.plus_rows, scale, rows), values, table)

    def dropout(self, values: Tensor) -> Tensor:
        if not (least := self._least_kept):
            return values
        return _run_on_arrays(partial(dense.dropout, self._random_bytes(values), least), values)

    def gated_message(
        self, block: Block, e: Tensor, weights: Sequence[Tensor], inner: bool
    ) -> Tensor:
        graph = block.edges, block.head_pairs, block.tail_pairs
        kernel = partial(gated_mean.with_gradient, *graph, inner)
        return _run_on_arrays(kernel, e, weights[0], weights[-1])

    def softmax_loss(
        self,
        queries: Tensor,
        keys: Tensor,
        bias: Floats,
        barred: Cells,
        wanted: Cells,
        weights: Floats,
    ) -> Tensor:
        shares = weights / max(float(weights @ np.diff(wanted.starts)), 1e-9)
        kernel = partial(dense.softmax_loss, barred, wanted, shares, bias)
        return _run_on_arrays(kernel, queries, keys)

    def squares(self, table: Tensor, weights: Floats | float) -> Tensor:
        each = np.full(len(table), weights, np.float32)
        return _run_on_arrays(partial(dense.squares, each), table.view(len(table), -1))


class GpuOps(TorchOps):
    def dropout(self, values: Tensor) -> Tensor:
        """Drawn where the values are, from a seed that `rng` gives."""
        draws = torch.Generator(values.device).manual_seed(int(self.rng.integers(2**63)))
        kept = torch.empty_like(values).bernoulli_(1 - self.dropout_rate, generator=draws)
        return values * kept.div_(1 - self.dropout_rate)

    def mean(self, edges: Edges, vectors: Tensor) -> Tensor:
        tails, starts = (torch.as_tensor(part).long() for part in (edges.tails, edges.starts[:-1]))
        shares = torch.as_tensor(edges.shares)
        return functional.embedding_bag(
            tails, vectors, starts, mode="sum", per_sample_weights=shares
        )

    def gated_mean(
        self, edges: Edges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool
    ) -> Tensor:
        from newcomer.numeric import gated_mean_triton

        return _run(partial(gated_mean_triton.gated_mean, edges, inner), vectors, a, b)


class _Kernel(torch.autograd.Function):
    """A kernel gives its result, and a function from that one's gradient to its inputs'."""

    @staticmethod
    def forward(context: Any, kernel: Callable[..., Any], *inputs: Tensor) -> Tensor:
        result, context.pullback = kernel(*(each.detach() for each in inputs))
        return torch.as_tensor(result)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        pulled = context.pullback(gradients[0].contiguous())
        return None, *(None if each is None else torch.as_tensor(each) for each in pulled)


_run: Callable[..., Tensor] = _Kernel.apply


def _run_on_arrays(kernel: Callable[..., Differentiable], *inputs: Tensor) -> Tensor:
    def on_tensors(*tensors: Tensor) -> tuple[Floats, Callable[[Tensor], object]]:
        result, pullback = kernel(*(each.contiguous().numpy() for each in tensors))
        return result, lambda d_result: pullback(d_result.numpy())

    return _run(on_tensors, *inputs)


def _mean(edges: Edges, vectors: Floats) -> Differentiable:
    matrix = edges.matrix(len(vectors))
    return matrix @ vectors, lambda d_means: [matrix.T @ d_means]
