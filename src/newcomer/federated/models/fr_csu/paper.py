"""`recipe=paper`: five local epochs, FedAvg, a three-layer P and a linear f on a concatenation."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.federated.engine.client import Clients, LocalTask
from newcomer.federated.engine.gradient import ClientParameters, LocalSteps
from newcomer.federated.engine.messages import TaskRequest
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.server import RoundSchedule, Server
from newcomer.federated.engine.update import ClientUpdate, DenseDelta
from newcomer.federated.models.fr_csu.cold import ColdClient, FromScratch, LocalModel, small_uniform
from newcomer.federated.models.fr_csu.download import ItemTables, Prototype
from newcomer.federated.models.fr_csu.recipe import FrCsuRecipe, LossTerms, LossTermsOf, WarmClient
from newcomer.federated.models.layers import dot, linear

_WIDTH, _PROTOTYPE_LAYERS, _EPOCHS, _RATE = 10, 3, 5, 0.1
USER = "user"


@dataclass(frozen=True)
class PaperClient(WarmClient):
    def private(self, rng: ClientRng) -> dict[str, Floats]:
        shapes = {USER: (1, self.width), "f": (2 * self.width + 1, 1)}
        return {name: small_uniform(rng.child(name), *shape) for name, shape in shapes.items()}

    def terms(self, clients: Clients) -> LossTermsOf:
        feedback = self.public.feedback
        examples = feedback.examples(clients.profiles, clients.rng)
        targets, weights = map(torch.as_tensor, examples[1:])
        shares = weights / weights.sum(1, keepdim=True).clamp(min=1)

        def mean_loss(predictions: Tensor) -> Tensor:
            losses: Tensor = shares * feedback.loss(torch, predictions[..., 0], targets)
            return losses.sum(1)

        def terms(copies: ClientParameters, prototype: Tensor) -> LossTerms:
            user, items = copies.own(USER), copies.rows("items", examples.items)
            joined = torch.cat([prototype.expand_as(items), items], dim=2)
            return LossTerms(
                own=mean_loss(dot(items, user)),
                transferred=mean_loss(linear(joined, copies.own("f"))),
                gap=(user - prototype).norm(dim=(1, 2)),
            )

        return terms


class SendUser(LocalTask):
    """Table 5's first variant, in which clients give their user vectors away."""

    def run(self, request: TaskRequest, clients: Clients) -> ClientUpdate:
        return ClientUpdate.of_sums(len(clients), {USER: DenseDelta(clients.private[USER])})


@dataclass(frozen=True)
class PaperRecipe(FrCsuRecipe):
    def client(self) -> WarmClient:
        settings = self.settings
        steps = LocalSteps(_EPOCHS, settings.learning_rate or _RATE, averaging=True)
        alpha, beta = (0, 0) if settings.sends == USER else (settings.alpha, settings.beta)
        width = settings.width or _WIDTH
        return PaperClient(steps, self.public, width, _PROTOTYPE_LAYERS, alpha, beta, 0.0)

    def local_tasks(self) -> dict[str, LocalTask]:
        return super().local_tasks() | ({USER: SendUser()} if self.settings.sends == USER else {})

    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> RoundSchedule:
        server.publish({"items": rng.normal(0, 0.1, (len(counts), self.client().width))})
        return RoundSchedule(self.settings.rounds, self.settings.share_of(server.population), None)

    def after_round(self, server: Server, done: int) -> None:
        if self.settings.sends == USER and done == self.settings.rounds:
            server.publish({USER: server.poll(USER, {})[USER] / max(server.population, 1)})

    def prototype(self, shared: dict[str, Floats]) -> Prototype:
        if USER not in shared:
            return super().prototype(shared)
        # A network with no weights, whose one bias is the mean user.
        return Prototype(self.public.hashing, (shared["prototype.0"][:, :0], shared[USER]))

    def download(self, shared: dict[str, Floats]) -> tuple[ItemTables, LocalModel]:
        return ItemTables.of(shared["items"]), FromScratch()

    def parameters(self, client: ColdClient, start: dict[str, Floats]) -> dict[str, Floats]:
        return {"items": client.tables.items.base}
