"""A model's task on its clients, and the sum of their updates, which is all that leaves them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.messages import NoisySum, TaskRequest, TaskResult, Tensors
from newcomer.federated.engine.rng import ClientRng
from newcomer.numeric.padding import by_length

if TYPE_CHECKING:
    from newcomer.federated.engine.update import ClientUpdate


@dataclass(frozen=True)
class Clients:
    """All that stays with some clients: their data, random streams and private parameters."""

    profiles: Profiles
    rng: ClientRng
    private: Tensors = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.profiles)

    def take(self, rows: Ints) -> "Clients":
        private = {name: values[rows] for name, values in self.private.items()}
        return Clients(self.profiles.take(rows), self.rng.take(rows), private)

    def keep(self, rows: Ints, private: Tensors) -> None:
        for name, values in private.items():
            self.private[name][rows] = values

    def prepared_for(self, task: "LocalTask") -> "Clients":
        import torch

        start = {name: torch.tensor(values) for name, values in task.private(self.rng).items()}
        return replace(self, private=start | self.private)


class UpdateBounds(NamedTuple):
    """What no sound update of one client exceeds. Its weight is 1 at least.

    Without noise, each number of a node's sum is rounded to fit in `number_bytes`, from 1 to 7.
    """

    length: float
    weight: int
    number_bytes: int = 7


class LocalTask(ABC):
    """A client's update must not depend on who else is in its batch."""

    @abstractmethod
    def run(self, request: TaskRequest, clients: Clients) -> "ClientUpdate": ...

    def private(self, rng: ClientRng) -> dict[str, np.ndarray]:
        """The private parameters that each client starts with."""
        return {}

    def bounds(self, item_count: int) -> UpdateBounds:
        return UpdateBounds(length=1e4, weight=1)

    def received(self, request: TaskRequest) -> TaskRequest:
        """With whatever every client would work out alike from the download."""
        return request

    def takes_part(self, request: TaskRequest, rng: ClientRng) -> Mask:
        """Who answers. It sees no data, because the server sees who answers."""
        return np.ones(len(rng.keys), bool)


class Mechanism:
    """What is done to updates on their way to the server. This one sends them as they are."""

    def sample(self, request: TaskRequest, rng: ClientRng) -> Ints | None:
        """The clients of a round, or None if the server may choose them."""
        return None

    def scales(self, update: "ClientUpdate") -> Tensors:
        """What each part of each client's update is multiplied by, before they are summed."""
        return dict.fromkeys(update.parts, update.weights)

    def bytes(self, update: "ClientUpdate") -> int:
        return sum(part.bytes() for part in update.parts.values())

    def released(self, result: TaskResult) -> TaskResult:
        return result

    def noisy_sum(self, total: dict[str, Floats], share: float, clients: int) -> NoisySum:
        """What is released of the total of a `SumTask` with this `share` of the budget."""
        return NoisySum({name: values.astype(np.float32) for name, values in total.items()}, 0.0)


# A batch is small enough for the processor's cache: it has this many events at most, and its
# clients times the rows of the largest table are this many at most.
_EVENTS_AT_ONCE, _PAIRS_AT_ONCE, _FEWEST_AT_ONCE = 16_000, 400_000, 32


def run_clients(
    task: LocalTask,
    request: TaskRequest,
    clients: Clients,
    asked: Ints,
    privacy: Mechanism,
    *,
    batched: bool = True,
) -> TaskResult:
    """The sum over the `asked` clients, whose private parameters change in place.

    A batch is padded to its longest history. With parameters that overflow, the padding spoils an
    update, and so one client decides on another's. Where the server is not trusted, do not batch.
    """
    import torch

    from newcomer.federated.engine.update import finite

    request = task.received(request)
    asked = asked[task.takes_part(request, clients.rng.take(asked))]
    tallest = max((len(values) for values in request.shared.values()), default=1)
    most = max(_PAIRS_AT_ONCE // max(tallest, 1), _FEWEST_AT_ONCE) if batched else 1
    sums: Tensors = {}
    totals, sent = np.zeros(2), 0
    for batch in by_length(clients.profiles.lengths[asked], most, _EVENTS_AT_ONCE):
        update = task.run(request, clients.take(asked[batch]))
        clients.keep(asked[batch], update.private)
        scales = privacy.scales(update)
        for name, part in update.parts.items():
            if name not in sums:
                sums[name] = torch.zeros(part.shape)
            # Scaling by zero would not remove a NaN.
            (part if scales[name].all() else finite(part)).add_to(sums[name], scales[name])
        sent += privacy.bytes(update)
        totals += float(update.weights.sum()), float(update.losses.sum())
    weight, loss = totals.tolist()
    return privacy.released(TaskResult(sums, weight, loss, len(asked), sent))
