"""All that passes between the server and its clients."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import torch
from torch import Tensor

from newcomer.core.arrays import Floats

Tensors: TypeAlias = dict[str, Tensor]

# The task that every round asks for. A model may have others, to be asked of everyone once.
TRAIN = "train"


@dataclass(frozen=True)
class Request:
    """Asks a `share` of the clients to do a task. `progress` runs from 0 towards 1."""

    task: str
    shared: Tensors
    share: float = 1.0
    round: int = 0
    progress: float = 0.0


@dataclass(frozen=True)
class Report:
    """Sums over the clients that answered: of weighted updates, weights, losses and bytes."""

    sums: Tensors
    weight: float
    loss: float
    clients: int
    bytes: int


class Federation(Protocol):
    """The clients, as the server sees them."""

    @property
    def population(self) -> int: ...

    def ask(self, request: Request) -> Report: ...


def as_tensors(arrays: Mapping[str, Floats]) -> Tensors:
    return {name: torch.tensor(values, dtype=torch.float32) for name, values in arrays.items()}


def as_arrays(tensors: Tensors) -> dict[str, Floats]:
    return {name: values.numpy(force=True) for name, values in tensors.items()}


def size_of(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)
