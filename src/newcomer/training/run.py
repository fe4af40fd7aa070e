"""Where and how a fit runs. Unlike a model's settings, none of it is kept in the model file."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, TypeVar

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.training.crew import Crew
from newcomer.training.device import CPU

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Headway(Stored):
    """All that `train` needs to go on after a `step`. `arrays` has a list for each purpose."""

    step: int
    seconds: float
    best_quality: float
    stale: int
    arrays: dict[str, list[Floats]]


class Keeper:
    """Keeps a fit's headway. This one keeps nothing."""

    def groundwork(self, make: Callable[[], Made]) -> Made:
        """What training builds on. It is kept too, as another processor would make it otherwise."""
        return make()

    def last(self) -> Headway | None:
        return None

    def is_due(self) -> bool:
        return False

    def keep(self, headway: Headway) -> None:
        pass


@dataclass(frozen=True)
class Run:
    device: str = CPU
    crew: Crew = field(default_factory=Crew)
    keeper: Keeper = field(default_factory=Keeper)


PLAIN_RUN = Run()


class DeviceModel(Model):
    """A model that can train on a GPU."""

    # Can it also share the work among a crew, and resume from a checkpoint?
    scales_out: ClassVar[bool] = False

    @abstractmethod
    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> Scorer: ...
