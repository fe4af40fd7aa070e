"""`TorchOps` for tensors on a GPU."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from newcomer.graph.torch_ops import TorchOps
from newcomer.numeric import gated_mean_triton
from newcomer.numeric.gated_mean import Edges
from newcomer.numeric.gated_mean_triton import DeviceEdges


@dataclass(frozen=True)
class GpuOps(TorchOps):
    def dropout(self, values: Tensor) -> Tensor:
        """Drawn where the values are, from a seed that `rng` gives."""
        dice = torch.Generator(values.device).manual_seed(int(self.rng.integers(2**63)))
        kept = torch.empty_like(values).bernoulli_(1 - self.dropout_rate, generator=dice)
        return values * kept.div_(1 - self.dropout_rate)

    def mean(self, edges: Edges, vectors: Tensor) -> Tensor:
        tails, starts = (torch.as_tensor(part).long() for part in (edges.tails, edges.starts[:-1]))
        shares = torch.as_tensor(edges.shares)
        return functional.embedding_bag(
            tails, vectors, starts, mode="sum", per_sample_weights=shares
        )

    def gated_mean(
        self, edges: Edges, vectors: Tensor, a: Tensor, b: Tensor, *, inner: bool
    ) -> Tensor:
        sent = DeviceEdges.of(edges, vectors.device)
        means: Tensor = _GatedMean.apply(sent, vectors, a, b, inner)  # type: ignore[no-untyped-call]
        return means


class _GatedMean(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, edges: DeviceEdges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool
    ) -> Tensor:
        context.save_for_backward(vectors, a, b)
        context.edges, context.inner = edges, inner
        return gated_mean_triton.forward(edges, vectors, a, b, inner)

    @staticmethod
    def backward(context: Any, *d_means: Tensor) -> tuple[Tensor | None, ...]:
        vectors, a, b = context.saved_tensors
        pulls = gated_mean_triton.backward(context.edges, vectors, a, b, context.inner, d_means[0])
        return None, *pulls, None
