"""The settings of IDCF (Wu, Zhang, Gao, Yan and Zha 2021)."""

from typing import ClassVar

from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.memory import Need
from newcomer.core.model import Between
from newcomer.core.scorer import Scorer
from newcomer.models.idcf import scorer  # noqa: F401 (a model file needs its class)
from newcomer.models.popular import Popular
from newcomer.training.schedule import GradientModel


class Idcf(GradientModel):
    name = "idcf"
    search: ClassVar = {
        "learning_rate": Between(1e-3, 0.05),
        "factors": [32, 64, 128],
        "penalty": Between(1e-4, 0.1),
        "contrast": Between(1e-3, 10.0),
    }

    steps: int = Field(1000, ge=1, description="The most gradient steps in each of two stages")
    learning_rate: float = Field(0.02, gt=0, description="Adam's step size")
    factors: int = Field(64, ge=1, le=1024, description="The length of each vector")
    key_users: int = Field(20_000, ge=1, description="The most active users to factorise")
    heads: int = Field(4, ge=1, le=64, description="Attention heads")
    attended: int = Field(250, ge=1, description="Key users drawn for each head")
    negatives: float = Field(5, gt=0, description="Random items set against each like")
    penalty: float = Field(0.01, ge=0, description="L2 on the vectors of the factorisation")
    contrast: float = Field(0.1, ge=0, description="The weight of the contrastive loss")

    def memory(self, dataset: Dataset) -> Need:
        rows = int((dataset.like_counts() > 0).sum())
        rows += min(len(dataset.users), self.key_users)
        return Need(24 * self.factors * rows, "Lower the setting factors.")

    def fit(self, dataset: Dataset) -> Scorer:
        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)

        from newcomer.models.idcf.fitting import fit

        return fit(self, dataset)
