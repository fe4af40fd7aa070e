"""The settings of ALS, for both tasks."""

from typing import ClassVar

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.memory import Need
from newcomer.core.model import Between, Model
from newcomer.core.scorer import Scorer
from newcomer.models.als import ranking, rating


class Als(Model):
    name = "als"
    tasks = ("ranking", "rating")
    reads_user_attributes = True
    search: ClassVar = {
        "factors": Between(8, 256),
        "penalty": Between(0.2, 3.0),
        "confidence": Between(0.2, 5.0),
    }

    factors: int | None = Field(
        None, ge=1, le=2048, description="The length of each vector; none: as suits the data"
    )
    penalty: float = Field(
        1.0, ge=1e-3, le=1e6, description="L2, as a multiple of what suits the data"
    )
    confidence: float = Field(
        1.0,
        ge=1e-3,
        le=1e3,
        description="The weight of a like, or of a rating in the biases, as a multiple likewise",
    )
    iterations: int = Field(10, ge=1, description="Passes over the people and the items")

    def memory(self, dataset: Dataset) -> Need:
        items = len(dataset.profiles.reach.nonzero()[0])
        factors = self.factors or (ranking.usual_factors(items) if self.task == "ranking" else 1)
        return Need(8 * factors * (items + len(dataset.users)), "Lower the setting factors.")

    def fit(self, dataset: Dataset) -> Scorer:
        if self.task == "rating":
            return rating.fit(self, dataset)
        return ranking.fit(self, dataset)
