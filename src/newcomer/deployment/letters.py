"""All that a server sends to a node. They are data, as a model file is, and never code."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.deployment.records import UNREADABLE, opened, packed, sealed
from newcomer.federated.messages import Request, as_tensors
from newcomer.models import registry
from newcomer.models.federated.model import FederatedModel
from newcomer.models.federated.public import Public
from newcomer.recommender.recommender import Recommender
from newcomer.storage.packing import unpack


class Letter(Stored):
    def sealed(self) -> bytes:
        return sealed(*packed(self))

    @staticmethod
    def opened(message: bytes) -> object:
        try:
            return unpack(*opened(message))
        except UNREADABLE as error:
            cure = "Install the same build of newcomer on both."
            raise InputError("the server sent a letter that cannot be read", cure) from error


@dataclass(frozen=True)
class RollCall(Letter):
    """Asks for an `Introduction`."""


@dataclass(frozen=True, eq=False)
class Briefing(Letter):
    """What a run trains, on a data set that has no people. Asks for an `Enrolment`.

    If it `is_private`, it was made from the introductions of nodes with a budget alone.
    """

    run: str
    name: str
    settings: dict[str, Any]
    dataset: Dataset
    hold_out: float
    is_private: bool = False

    @cached_property
    def model(self) -> FederatedModel:
        """The server sets `epsilon` alone, when nodes add noise, for the recipe that suits it."""
        settings = dict(self.settings)
        epsilon = settings.pop("epsilon")
        model = deployable(registry.find(self.name).model_validate(settings))
        return model.model_copy(update={"epsilon": epsilon})

    @cached_property
    def public(self) -> Public:
        return self.model.public(self.dataset)


@dataclass(frozen=True, eq=False)
class Assignment(Letter):
    """A `Request` for the `asked` of a node's clients. Asks for `Sums`.

    `first` is the place of its first client among everyone's, which decides their dice if it adds
    no noise. `heard` is for the node's progress: how many nodes answered last time.
    """

    task: str
    shared: dict[str, Floats]
    share: float
    round: int
    progress: float
    first: int
    asked: Ints
    heard: str

    def request(self) -> Request:
        return Request(self.task, as_tensors(self.shared), self.share, self.round, self.progress)


@dataclass(frozen=True, eq=False)
class Standing(Letter):
    """The model as it stands after `done` rounds. Asks for `Marks`."""

    done: int
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class Farewell(Letter):
    """The finished model, and the `epsilon` that holds for every node's users."""

    scorer: Scorer
    epsilon: float | None

    def recommender(self, briefing: Briefing) -> Recommender:
        model = briefing.model.model_copy(update={"epsilon": self.epsilon})
        return Recommender(model, briefing.dataset, self.scorer)


@dataclass(frozen=True)
class Notice(Letter):
    """Words for the node's owner."""

    text: str
    is_final: bool = False


def deployable(model: Model) -> FederatedModel:
    if not isinstance(model, FederatedModel):
        names = [name for name in registry.BUILT_IN if registry.find(name).federated]
        raise InputError(f"{model.name} is not federated", f"These are: {', '.join(names)}.")
    usual = type(model).model_fields
    if given := [n for n in model.only_simulated if getattr(model, n) != usual[n].default]:
        cure = "Leave that out. The owner of each node chooses its noise, with --epsilon."
        raise InputError(f"only the simulator takes {some_of(given)}", cure)
    return model
