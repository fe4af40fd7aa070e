"""A model before fitting: its settings, and a statement of what it can do."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from newcomer.core.dataset import Dataset
from newcomer.core.memory import MemoryEstimate
from newcomer.core.scorer import Scorer

Task = Literal["ranking", "rating"]


class Between(NamedTuple):
    """A range for tuning to search. It is of whole numbers if both ends are."""

    low: float
    high: float
    log: bool = True


class Model(BaseModel, ABC):
    """Frozen, validated settings. The same ones feed `--set`, tuning and the model file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    tasks: ClassVar[tuple[Task, ...]] = ("ranking",)
    # Do different histories get different lists?
    personal: ClassVar[bool] = True
    # Can it score an item that came after `fit`? If not, such an item is ranked last.
    places_new_items: ClassVar[bool] = False
    # Do a person's attributes change their list?
    reads_user_attributes: ClassVar[bool] = False
    # Is a score the logarithm of odds? A boost then adds to it, and otherwise goes by rank.
    log_odds: ClassVar[bool] = False
    # Does it want `catalog.item_vectors()`? The encoders are only loaded for models that do.
    reads_text: ClassVar[bool] = False
    # Do its lists follow everyone's events, through `Scorer.observed`?
    live: ClassVar[bool] = False
    # Did GInRec's paper refit it with the new users, where it folded them into the others?
    transductive: ClassVar[bool] = False
    # Is it trained by clients who keep their data? Its file then holds no id or history.
    federated: ClassVar[bool] = False
    # Does `fit` add up shards of people, so that neither memory nor one machine limits the log?
    sharded: ClassVar[bool] = False
    # The settings that can change after `fit`, through `adjusted`.
    adjustable: ClassVar[tuple[str, ...]] = ()
    # What `tune` tries for each setting: a range, or a list of choices.
    search: ClassVar[dict[str, Between | list[str] | list[int]]] = {}

    task: Task = "ranking"
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def reads_pictures(self) -> bool:
        """And the owner's own vectors. A federated model's nodes get neither."""
        return self.reads_text and not self.federated

    @abstractmethod
    def fit(self, dataset: Dataset) -> Scorer: ...

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        """What `fit` would take."""
        return MemoryEstimate()

    def adjusted(self, scorer: Scorer) -> Scorer:
        """A fitted scorer of this kind, with the `adjustable` settings of this model."""
        return scorer
