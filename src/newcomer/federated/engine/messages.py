"""All that passes between the server and its clients."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeAlias

from newcomer.core.arrays import Floats
from newcomer.core.stored import Stored

if TYPE_CHECKING:
    from torch import Tensor

Tensors: TypeAlias = dict[str, "Tensor"]

# The task that every round asks for. A model may have others, to be asked of everyone once.
TRAIN = "train"


@dataclass(frozen=True)
class TaskRequest:
    """Asks a `share` of the clients to do a task. `progress` runs from 0 towards 1."""

    task: str
    shared: Tensors
    share: float = 1.0
    round: int = 0
    progress: float = 0.0


@dataclass(frozen=True)
class TaskResult:
    """Sums over the clients that answered: of weighted updates, weights, losses and bytes."""

    sums: Tensors
    weight: float
    loss: float
    clients: int
    bytes: int


@dataclass(frozen=True)
class SumRequest:
    """Asks every client for its part of a sum. `round` counts the sums before it."""

    task: str
    given: dict[str, Floats]
    round: int = 0


@dataclass(frozen=True)
class NoisySum:
    """`deviation` is that of the noise in each number. It is infinite for a sum that was lost."""

    values: dict[str, Floats]
    deviation: float


class Federation(Protocol):
    """The clients, as the server sees them."""

    @property
    def population(self) -> int: ...

    def ask(self, request: TaskRequest) -> TaskResult: ...

    def add_up(self, request: SumRequest) -> NoisySum: ...


def as_tensors(arrays: Mapping[str, Floats]) -> Tensors:
    import torch

    return {
        name: torch.tensor(values, dtype=torch.int8 if values.dtype == "int8" else torch.float32)
        for name, values in arrays.items()
    }


def as_arrays(tensors: Tensors) -> dict[str, Floats]:
    return {name: values.numpy(force=True) for name, values in tensors.items()}


def size_of(tensors: Iterable["Tensor | Floats"]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


@dataclass(frozen=True)
class Traffic(Stored):
    """Over all clients and rounds: the answers given, and the bytes of their numbers."""

    answers: int = 0
    downloaded: int = 0
    uploaded: int = 0

    def __add__(self, more: "Traffic") -> "Traffic":
        return Traffic(
            self.answers + more.answers,
            self.downloaded + more.downloaded,
            self.uploaded + more.uploaded,
        )

    def __str__(self) -> str:
        down, up = (size / max(self.answers, 1) / 1e6 for size in (self.downloaded, self.uploaded))
        return (
            f"Simulated clients answered {self.answers:,} times. "
            f"Each time, on average, {down:,.3f} MB went down and {up:,.3f} MB up."
        )
