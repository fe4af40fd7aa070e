"""The training that every recipe goes through: a warm client's loss, and the server's side."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.core.catalog import MISSING
from newcomer.federated.engine.client import Clients, LocalTask, UpdateBounds
from newcomer.federated.engine.gradient import ClientParameters, GradientTask, Loss
from newcomer.federated.engine.messages import TRAIN, TaskRequest
from newcomer.federated.engine.server import RoundSchedule, Server
from newcomer.federated.engine.update import ClientUpdate, SparseDelta
from newcomer.federated.models.base import PublicInfo, Rounds
from newcomer.federated.models.fr_csu.cold import ColdClient, LocalModel
from newcomer.federated.models.fr_csu.compression import compressed, restored
from newcomer.federated.models.fr_csu.download import (
    ItemTables,
    NewItemRidge,
    Prototype,
    RidgeSettings,
    layer_names,
    new_prototype,
    prototype_of,
)
from newcomer.federated.models.fr_csu.earlier import EarlierModel
from newcomer.federated.models.fr_csu.model import ROUNDS, FrCsu
from newcomer.numeric.adam import Adam
from newcomer.numeric.padding import padded


class LossTerms(NamedTuple):
    """The three parts of equation 5, for each client."""

    own: Tensor
    transferred: Tensor
    gap: Tensor


# From the copies and P(attributes).
LossTermsOf = Callable[[ClientParameters, Tensor], LossTerms]

# A usual gradient is 30 long. With 2,000 clients, the sum is then rounded to a thousandth.
GRADIENT_BOUNDS = UpdateBounds(length=1e3, weight=1, number_bytes=4)


@dataclass(frozen=True)
class WarmClient(GradientTask):
    """Equation 5: L(u, V) + α·L(f(P(attributes), V)) + β·‖u − P(attributes)‖.

    A client hides its attributes with the chance `anonymous`, as some cold ones have none.
    """

    public: PublicInfo
    width: int
    prototype_layers: int
    alpha: float
    beta: float
    anonymous: float

    @abstractmethod
    def terms(self, clients: Clients) -> LossTermsOf:
        """What the recipe and the task make of L, u and f."""

    def bounds(self, item_count: int) -> UpdateBounds:
        return super().bounds(item_count) if self.steps.averaging else GRADIENT_BOUNDS

    def received(self, request: TaskRequest) -> TaskRequest:
        return replace(request, shared=restored(request.shared))

    def loss(self, clients: Clients) -> Loss:
        rows, inputs = self.public.hashing.inputs(clients.profiles.attributes)
        described = clients.rng.child("anonymous").uniform(1) >= self.anonymous
        x, terms_of = torch.as_tensor(inputs * described), self.terms(clients)
        first, *others = layer_names(self.prototype_layers)

        def loss(copies: ClientParameters) -> Tensor:
            layers = [copies.whole(name) for name in others]
            terms = terms_of(copies, prototype_of(x, copies.rows(first, rows), layers))
            return terms.own + self.alpha * terms.transferred + self.beta * terms.gap

        return loss


ITEM_COUNTS = "item counts"


@dataclass(frozen=True)
class CountItems(LocalTask):
    """How many clients have each item, so that the server knows which ones nobody has."""

    item_count: int

    def run(self, request: TaskRequest, clients: Clients) -> ClientUpdate:
        events = clients.profiles
        items = torch.as_tensor(padded(events.starts, events.items)).long()
        ones = torch.as_tensor(padded(events.starts, np.ones(len(events.items), np.float32)))
        rows = SparseDelta(self.item_count, items, ones[..., None])
        return ClientUpdate.of_sums(len(clients), {ITEM_COUNTS: rows})


# Adam's usual memory of ten steps is too long for a run of a few dozen.
_DECAYS = (0.8, 0.95)
# Of the step size, for a run that starts near its goal.
_CONTINUED_RATE = 0.4


@dataclass(frozen=True)
class FrCsuRecipe(ABC):
    """The server's side. `counts` are each item's clients, or zeros where it may not ask."""

    settings: FrCsu
    public: PublicInfo

    @abstractmethod
    def client(self) -> WarmClient: ...

    @abstractmethod
    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> RoundSchedule:
        """Publish all but P, and say how to train."""

    @abstractmethod
    def download(self, shared: dict[str, Floats]) -> tuple[ItemTables, LocalModel]: ...

    @abstractmethod
    def parameters(self, client: ColdClient, start: dict[str, Floats]) -> dict[str, Floats]:
        """The reverse of `download`: what to change in `start` to go on from that model."""

    def few_rounds(
        self, population: int, rate: float, penalties: dict[str, float]
    ) -> RoundSchedule:
        """The default recipe's schedule. `rate` suits the usual rounds, and more need less."""
        settings = self.settings
        rate = settings.learning_rate or rate * min(ROUNDS / settings.rounds, 1)
        share, optimizer = settings.share_of(population), Adam(decays=_DECAYS)
        return RoundSchedule(settings.rounds, share, rate, penalties, compressed, optimizer)

    def ridge_settings(self, shared: dict[str, Floats]) -> RidgeSettings:
        return RidgeSettings()

    def after_round(self, server: Server, done: int) -> None:  # noqa: B027
        pass

    def local_tasks(self) -> dict[str, LocalTask]:
        return {TRAIN: self.client(), ITEM_COUNTS: CountItems(len(self.public.catalog))}

    def train(self, server: Server, earlier: EarlierModel | None) -> Rounds:
        rng, client = np.random.default_rng(self.settings.seed), self.client()
        counts = np.zeros(len(self.public.catalog), np.float32)
        # Within a privacy budget, nothing is asked but the rounds that were accounted for.
        if self.settings.epsilon is None:
            counts = server.poll(ITEM_COUNTS, {})[ITEM_COUNTS][:, 0]
        if earlier and counts.any():
            # An item whose users have all left is still better known than by its content.
            counts = np.maximum(counts, earlier.rows_in(self.public.catalog) != MISSING)
        size = self.public.hashing.size
        server.publish(new_prototype(rng, size, client.width, client.prototype_layers))
        schedule = self.start(server, counts, rng)
        if earlier:
            server.publish(self.continued(earlier, server.shared, counts))
            if schedule.rate and not self.settings.learning_rate:
                schedule = replace(schedule, rate=_CONTINUED_RATE * schedule.rate)
        for done in server.train(schedule):
            self.after_round(server, done)
            yield lambda: self._cold_client(server, counts)

    def prototype(self, shared: dict[str, Floats]) -> Prototype:
        names = layer_names(self.client().prototype_layers)
        return Prototype(self.public.hashing, tuple(shared[name] for name in names))

    def continued(
        self, earlier: EarlierModel, start: dict[str, Floats], counts: Floats
    ) -> dict[str, Floats]:
        layers = earlier.client.prototype.layers
        parameters = dict(zip(layer_names(len(layers)), layers, strict=True))
        parameters |= self.parameters(earlier.client, start)
        return earlier.for_catalog(parameters, self.public.catalog)

    def _cold_client(self, server: Server, counts: Floats) -> ColdClient:
        tables, local = self.download(server.shared)
        ridge = self.ridge_settings(server.shared)
        placing, tables = NewItemRidge.learn(self.public.catalog, tables, counts, ridge)
        prototype, feedback = self.prototype(server.shared), self.public.feedback
        client = ColdClient(feedback, server.traffic, tables, prototype, local, placing)
        return self.settings.adjusted(client)
