"""What all federated models share: settings, a `fit` that runs the simulator, and scoring."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.memory import MemoryEstimate
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.federated.engine.messages import Traffic
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.inputs import (
    AttributeHashing,
    ClickFeedback,
    Feedback,
    RatingFeedback,
)
from newcomer.federated.models.spending import NOTHING_SPENT, Spending
from newcomer.numeric.padding import by_length
from newcomer.training.run import PLAIN_RUN, DeviceModel, Run, tensors_on

if TYPE_CHECKING:
    from newcomer.data.options import ReadOptions
    from newcomer.data.sources import Sources
    from newcomer.federated.engine.client import Clients, LocalTask, Mechanism
    from newcomer.federated.engine.server import Server
    from newcomer.federated.engine.simulator import Simulator
    from newcomer.federated.engine.sums import SumTask


@dataclass(frozen=True, eq=False)
class PublicInfo:
    """What the server knows before any client answers."""

    catalog: Catalog
    feedback: Feedback
    hashing: AttributeHashing


_PEOPLE_AT_ONCE, _EVENTS_AT_ONCE = 128, 8000


@dataclass(frozen=True, eq=False)
class FederatedScorer(Scorer):
    """Scores as a cold client does: from the download and its own events alone."""

    feedback: Feedback
    traffic: Traffic

    @abstractmethod
    def predict(self, events: Profiles, items: Ints) -> Floats:
        """People × items, for a few people with about as many `feedback.events` each."""

    @abstractmethod
    def without_placing(self) -> "FederatedScorer":
        """A copy that only scores. What places new items is often most of a model's bytes."""

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        events = self.feedback.events(profiles)
        scores = np.empty((len(events), len(items)), np.float32)
        if scores.size:
            for rows in by_length(events.lengths, _PEOPLE_AT_ONCE, _EVENTS_AT_ONCE):
                scores[rows] = self.feedback.shown(self.predict(events.take(rows), items))
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        if not isinstance(self.feedback, RatingFeedback):
            return super().similar(sources, items)
        # What sets someone who loved the source apart from someone who hated it.
        scale, people = self.feedback.scale, np.arange(len(sources))
        lovers, haters = (
            Profiles.from_events(Table(len(people)), people, sources, ratings=people * 0.0 + stars)
            for stars in (scale.high, scale.low)
        )
        return self.score(lovers, items) - self.score(haters, items)


# After each round, a way to get the model as it then stands.
Rounds: TypeAlias = Iterator[Callable[[], FederatedScorer]]

# A round of fewer clients is noisy, and one of more costs more than it gains.
_USUAL_SHARE, _FEWEST, _MOST = 0.1, 200, 1000
PUBLISHED_ROUNDS = 200
# Nearly every gradient is longer, so that none of the budget is wasted.
CLIP = 1.0
_ENOUGH_CLIENTS = 500
_NARROWEST = 8


def penalty_scale(population: int) -> float:
    """The share of a penalty to apply. The whole of it would drown what a few clients say."""
    return min(population / _ENOUGH_CLIENTS, 1.0)


class FederatedModel(DeviceModel):
    tasks = ("ranking", "rating")
    federated = True
    # On real machines each node decides on its own noise, and sends nothing that is private.
    only_simulated: ClassVar[tuple[str, ...]] = ("epsilon", "delta", "trust", "clip")

    rounds: int = Field(PUBLISHED_ROUNDS, ge=1, le=1_000_000, description="Rounds of training")
    share: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Of the clients, in each round; none: a tenth, or 200 to 1,000",
    )
    epsilon: float | None = Field(
        None, gt=0, description="The privacy budget of each user over the whole run; none: no noise"
    )
    delta: float = Field(1e-6, gt=0, lt=1, description="The chance that the budget does not hold")
    trust: Literal["server", "nobody"] = Field(
        "server", description="With epsilon: the server adds the noise, or else each client does"
    )
    clip: float | None = Field(
        None, gt=0, le=1e6, description="With noise: an update's greatest length; none: as suits it"
    )

    @model_validator(mode="after")
    def _nothing_only_looks_private(self) -> Self:
        """Someone who sets one of these believes that their users are protected."""
        idle = ["delta", "trust", *(() if self.adds_noise else ("clip",))]
        for name in idle if self.epsilon is None else ():
            if getattr(self, name) != FederatedModel.model_fields[name].default:
                raise ValueError(f"{name} protects nobody without epsilon, so give epsilon too")
        return self

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        """The server's table of items, a round's sum, and its optimiser's two moments."""
        width = getattr(self, "width", None) or _NARROWEST
        return MemoryEstimate(16 * width * len(dataset.catalog), "Lower the setting width.")

    @property
    def adds_noise(self) -> bool:
        return self.epsilon is not None

    @abstractmethod
    def local_tasks(self, public: PublicInfo) -> Mapping[str, "LocalTask | SumTask"]:
        """What clients do, by the names that the server asks for."""

    @abstractmethod
    def train(self, public: PublicInfo, server: "Server") -> Rounds:
        """What the server does."""

    def read(self, sources: "Sources", reading: "ReadOptions") -> Dataset:
        from newcomer.data.reading import read
        from newcomer.federated.privacy.datasets import by_item_id, read_private

        return by_item_id((read_private if self.epsilon else read)(sources, **reading))

    def published(self, dataset: Dataset) -> Dataset:
        from newcomer.federated.privacy.datasets import without_people

        return without_people(dataset)

    def summary(self, scorer: Scorer) -> str:
        assert isinstance(scorer, FederatedScorer)
        return f"The model holds no user.\n{scorer.traffic}\n{self.guarantee()}"

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> FederatedScorer:
        from newcomer.federated.engine.server import Server

        public = self.public(dataset)
        with tensors_on(run.device):
            return self._finished(self.train(public, Server(self.simulator(public, dataset))))

    def _finished(self, rounds: Rounds) -> FederatedScorer:
        with progress(f"Training {self.name}", self.rounds, "round") as bar:
            for snapshot in rounds:  # noqa: B007
                bar.update()
        return snapshot()

    def public(self, dataset: Dataset) -> PublicInfo:
        # With a budget, the columns' kinds are unknown: one user's cell can change them.
        hashing = AttributeHashing.of(dataset.profiles.attributes, mixed=self.epsilon is not None)
        if self.task == "ranking":
            return PublicInfo(dataset.catalog, ClickFeedback(len(dataset.catalog)), hashing)
        if dataset.scale is None:
            raise InputError("there are no ratings to learn from", "Add a column named 'rating'.")
        return PublicInfo(dataset.catalog, RatingFeedback(dataset.scale), hashing)

    def simulator(
        self, public: PublicInfo, dataset: Dataset, spent: Spending = NOTHING_SPENT
    ) -> "Simulator":
        """`spent` is by the runs that this one continues."""
        from newcomer.federated.engine.simulator import Simulator
        from newcomer.federated.privacy.noise import noisy_count

        clients = self._clients(public, dataset)
        population = len(clients)
        if self.epsilon is not None and self.trust == "server":
            population = noisy_count(population, spent.cost_of_count(self.epsilon))
        privacy = self._gaussian(population, spent) if spent.epsilon else self.privacy(population)
        return Simulator(self.local_tasks(public), clients, privacy, self.seed, population)

    def _clients(self, public: PublicInfo, dataset: Dataset) -> "Clients":
        from newcomer.federated.engine.client import Clients

        events = public.feedback.events(dataset.profiles)
        # Someone with no event has no update. But a server that is not trusted would see
        # that they stay away.
        rows = np.flatnonzero((events.lengths > 0) | (self.trust == "nobody"))
        if self.epsilon is None:
            return Clients(events.take(rows), ClientRng.by_position(self.seed, len(rows)))
        return Clients(events.take(rows), ClientRng.by_id(self.seed, dataset.users.take(rows)))

    def guarantee(self) -> str:
        if self.epsilon is None:
            # Without noise, the rows of an update are those that the attributes hash to.
            shows_attributes = self.reads_user_attributes and not self.adds_noise
            more = ", and its attributes" if shows_attributes else ""
            told = f"which items each client has seen{more}"
            return f"No privacy budget was set: a server could tell {told}."
        trusted = "The server must be trusted, as it sees the updates before the noise."
        public = "The catalogue and the names of the users' columns"
        if self.trust == "nobody":
            trusted = "Nobody has to be trusted, as each client adds its own noise."
            public = "The catalogue, the names of the users' columns and who is a user"
        budget = f"epsilon {self.epsilon:g} and delta {self.delta:g}"
        return (
            f"Each user is protected with {budget} over the whole run. {trusted}\n"
            f"{public} are taken to be public."
        )

    def share_of(self, population: int) -> float:
        usual = min(max(_USUAL_SHARE * population, _FEWEST), _MOST) / max(population, 1)
        return self.share or min(usual, 1.0)

    def privacy(self, population: int) -> "Mechanism":
        from newcomer.federated.engine.client import Mechanism

        return Mechanism() if self.epsilon is None else self._gaussian(population, NOTHING_SPENT)

    def _spending(self, population: int, before: Spending) -> Spending:
        """At the end of this run."""
        assert self.epsilon
        share = self.share_of(population)
        if self.trust == "server":
            return before.after_fit(self.epsilon, self.delta, share, self.rounds, counted=True)
        # The server knows who takes part, so sampling hides nothing.
        turns = math.ceil(self.rounds * share)
        return before.after_fit(self.epsilon, self.delta, 1.0, turns, counted=False)

    def _gaussian(self, population: int, before: Spending) -> "Mechanism":
        from newcomer.federated.privacy.mechanisms import CentralGaussian, LocalGaussian

        clip, releases = self.clip or CLIP, self._spending(population, before).releases[-1]
        if self.trust == "nobody":
            return LocalGaussian(clip, releases.noise * clip)
        return CentralGaussian(clip, releases.noise * clip, releases.chance * population)
