"""All that a server and its nodes send each other: JSON and arrays, and never code."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Kind
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.federated.engine.client import Clients, LocalTask, Mechanism, UpdateBounds
from newcomer.federated.engine.messages import TRAIN, TaskRequest, Tensors, as_tensors
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.server import Server
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.models.base import CLIP, FederatedModel, PublicInfo
from newcomer.federated.privacy.accountant import DELTA, MOST_NOISE, MOST_USERS
from newcomer.federated.privacy.group import Group
from newcomer.models import registry
from newcomer.recommender.recommender import Recommender
from newcomer.storage.packing import Arrays, Packer, embed_json, extract_json, unpack

MESSAGE_FORMAT = 3
# Every message opens with this line, in every release. Two releases may differ in a formula.
RELEASE = f"newcomer {version('newcomer')} (message format {MESSAGE_FORMAT})"
# What decoding a damaged message may raise.
_UNREADABLE = (KeyError, TypeError, ValueError, RecursionError, safetensors.SafetensorError)


class NodeFaultError(Exception):
    """Stops no other node. Its text is as in "node-2 is left out: its sum is not finite"."""


class OtherReleaseError(Exception):
    """Its text names the release."""


def printable(text: str) -> str:
    """Another machine's words, made safe for a terminal."""
    return "".join(each if each.isprintable() else "?" for each in text[:500])


Shapes = dict[str, tuple[int, ...]]


def shapes_of(arrays: Arrays | Tensors) -> Shapes:
    return {name: tuple(values.shape) for name, values in arrays.items()}


def size_in(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def flattened(arrays: Arrays) -> NDArray[np.float64]:
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)], dtype=np.float64)


def shaped(numbers: NDArray[np.float64], shapes: Shapes) -> Arrays:
    """What was `flattened`."""
    arrays, start = {}, 0
    for name in sorted(shapes):
        end = start + math.prod(shapes[name])
        arrays[name], start = numbers[start:end].reshape(shapes[name]).astype(np.float32), end
    return {name: arrays[name] for name in shapes}


def _encode(contents: object, arrays: Arrays) -> bytes:
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return f"{RELEASE}\n".encode() + safetensors.numpy.save(embed_json(contents, plain))


def _decode(message: bytes) -> tuple[Any, Arrays]:
    release, _, body = message.partition(b"\n")
    if release != RELEASE.encode():
        raise OtherReleaseError(printable(release[:60].decode(errors="replace")))
    return extract_json(safetensors.numpy.load(body))


class ServerMessage(Stored):
    """From the server to a node."""

    def encode(self) -> bytes:
        packer = Packer()
        return _encode(packer.pack(self, ""), packer.arrays)

    @staticmethod
    def decode(message: bytes) -> object:
        try:
            return unpack(*_decode(message))
        except _UNREADABLE as error:
            cure = "Install the same build of newcomer on both."
            raise InputError("the server sent a message that cannot be read", cure) from error


@dataclass(frozen=True)
class Hello(ServerMessage):
    """Asks for a `NodeInfo`."""

    group: Group


@dataclass(frozen=True, eq=False)
class RunConfig(ServerMessage):
    """What a run trains, on a data set that has no people. Asks for a `Registration`.

    If it `is_private`, it was made from what nodes with a budget said, and no others.
    """

    run: str
    name: str
    settings: dict[str, Any]
    dataset: Dataset
    hold_out: float
    is_private: bool = False
    group: Group = field(default_factory=Group)

    @cached_property
    def model(self) -> FederatedModel:
        """The server sets `epsilon` alone, when nodes add noise, for the recipe that suits it."""
        settings = dict(self.settings)
        epsilon = settings.pop("epsilon")
        model = deployable(registry.find(self.name).model_validate(settings))
        return model.model_copy(update={"epsilon": epsilon})

    @cached_property
    def public(self) -> PublicInfo:
        return self.model.public(self.dataset)

    @cached_property
    def tasks(self) -> Mapping[str, LocalTask | SumTask]:
        return self.model.local_tasks(self.public)

    @property
    def rounds(self) -> int:
        """Each sum is one."""
        return self.model.rounds if TRAIN in self.tasks else len(self.tasks)

    @cached_property
    def shared_shapes(self) -> Shapes:
        """Of what goes down in a round."""
        next(self.model.train(self.public, Server(dry := self.dry_run())))
        return shapes_of(dry.latest_round.shared)

    def sum_shapes(self, task: str, given: Arrays) -> Shapes:
        """Of what comes up."""
        if isinstance(summed := self.tasks[task], SumTask):
            return summed.shapes(given)
        return shapes_of(self.dry_run().ask(TaskRequest(task, as_tensors(given))).sums)

    def is_paid(self, task: str) -> bool:
        """Whether a budget allows for it. Models ask other tasks only where there is no noise."""
        return task == TRAIN or isinstance(self.tasks[task], SumTask)

    def dry_run(self) -> Simulator:
        """Running the model with no clients gives the names and shapes of a sound message."""
        nobody = Clients(self.dataset.profiles, ClientRng.identical(0))
        return Simulator(self.tasks, nobody, Mechanism(), seed=0, population=0)

    def bounds(self, task: str) -> UpdateBounds:
        if isinstance(local := self.tasks[task], SumTask) or self.model.epsilon:
            return UpdateBounds(CLIP, 1)
        return local.bounds(len(self.dataset.catalog))


@dataclass(frozen=True, eq=False)
class TaskMessage(ServerMessage):
    """A `TaskRequest` for the `asked` of a node's clients, or a `SumRequest` for them all.

    `first` is the place of its first client among everyone's, which seeds their draws if it adds
    no noise. `turnout` is for the node's progress: how many nodes answered last time.
    """

    task: str
    shared: dict[str, Floats]
    share: float
    round: int
    progress: float
    first: int
    asked: Ints
    turnout: str

    def request(self) -> TaskRequest:
        return TaskRequest(
            self.task, as_tensors(self.shared), self.share, self.round, self.progress
        )


@dataclass(frozen=True, eq=False)
class ValidateMessage(ServerMessage):
    """The model after `round` rounds. Outside a secure sum, it asks for a `BudgetReply`."""

    task: ClassVar[str] = "validation"
    round: int
    scorer: Scorer


@dataclass(frozen=True, eq=False)
class Shutdown(ServerMessage):
    """The finished model, and the `epsilon` that holds for every node's users."""

    scorer: Scorer
    epsilon: float | None
    delta: float = DELTA

    def recommender(self, config: RunConfig) -> Recommender:
        model = config.model.model_copy(update={"epsilon": self.epsilon, "delta": self.delta})
        return Recommender(model, config.dataset, self.scorer)


@dataclass(frozen=True)
class LogMessage(ServerMessage):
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


Users = Annotated[int, Field(ge=0, le=MOST_USERS)]
Noise = Annotated[float, Field(ge=0, le=100 * MOST_NOISE)]
Epsilon = Annotated[float, Field(gt=0)]


class Reply(BaseModel):
    """From a node to the server, which validates it. By itself, it is an acknowledgement."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def encode(self, arrays: Arrays | None = None) -> bytes:
        return _encode(self.model_dump(), arrays or {})

    @classmethod
    def decode(cls, message: bytes) -> tuple[Self, Arrays]:
        try:
            contents, arrays = _decode(message)
            if "refusal" in contents:
                raise NodeFaultError(printable(Refusal.model_validate(contents).refusal))
            return cls.model_validate(contents), arrays
        except OtherReleaseError as error:
            raise NodeFaultError(f"it runs {error}, and the server {RELEASE}") from error
        except _UNREADABLE as error:
            raise NodeFaultError("its reply is malformed, or not finite") from error


class Refusal(Reply):
    """In place of any other reply."""

    refusal: str


class NodeInfo(Reply):
    """The names and kinds of its users' columns, the ends of its rating scale, and its budget.

    With a budget, `users` is 0 and every kind is "category".
    """

    users: Users
    columns: dict[str, Kind] = Field(max_length=1000)
    scale: tuple[float, float] | None
    epsilon: Epsilon | None


class Registration(Reply):
    """With a budget, `clients` has noise in it."""

    clients: Users
    epsilon: Epsilon | None


class BudgetReply(Reply):
    """The ε that is spent, if there is a budget."""

    spent: float | None = Field(ge=0)


@dataclass(frozen=True, eq=False)
class Contribution(Stored):
    """A node's part of a sum. It leaves the node only masked. One that declines has no `sums`.

    The `tallies` are the weight, loss, clients and bytes of a `TaskResult`. The `sums` may be
    shown only with the noise that it `needs`, and hold the noise that it `adds`, both in clips.
    """

    sums: Arrays = field(default_factory=dict)
    tallies: tuple[float, ...] = (0, 0, 0, 0)
    needs: float = 0.0
    adds: float = 0.0
