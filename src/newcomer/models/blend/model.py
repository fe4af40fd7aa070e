"""The blend's settings."""

from dataclasses import replace

from pydantic import Field, field_validator

from newcomer.core.dataset import Dataset
from newcomer.core.errors import choose_from
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.models.blend.scorer import BlendScorer
from newcomer.models.blend.signals.registry import FAST, NAMES, SOURCES

_LIKE_BYTES, _ITEM_BYTES = 200, 4000


class Blend(Model):
    name = "blend"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True
    adjustable = ("aversion",)

    fast: bool = Field(False, description="Leave out the slow signals")
    without: tuple[str, ...] = Field((), description="Signals to leave out, by name")
    also: tuple[str, ...] = Field((), description="Signals to add, by name, such as ginrec")
    aversion: float = Field(1.0, ge=0, le=100, description="How far a dislike pushes others down")
    exact_items: int = Field(20_000, ge=1, description="With more items, not all are scored")

    @field_validator("without", "also", mode="before")
    @classmethod
    def _known_signals(cls, given: object) -> object:
        names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
        for name in names if isinstance(names, list | tuple) else ():
            if str(name) not in NAMES:
                raise ValueError(
                    f"There is no signal {name!r}. {choose_from(str(name), NAMES)}"[:-1]
                )
        return names

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        likes = len(dataset.profiles.likes.items)
        cure = "Fit on the latest events and the items on offer, or use the model als."
        return MemoryEstimate(_LIKE_BYTES * likes + _ITEM_BYTES * len(dataset.catalog), cure)

    def fit(self, dataset: Dataset) -> BlendScorer:
        from newcomer.models.blend.fitting import Study

        names = {*(FAST if self.fast else SOURCES), *self.also} - set(self.without)
        study = Study(names, dataset, self.seed, large=len(dataset.catalog) > self.exact_items)
        return study.scorer(study.rehearsals(), self.aversion)

    def adjusted(self, scorer: Scorer) -> Scorer:
        assert isinstance(scorer, BlendScorer)
        return replace(scorer, aversion=self.aversion)
