"""The settings of PinSAGE (Ying et al. 2018)."""

from typing import ClassVar

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.models.pinsage import scorer  # noqa: F401 (a model file needs its class)
from newcomer.models.sage.settings import SageModel


class PinSage(SageModel):
    name = "pinsage"
    search: ClassVar = {
        "learning_rate": Between(1e-3, 0.03),
        "size": [32, 64, 128],
        "layers": [1, 2],
        "penalty": Between(1e-4, 0.1),
    }

    walks: int = Field(500, ge=1, le=100_000, description="Random walks from each item")
    penalty: float = Field(0.003, ge=0, description="L2 on the items' vectors")

    def fit(self, dataset: Dataset) -> Scorer:
        from newcomer.models.pinsage.fitting import fit

        return fit(self, dataset)
