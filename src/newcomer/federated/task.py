"""A model's work on a client, which knows nothing of how clients are chosen or run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch

from newcomer.core.arrays import Flags, Ints
from newcomer.core.profiles import Profiles
from newcomer.federated.dice import Dice
from newcomer.federated.messages import Request, Tensors
from newcomer.federated.update import Update


@dataclass(frozen=True)
class Clients:
    """All that stays with some clients: their data, their dice and their private parameters."""

    profiles: Profiles
    dice: Dice
    private: Tensors = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.profiles)

    def take(self, rows: Ints) -> "Clients":
        private = {name: values[rows] for name, values in self.private.items()}
        return Clients(self.profiles.take(rows), self.dice.take(rows), private)

    def keep(self, rows: Ints, private: Tensors) -> None:
        for name, values in private.items():
            self.private[name][rows] = values

    def prepared_for(self, task: "LocalTask") -> "Clients":
        start = {name: torch.tensor(values) for name, values in task.private(self.dice).items()}
        return replace(self, private=start | self.private)


class Bounds(NamedTuple):
    """What no sound update of one client exceeds. Its weight is 1 at least."""

    length: float
    weight: int


class LocalTask(ABC):
    """A client's update must not depend on who else is in its batch."""

    @abstractmethod
    def run(self, request: Request, clients: Clients) -> Update: ...

    def private(self, dice: Dice) -> dict[str, np.ndarray]:
        """The private parameters that each client starts with."""
        return {}

    def bounds(self, item_count: int) -> Bounds:
        return Bounds(length=1e4, weight=1)

    def received(self, request: Request) -> Request:
        """With whatever every client would work out alike from the download."""
        return request

    def takes_part(self, request: Request, dice: Dice) -> Flags:
        """Who answers. It sees no data, because the server sees who answers."""
        return np.ones(len(dice.keys), bool)
