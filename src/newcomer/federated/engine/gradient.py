"""A local task that takes gradient steps, for any loss."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from newcomer.core.arrays import Ints
from newcomer.federated.engine.client import Clients, LocalTask, UpdateBounds
from newcomer.federated.engine.messages import TaskRequest, Tensors
from newcomer.federated.engine.update import (
    ClientUpdate,
    Delta,
    DenseDelta,
    LowRankDelta,
    SparseDelta,
)
from newcomer.numeric.adam import Adam


class ClientParameters:
    """Each client's own copy of what it reads, so that one backward pass gives each its gradient.

    A loss reads each shared parameter in one of three ways, and the same way in every epoch.
    """

    def __init__(self, shared: Tensors, private: Tensors, count: int, *, learns: bool) -> None:
        self.shared, self._count = shared, count
        # Whether the shared parameters want gradients. The private ones always do.
        self.learns = learns
        self.private = private
        self.read: Tensors = {}
        self._downloaded: Tensors = {}
        self._forms: dict[str, Callable[[Tensor], Delta]] = {}

    def own(self, name: str) -> Tensor:
        """A private parameter."""
        return self.private[name].requires_grad_()

    def whole(self, name: str) -> Tensor:
        """Clients × the parameter."""
        return self._copy(name, lambda whole: whole.expand(self._count, *whole.shape), DenseDelta)

    def rows(self, name: str, rows: Ints) -> Tensor:
        """`table[rows]`, for a padded list of distinct rows from each client."""
        index = torch.as_tensor(rows).long()
        form = partial(SparseDelta, len(self.shared[name]), index)
        return self._copy(name, lambda table: torch.embedding(table, index), form)

    def products(self, name: str, queries: Tensor) -> Tensor:
        """`queries @ table.T`, for a few queries from each client, in a loss of one epoch."""
        self._forms[name] = partial(LowRankDelta, right=queries.detach())
        products = self.read[name] = (queries @ self.shared[name].T).requires_grad_()
        return products

    def gradients(self, losses: Tensor) -> tuple[Tensors, Tensors]:
        """Of the shared parameters that were read, and of the private ones."""
        shared = self.read if self.learns else {}
        wanted = [*shared.values(), *map(self.own, self.private)]
        found = torch.autograd.grad(losses.sum(), wanted, materialize_grads=True)
        return (
            dict(zip(shared, found, strict=False)),
            dict(zip(self.private, found[len(shared) :], strict=True)),
        )

    def changes(self) -> Tensors:
        """What was downloaded, less what local training made of it."""
        return {name: start - self.read[name].detach() for name, start in self._downloaded.items()}

    def as_parts(self, values: Tensors) -> dict[str, Delta]:
        return {name: self._forms[name](part) for name, part in values.items()}

    def _copy(
        self, name: str, take: Callable[[Tensor], Tensor], form: Callable[[Tensor], Delta]
    ) -> Tensor:
        if name not in self.read:
            self._downloaded[name], self._forms[name] = take(self.shared[name]), form
            self.read[name] = self._downloaded[name].detach()
        return self.read[name].requires_grad_(self.learns)


# From the copies to each client's loss.
Loss = Callable[[ClientParameters], Tensor]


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
class GradientTask(LocalTask):
    steps: LocalSteps

    @abstractmethod
    def loss(self, clients: Clients) -> Loss:
        """The clients' random streams are new in every round."""

    def bounds(self, item_count: int) -> UpdateBounds:
        return UpdateBounds(500, item_count) if self.steps.averaging else super().bounds(item_count)

    def run(self, request: TaskRequest, clients: Clients) -> ClientUpdate:
        steps, count = self.steps, len(clients)
        loss = self.loss(Clients(clients.profiles, clients.rng.child(request.round)))
        copies = ClientParameters(
            request.shared, dict(clients.private), count, learns=steps.averaging
        )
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
        return ClientUpdate(
            copies.as_parts(copies.changes() if steps.averaging else shared),
            sizes if steps.averaging else torch.ones(count),
            losses.detach() / sizes.clamp(min=1),
            copies.private,
        )
