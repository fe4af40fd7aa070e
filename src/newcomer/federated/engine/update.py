"""What a batch of clients would send, kept in forms that are far smaller than a table each.

In every form, the first axis runs over the clients.
"""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from newcomer.federated.engine.messages import Tensors

NUMBER_BYTES = 4


@dataclass(frozen=True)
class DenseDelta:
    values: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape[1:])

    def norms(self, order: int) -> Tensor:
        return _norms(self.values, order)

    def add_to(self, total: Tensor, scales: Tensor) -> None:
        total += torch.tensordot(scales, self.values, dims=1)

    def bytes(self) -> int:
        return self.values.numel() * NUMBER_BYTES


@dataclass(frozen=True)
class SparseDelta:
    """Some rows of a table of `height`. A client names a row once, but for padding with zeros."""

    height: int
    rows: Tensor
    values: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.values.shape[2])

    def norms(self, order: int) -> Tensor:
        return _norms(self.values, order)

    def add_to(self, total: Tensor, scales: Tensor) -> None:
        scaled = self.values * scales[:, None, None]
        total.index_add_(0, self.rows.flatten(), scaled.flatten(0, 1))

    def bytes(self) -> int:
        filled = self.values.abs().sum(dim=2).count_nonzero()
        return int(filled) * (1 + self.values.shape[2]) * NUMBER_BYTES


@dataclass(frozen=True)
class LowRankDelta:
    """The whole table `leftᵀ · right`. That is what is sent, since `right` describes the client."""

    left: Tensor
    right: Tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.left.shape[2], self.right.shape[2])

    def norms(self, order: int) -> Tensor:
        if order != 2:
            return _norms(self.left.mT @ self.right, order)
        # ‖AᵀB‖² is the sum of AAᵀ ∘ BBᵀ. Double precision, as its terms may cancel.
        left, right = self.left.double(), self.right.double()
        return ((left @ left.mT) * (right @ right.mT)).sum(dim=(1, 2)).clamp(0).sqrt().float()

    def add_to(self, total: Tensor, scales: Tensor) -> None:
        total.addmm_(self.left.flatten(0, 1).T, (self.right * scales[:, None, None]).flatten(0, 1))

    def bytes(self) -> int:
        return len(self.left) * self.shape[0] * self.shape[1] * NUMBER_BYTES


Delta = DenseDelta | SparseDelta | LowRankDelta


@dataclass(frozen=True)
class ClientUpdate:
    """A part for each shared parameter, to be subtracted from it. `private` is never sent."""

    parts: dict[str, Delta]
    weights: Tensor
    losses: Tensor
    private: Tensors = field(default_factory=dict)

    @classmethod
    def of_sums(cls, count: int, parts: dict[str, Delta]) -> "ClientUpdate":
        """For a task that only wants sums."""
        return cls(parts, torch.ones(count), torch.zeros(count))

    def lengths(self) -> Tensor:
        """Of each client's whole update."""
        return _norms(torch.stack([part.norms(2) for part in self.parts.values()], dim=1), 2)


def finite(part: Delta) -> Delta:
    """With zeros for the numbers that are not."""
    tensors = {name: values for name, values in vars(part).items() if isinstance(values, Tensor)}
    return replace(part, **{name: values.nan_to_num(0, 0, 0) for name, values in tensors.items()})  # type: ignore[arg-type]


def _norms(values: Tensor, order: int) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(values.flatten(1), order, dim=1)
    return norms
