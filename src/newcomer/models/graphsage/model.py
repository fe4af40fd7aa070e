"""The settings of GraphSAGE (Hamilton, Ying and Leskovec 2017)."""

from typing import ClassVar

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.models.graphsage import scorer  # noqa: F401 (a model file needs its class)
from newcomer.models.sage.settings import SageModel


class GraphSage(SageModel):
    name = "graphsage"
    search: ClassVar = {
        "learning_rate": Between(3e-4, 0.03),
        "size": [32, 64, 128],
        "layers": [1, 2],
        "sharpness": Between(1.0, 20.0),
    }

    negatives: float = Field(5, gt=0, description="Random nodes set against each pair")
    sharpness: float = Field(5, gt=0, description="What a cosine is multiplied by in the loss")

    def fit(self, dataset: Dataset) -> Scorer:
        from newcomer.models.graphsage.fitting import fit

        return fit(self, dataset)
