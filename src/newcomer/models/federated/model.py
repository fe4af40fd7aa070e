"""The settings that all federated models share, and their `fit`, which runs the simulator."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from newcomer.core.dataset import Dataset
from newcomer.core.memory import Need
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.federated.dice import Dice
from newcomer.models.federated.public import Public
from newcomer.models.federated.scorer import FederatedScorer
from newcomer.training.device import tensors_on
from newcomer.training.run import PLAIN_RUN, DeviceModel, Run

if TYPE_CHECKING:
    from newcomer.data.options import Reading
    from newcomer.data.sources import Sources
    from newcomer.federated.privacy import Privacy
    from newcomer.federated.server import Server
    from newcomer.federated.simulator import Simulator
    from newcomer.federated.task import LocalTask

# After each round, a way to get the model as it then stands.
Rounds: TypeAlias = Iterator[Callable[[], FederatedScorer]]

# A round of fewer clients is noisy, and one of more costs more than it teaches.
_USUAL_SHARE, _FEWEST, _MOST = 0.1, 200, 1000
# Nearly every gradient is longer, so that none of the budget is wasted.
CLIP = 1.0
_ENOUGH_CLIENTS = 500
_NARROWEST = 8


def leniency(population: int) -> float:
    """The share of a penalty to apply. The whole of it would drown what a few clients say."""
    return min(population / _ENOUGH_CLIENTS, 1.0)


class FederatedModel(DeviceModel):
    tasks = ("ranking", "rating")
    federated = True
    # On real machines each node decides on its own noise, and sends nothing that is private.
    only_simulated: ClassVar[tuple[str, ...]] = ("epsilon", "delta", "trust", "clip")

    rounds: int = Field(200, ge=1, le=1_000_000, description="Rounds of training")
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

    def memory(self, dataset: Dataset) -> Need:
        """The server's table of items, a round's sum, and its optimiser's two moments."""
        width = getattr(self, "width", None) or _NARROWEST
        return Need(16 * width * len(dataset.catalog), "Lower the setting width.")

    @property
    def adds_noise(self) -> bool:
        return self.epsilon is not None

    @property
    def shows_attributes(self) -> bool:
        """Without noise, the rows of an update are those that the attributes hash to."""
        return self.reads_user_attributes and not self.adds_noise

    @abstractmethod
    def local_tasks(self, public: Public) -> dict[str, "LocalTask"]:
        """What clients do, by the names that the server asks for."""

    @abstractmethod
    def train(self, public: Public, server: "Server") -> Rounds:
        """What the server does."""

    def read(self, sources: "Sources", reading: "Reading") -> Dataset:
        from newcomer.data.reading import read
        from newcomer.models.federated.anonymity import by_item_id, read_private

        return by_item_id((read_private if self.epsilon else read)(sources, **reading))

    def published(self, dataset: Dataset) -> Dataset:
        from newcomer.models.federated.anonymity import without_people

        return without_people(dataset)

    def summary(self, scorer: Scorer) -> str:
        assert isinstance(scorer, FederatedScorer)
        return f"The model holds no user.\n{scorer.traffic}\n{self.guarantee()}"

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> FederatedScorer:
        from newcomer.federated.server import Server

        public = self.public(dataset)
        with tensors_on(run.device), progress(f"Training {self.name}", self.rounds, "round") as bar:
            for standing in self.train(public, Server(self.simulator(public, dataset))):  # noqa: B007
                bar.update()
        return standing()

    def public(self, dataset: Dataset) -> Public:
        return Public.of(dataset, self.task, private=self.epsilon is not None)

    def simulator(self, public: Public, dataset: Dataset) -> "Simulator":
        from newcomer.federated.accountant import COUNT_SHARE
        from newcomer.federated.privacy import noisy_count
        from newcomer.federated.simulator import Simulator
        from newcomer.federated.task import Clients

        events = public.feedback.events(dataset.profiles)
        # Someone with no event has nothing to teach. But a server that is not trusted would see
        # that they stay away.
        rows = np.flatnonzero((events.lengths > 0) | (self.trust == "nobody"))
        population = len(rows)
        if self.epsilon is None:
            dice = Dice.each(self.seed, len(rows))
        else:
            dice = Dice.by_id(self.seed, dataset.users.take(rows))
            if self.trust == "server":
                population = noisy_count(population, COUNT_SHARE * self.epsilon)
        clients, privacy = Clients(events.take(rows), dice), self.privacy(population)
        return Simulator(self.local_tasks(public), clients, privacy, self.seed, population)

    def guarantee(self) -> str:
        if self.epsilon is None:
            more = ", and its attributes" if self.shows_attributes else ""
            told = f"which items each client met{more}"
            return f"No privacy budget was set: a server could tell {told}."
        trusted = {
            "server": "The server must be trusted, as it sees the updates before the noise.",
            "nobody": "Nobody has to be trusted, as each client adds its own noise.",
        }
        public = {
            "server": "The catalogue and the names of the users' columns",
            "nobody": "The catalogue, the names of the users' columns and who is a user",
        }
        budget = f"epsilon {self.epsilon:g} and delta {self.delta:g}"
        return (
            f"Each user is protected with {budget} over the whole run. {trusted[self.trust]}\n"
            f"{public[self.trust]} are taken to be public."
        )

    def share_of(self, population: int) -> float:
        usual = min(max(_USUAL_SHARE * population, _FEWEST), _MOST) / max(population, 1)
        return self.share or min(usual, 1.0)

    def privacy(self, population: int) -> "Privacy":
        from newcomer.federated.accountant import COUNT_SHARE, calibrated
        from newcomer.federated.privacy import Privacy

        if self.epsilon is None:
            return Privacy()
        return calibrated(
            self.epsilon * (1 - COUNT_SHARE if self.trust == "server" else 1),
            self.delta,
            trust=self.trust,
            clip=self.clip or CLIP,
            population=population,
            share=self.share_of(population),
            rounds=self.rounds,
        )
