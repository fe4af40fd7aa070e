"""The settings of ALS, for both tasks."""

from typing import ClassVar

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.model import Between, Model
from newcomer.core.scorer import Scorer


class Als(Model):
    name = "als"
    tasks = ("ranking", "rating")
    reads_user_attributes = True
    search: ClassVar = {
        "factors": Between(8, 256),
        "penalty": Between(0.1, 10.0),
        "confidence": Between(0.1, 10.0),
    }

    factors: int = Field(64, ge=1, le=2048, description="The length of each vector")
    penalty: float = Field(1.0, gt=0, description="L2, as a multiple of what suits the data")
    confidence: float = Field(1.0, gt=0, description="x")
    iterations: int = Field(12, ge=1, description="Passes over the people and the items")

    def fit(self, dataset: Dataset) -> Scorer:
        from newcomer.models.als import ranking, rating

        return (rating if self.task == "rating" else ranking).fit(self, dataset)
