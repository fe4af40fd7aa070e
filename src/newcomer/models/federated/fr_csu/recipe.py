"""The server's side of FR-CSU, which every recipe and task goes through."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.federated.messages import TRAIN
from newcomer.federated.server import Schedule, Server
from newcomer.federated.task import LocalTask
from newcomer.models.federated.fr_csu.census import CENSUS, Census
from newcomer.models.federated.fr_csu.cold import ColdClient
from newcomer.models.federated.fr_csu.local import LocalModel
from newcomer.models.federated.fr_csu.placing import ContentsSay, Placing
from newcomer.models.federated.fr_csu.prototype import Prototype, layer_names, new_prototype
from newcomer.models.federated.fr_csu.tables import Tables
from newcomer.models.federated.fr_csu.warm import WarmClient
from newcomer.models.federated.model import Rounds
from newcomer.models.federated.public import Public

if TYPE_CHECKING:
    from newcomer.models.federated.fr_csu.model import FrCsu


@dataclass(frozen=True)
class Recipe(ABC):
    """`counts` are how many clients met each item, or zeros where that may not be asked."""

    settings: "FrCsu"
    public: Public

    @abstractmethod
    def client(self) -> WarmClient: ...

    @abstractmethod
    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> Schedule:
        """Publish all but P, and say how to train."""

    @abstractmethod
    def download(self, shared: dict[str, Floats]) -> tuple[Tables, LocalModel]: ...

    def contents_say(self, shared: dict[str, Floats]) -> ContentsSay:
        return ContentsSay()

    def after_round(self, server: Server, done: int) -> None:  # noqa: B027
        pass

    def local_tasks(self) -> dict[str, LocalTask]:
        return {TRAIN: self.client(), CENSUS: Census(len(self.public.catalog))}

    def train(self, server: Server) -> Rounds:
        rng, client = np.random.default_rng(self.settings.seed), self.client()
        counts = np.zeros(len(self.public.catalog), np.float32)
        # Within a privacy budget, nothing is asked but the rounds that were accounted for.
        if self.settings.epsilon is None:
            counts = server.poll(CENSUS, {})[CENSUS][:, 0]
        size = self.public.hashing.size
        server.publish(new_prototype(rng, size, client.width, client.prototype_layers))
        for done in server.train(self.start(server, counts, rng)):
            self.after_round(server, done)
            yield lambda: self._cold_client(server, counts)

    def prototype(self, shared: dict[str, Floats]) -> Prototype:
        names = layer_names(self.client().prototype_layers)
        return Prototype(self.public.hashing, tuple(shared[name] for name in names))

    def _cold_client(self, server: Server, counts: Floats) -> ColdClient:
        tables, local = self.download(server.shared)
        say = self.contents_say(server.shared)
        placing, tables = Placing.learn(self.public.catalog, tables, counts, say)
        prototype, feedback = self.prototype(server.shared), self.public.feedback
        client = ColdClient(feedback, server.traffic, tables, prototype, local, placing)
        return self.settings.adjusted(client)
