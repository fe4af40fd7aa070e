"""The settings and the server's side, which all the baselines share."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from pydantic import Field

from newcomer.core.arrays import Floats
from newcomer.core.catalog import Catalog
from newcomer.core.model import Between
from newcomer.core.overlay import Overlay
from newcomer.models.federated.alone import FLOOR
from newcomer.models.federated.baselines.cold import BaselineScorer
from newcomer.models.federated.baselines.content import ContentAxes
from newcomer.models.federated.baselines.network import ITEM_BIAS, MEAN, Arrays, BaselineNetwork
from newcomer.models.federated.model import FederatedModel, Rounds, leniency
from newcomer.models.federated.public import Public

if TYPE_CHECKING:
    from newcomer.federated.server import Server
    from newcomer.federated.task import LocalTask

# L2 on what is shared and on what is private. A click tells less than a rating.
_PENALTIES = {"ranking": (2.0, 5.0), "rating": (6.0, 20.0)}
_ATTRIBUTE_PENALTY = 2.0
_PRIVATE_RATE = 0.1


class Baseline(FederatedModel):
    network: ClassVar[type[BaselineNetwork]]
    # A network with many shared weights needs this many times the L2.
    depth_penalty: ClassVar[float] = 1.0
    search: ClassVar = {
        "width": Between(8, 64),
        "learning_rate": Between(0.005, 0.1),
        "penalty": Between(0.1, 10.0),
        "caution": Between(0.1, 10.0),
    }

    width: int = Field(16, ge=1, le=1024, description="The length of a vector")
    learning_rate: float = Field(0.04, gt=0, description="The server's first step size")
    epochs: int = Field(3, ge=1, le=1000, description="A client's steps on what is private")
    penalty: float = Field(1.0, ge=0, le=1e6, description="L2 on what is shared, as a multiple")
    caution: float = Field(1.0, ge=0, le=1e6, description="L2 on what is private, likewise")

    def local_tasks(self, public: Public) -> dict[str, "LocalTask"]:
        from newcomer.federated.descent import LocalSteps
        from newcomer.federated.messages import TRAIN
        from newcomer.models.federated.baselines.warm import BaselineClient

        network, (_, content) = self._network(), self._content(public.catalog)
        steps = LocalSteps(self.epochs if network.private() else 1, _PRIVATE_RATE, floor=FLOOR)
        return {TRAIN: BaselineClient(steps, network, public, content, (*self._layers(public),))}

    def train(self, public: Public, server: "Server") -> Rounds:
        from newcomer.federated.server import Schedule

        network, (axes, content) = self._network(), self._content(public.catalog)
        rng, layers = np.random.default_rng([self.seed, 1]), self._layers(public)
        tables = {name: rng.normal(0, 0.1, (len(content), self.width)) for name in network.tables}
        tables[ITEM_BIAS] = np.zeros((len(content), 1))
        server.publish(tables | layers)

        def standing() -> BaselineScorer:
            shared = server.shared | {"content": content}
            rows = {name: Overlay(shared.pop(name)) for name in (*tables, "content")}
            parts = (network, public.hashing, rows, shared, network.private(), axes)
            return BaselineScorer(public.feedback, server.traffic, *parts)

        usual = self.penalty * self.depth_penalty * _PENALTIES[self.task][0]
        usual *= leniency(server.population)
        penalties = {
            name: usual * (_ATTRIBUTE_PENALTY if name.startswith("attribute") else 1)
            for name in (tables | layers).keys() - {MEAN}
        }
        share = self.share_of(server.population)
        server.publish(network.on_server(server.shared, content))
        for _ in server.train(Schedule(self.rounds, share, self.learning_rate, penalties)):
            server.publish(network.on_server(server.shared, content))
            yield standing

    def _network(self) -> BaselineNetwork:
        return self.network(self.width, self.caution * _PENALTIES[self.task][1])

    def _layers(self, public: Public) -> Arrays:
        layers = self._network().layers(np.random.default_rng(self.seed), public.hashing.size)
        return layers | {MEAN: np.zeros((1, 1))}

    def _content(self, catalog: Catalog) -> tuple[ContentAxes | None, Floats]:
        if not self.places_new_items:
            return None, np.zeros((len(catalog), 0), np.float32)
        axes = ContentAxes.learn(catalog)
        return axes, axes.vectors(catalog, np.arange(len(catalog)))
