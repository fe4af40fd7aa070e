"""Local work by gradient descent, for any loss."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from newcomer.federated.copies import Copies
from newcomer.federated.messages import Request
from newcomer.federated.task import Bounds, Clients, LocalTask
from newcomer.federated.update import Update
from newcomer.numeric.adam import Adam

# From the copies to each client's loss.
Loss = Callable[[Copies], Tensor]


@dataclass(frozen=True)
class LocalSteps:
    """Adam, for some `epochs` over all of a client's data, at a `rate` that falls over the rounds.

    With `averaging` (FedAvg), a client trains its copy of the shared parameters too, and sends the
    change. Without, it trains the private ones alone, and sends the last epoch's gradient.
    """

    epochs: int = 1
    rate: float = 0.0
    averaging: bool = False
    floor: float = 1e-8


@dataclass(frozen=True)
class Descent(LocalTask):
    steps: LocalSteps

    @abstractmethod
    def loss(self, clients: Clients) -> Loss:
        """The clients' dice are fresh in every round."""

    def bounds(self, item_count: int) -> Bounds:
        return Bounds(500, item_count) if self.steps.averaging else super().bounds(item_count)

    def run(self, request: Request, clients: Clients) -> Update:
        steps, count = self.steps, len(clients)
        loss = self.loss(Clients(clients.profiles, clients.dice.to(request.round)))
        copies = Copies(request.shared, dict(clients.private), count, learns=steps.averaging)
        rate = steps.rate * (1 - request.progress)
        on_shared, on_private = Adam(steps.floor), Adam(steps.floor)
        for epoch in range(1, steps.epochs + 1):
            copies.learns |= epoch == steps.epochs
            losses = loss(copies)
            shared, private = copies.gradients(losses)
            with torch.no_grad():
                copies.private = on_private.step(copies.private, private, rate)
                if steps.averaging:
                    copies.read = on_shared.step(copies.read, shared, rate)
        # Equation 1 weighs a client by its data. A gradient is of a sum, and is weighed already.
        sizes = torch.as_tensor(clients.profiles.lengths).float()
        return Update(
            copies.as_parts(copies.changes() if steps.averaging else shared),
            sizes if steps.averaging else torch.ones(count),
            losses.detach() / sizes.clamp(min=1),
            copies.private,
        )
