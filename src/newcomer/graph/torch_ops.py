"""`Ops` with gradients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from newcomer.core.arrays import Floats, Ints
from newcomer.graph.ops import LEAK, Ops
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
        return torch.cat(
            [part @ each for part, each in zip(parts, matrices.unbind(), strict=False)]
        )

    def mean(self, edges: Edges, vectors: Tensor) -> Tensor:
        means: Tensor = _Mean.apply(edges, vectors)  # type: ignore[no-untyped-call]
        return means

    def gated_mean(
        self, edges: Edges, vectors: Tensor, a: Tensor, b: Tensor, *, inner: bool
    ) -> Tensor:
        vectors = vectors.contiguous()
        means: Tensor = _GatedMean.apply(edges, vectors, a, b, inner)  # type: ignore[no-untyped-call]
        return means


class _Mean(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: Edges, vectors: Tensor) -> Tensor:
        context.matrix = edges.matrix(len(vectors))
        return torch.from_numpy(context.matrix @ vectors.detach().numpy())

    @staticmethod
    def backward(context: Any, *d_means: Tensor) -> tuple[None, Tensor]:
        return None, torch.from_numpy(context.matrix.T @ d_means[0].numpy())


class _GatedMean(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, edges: Edges, vectors: Tensor, a: Tensor, b: Tensor, inner: bool
    ) -> Tensor:
        if not inner:
            a, b = (logits.clamp(-LARGEST_LOGIT, LARGEST_LOGIT).neg_().exp_() for logits in (a, b))
        context.save_for_backward(vectors, a, b)
        context.edges, context.inner = edges, inner
        return torch.from_numpy(gated_mean.forward(edges, *_arrays(vectors, a, b), inner))

    @staticmethod
    def backward(context: Any, *d_means: Tensor) -> tuple[Tensor | None, ...]:
        saved, pull = _arrays(*context.saved_tensors), d_means[0].contiguous().numpy()
        gradients = gated_mean.backward(context.edges, *saved, context.inner, pull)
        return None, *map(torch.from_numpy, gradients), None


def _arrays(vectors: Tensor, a: Tensor, b: Tensor) -> tuple[Floats, Floats, Floats]:
    return vectors.detach().numpy(), a.detach().numpy(), b.detach().numpy()
