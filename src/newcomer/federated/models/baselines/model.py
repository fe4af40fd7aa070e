"""The baselines' settings, their server's side, and their cold client."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.extras import require
from newcomer.core.model import Between
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.federated.engine.messages import TRAIN
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.base import (
    FederatedModel,
    FederatedScorer,
    PublicInfo,
    Rounds,
    penalty_scale,
)
from newcomer.federated.models.baselines.networks import (
    ITEM_BIAS,
    MEAN,
    AlignedNcfNetwork,
    Arrays,
    BaselineNetwork,
    ContentAxes,
    DcnNetwork,
    MfNetwork,
    MultiViewNetwork,
    NcfNetwork,
    PairwiseNetwork,
    ScoringLayerNetwork,
    Weights,
    WideAndDeepNetwork,
)
from newcomer.federated.models.inputs import AttributeHashing, ClickFeedback
from newcomer.federated.models.layers import ADAM_FLOOR, minimise_locally
from newcomer.federated.models.spending import NOTHING_SPENT, Spending
from newcomer.numeric.topk import LAST
from newcomer.training.run import PLAIN_RUN, Run

if TYPE_CHECKING:
    from newcomer.federated.engine.client import LocalTask
    from newcomer.federated.engine.server import Server
    from newcomer.federated.engine.simulator import Simulator

_STEPS, _RATE = 30, 0.1
_PAIRS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class BaselineScorer(FederatedScorer):
    """A cold client freezes what is shared, and fits what is private.

    `tables` has the items' `content` too. Without `axes`, a new item cannot be placed.
    """

    network: BaselineNetwork
    hashing: AttributeHashing
    tables: dict[str, Overlay]
    layers: Arrays
    start: Arrays
    axes: ContentAxes | None

    def predict(self, events: Profiles, items: Ints) -> Floats:
        given = self.layers | {"attributes": self.hashing.dense(events.attributes)}
        own = given | self._private(events, given)
        scores = np.empty((len(events), len(items)), np.float32)
        step = max(_PAIRS_AT_ONCE // len(events), 1)
        for first in range(0, len(items), step):
            rows = self._rows(items[np.newaxis, first : first + step])
            scores[:, first : first + step] = self.network.predict(np, own | rows)
        if self.axes is None and isinstance(self.feedback, ClickFeedback):
            scores[:, items >= self.feedback.item_count] = LAST
        return scores

    def without_placing(self) -> "BaselineScorer":
        return replace(self, axes=None)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """An item that was trained keeps its rows."""
        new = changed[changed >= len(self.tables["content"].base)]
        rows: Arrays = {
            name: np.zeros((len(new), t.base.shape[1])) for name, t in self.tables.items()
        }
        if self.axes is not None:
            rows["content"] = self.axes.vectors(dataset.catalog, new)
            rows |= self.network.new_rows(self.layers, rows["content"])
        tables = {name: table.with_rows(new, rows[name]) for name, table in self.tables.items()}
        return replace(self, tables=tables)

    def _private(self, events: Profiles, given: Weights) -> Arrays:
        items, targets, weights = self.feedback.examples(events, ClientRng.identical(len(events)))
        frozen = given | self._rows(items)

        def losses(xp: Any, private: Weights) -> Any:
            fit = self.network.losses(xp, frozen | private, self.feedback, targets, weights)
            return fit + self.network.penalty(xp, private, self.start)

        start = {name: np.tile(values, (len(events), 1, 1)) for name, values in self.start.items()}
        return minimise_locally(losses, start, _STEPS, _RATE)

    def _rows(self, items: Ints) -> Arrays:
        return {name: table.gathered(items) for name, table in self.tables.items()}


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

    def local_tasks(self, public: PublicInfo) -> dict[str, "LocalTask"]:
        from newcomer.federated.engine.gradient import LocalSteps
        from newcomer.federated.models.baselines.warm import BaselineClient

        network, (_, content) = self._network(), self._content(public.catalog)
        steps = LocalSteps(self.epochs if network.private() else 1, _PRIVATE_RATE, floor=ADAM_FLOOR)
        return {TRAIN: BaselineClient(steps, network, public, content, (*self._layers(public),))}

    def train(self, public: PublicInfo, server: "Server") -> Rounds:
        from newcomer.federated.engine.server import RoundSchedule

        network, (axes, content) = self._network(), self._content(public.catalog)
        rng, layers = np.random.default_rng([self.seed, 1]), self._layers(public)
        tables = {name: rng.normal(0, 0.1, (len(content), self.width)) for name in network.tables}
        tables[ITEM_BIAS] = np.zeros((len(content), 1))
        server.publish(tables | layers)

        def snapshot() -> BaselineScorer:
            shared = server.shared | {"content": content}
            rows = {name: Overlay(shared.pop(name)) for name in (*tables, "content")}
            parts = (network, public.hashing, rows, shared, network.private(), axes)
            return BaselineScorer(public.feedback, server.traffic, *parts)

        usual = self.penalty * self.depth_penalty * _PENALTIES[self.task][0]
        usual *= penalty_scale(server.population)
        penalties = {
            name: usual * (_ATTRIBUTE_PENALTY if name.startswith("attribute") else 1)
            for name in (tables | layers).keys() - {MEAN}
        }
        share = self.share_of(server.population)
        server.publish(network.on_server(server.shared, content))
        for _ in server.train(RoundSchedule(self.rounds, share, self.learning_rate, penalties)):
            server.publish(network.on_server(server.shared, content))
            yield snapshot

    def _network(self) -> BaselineNetwork:
        return self.network(self.width, self.caution * _PENALTIES[self.task][1])

    def _layers(self, public: PublicInfo) -> Arrays:
        layers = self._network().layers(np.random.default_rng(self.seed), public.hashing.size)
        return layers | {MEAN: np.zeros((1, 1))}

    def _content(self, catalog: Catalog) -> tuple[ContentAxes | None, Floats]:
        if not self.places_new_items:
            return None, np.zeros((len(catalog), 0), np.float32)
        axes = ContentAxes.learn(catalog)
        return axes, axes.vectors(catalog, np.arange(len(catalog)))


class FedMf(Baseline):
    name = "fedmf"
    network = MfNetwork
    only_simulated = (*Baseline.only_simulated, "paillier")

    paillier: Literal[2048, 3072, 4096] | None = Field(
        None, description="Encrypt the model and all updates, with a key of so many bits; slow"
    )

    @model_validator(mode="after")
    def _one_protection(self) -> Self:
        if self.paillier and self.epsilon:
            raise ValueError("Give epsilon or paillier, not both")
        return self

    def simulator(
        self, public: PublicInfo, dataset: Dataset, spent: Spending = NOTHING_SPENT
    ) -> "Simulator":
        if self.paillier is None:
            return super().simulator(public, dataset, spent)
        require("the setting paillier", "paillier", "tno")
        from newcomer.federated.privacy.paillier import EncryptedSimulator

        task, clients = self.local_tasks(public)[TRAIN], self._clients(public, dataset)
        return EncryptedSimulator(task, clients, self.seed, bits=self.paillier, rounds=self.rounds)

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> FederatedScorer:
        scorer = super().fit(dataset, run)
        if self.paillier is None:
            return scorer
        from newcomer.federated.privacy.paillier import with_encrypted_downloads

        return replace(scorer, traffic=with_encrypted_downloads(scorer.traffic, self.paillier))

    def guarantee(self) -> str:
        if self.paillier is None:
            return super().guarantee()
        return (
            "The server saw only ciphertexts, which any client can read. "
            "No privacy budget was set: the model itself may tell of a user."
        )


class FedNcf(Baseline):
    name = "fedncf"
    network = NcfNetwork


class FedMvmf(Baseline):
    name = "fedmvmf"
    network = MultiViewNetwork
    places_new_items = reads_user_attributes = reads_text = True


class FedDcn(Baseline):
    name = "feddcn"
    network = DcnNetwork
    depth_penalty = 3.0
    places_new_items = reads_user_attributes = reads_text = True


class FedWdr(Baseline):
    name = "fedwdr"
    network = WideAndDeepNetwork
    depth_penalty = 3.0
    places_new_items = reads_user_attributes = reads_text = True


class FedPpr(Baseline):
    name = "fedppr"
    network = PairwiseNetwork
    personal = False
    places_new_items = reads_user_attributes = reads_text = True


class IFedNcf(Baseline):
    name = "ifedncf"
    network = AlignedNcfNetwork
    places_new_items = reads_text = True


class IPFedRec(Baseline):
    name = "ipfedrec"
    network = ScoringLayerNetwork
    places_new_items = reads_text = True
