"""`Ops` with gradients, on the processor and on a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from newcomer.core.arrays import Floats, Ints
from newcomer.models.graph.layers import LEAK, Ops
from newcomer.numeric import gated_mean
from newcomer.numeric.gated_mean import LARGEST_LOGIT, Edges
from newcomer.training.tensors import gather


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
        # Random bytes are many times cheaper to draw than PyTorch's floats.
        dropped = int(self.dropout_rate * 256)
        if not dropped:
            return values
        kept = self.rng.integers(256, size=values.shape, dtype=np.uint8) >= dropped
        return values * torch.as_tensor(kept * np.float32(256 / (256 - dropped)))

    def ragged_product(self, rows: Tensor, starts: Ints, matrices: Tensor) -> Tensor:
        parts = rows.split(np.diff(starts).tolist())
        return torch.cat([*map(torch.matmul, parts, matrices.unbind())])

    def mean(self, edges: Edges, vectors: Tensor) -> Tensor:
        return _run(partial(_mean, edges), vectors)

    def gated_mean(
        self, edges: Edges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool
    ) -> Tensor:
        return _run(partial(_gated_mean, edges, inner), vectors, a, b)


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
        return None, *map(torch.as_tensor, context.pullback(gradients[0].contiguous()))


_run: Callable[..., Tensor] = _Kernel.apply


def _mean(edges: Edges, vectors: Tensor) -> tuple[Floats, Callable[[Tensor], Sequence[Floats]]]:
    matrix = edges.matrix(len(vectors))
    return matrix @ vectors.numpy(), lambda d_means: [matrix.T @ d_means.numpy()]


def _gated_mean(
    edges: Edges, inner: bool, vectors: Tensor, a: Tensor, b: Tensor
) -> tuple[Floats, Callable[[Tensor], Sequence[Floats]]]:
    if not inner:
        a, b = (logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT).neg_().exp_() for logits in (a, b))
    given = edges, vectors.contiguous().numpy(), a.numpy(), b.numpy(), inner
    return gated_mean.forward(*given), lambda d_means: gated_mean.backward(*given, d_means.numpy())
