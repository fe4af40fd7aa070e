"""Matrix factorisation by Bayesian personalised ranking (Rendle et al. 2009), fitted by implicit.

implicit draws the item to compare with by popularity, so its scores estimate how much more than
others a person likes an item. Adding the logarithm of the popularity undoes that.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Between, Model
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.models.closed import Placed
from newcomer.models.factors import FactorScorer


class BprMf(Model):
    name = "bpr-mf"
    # It learns a vector for each user, so the GInRec paper retrains it with the new ones.
    transductive: ClassVar[bool] = True
    search: ClassVar = {
        "factors": Between(16, 256),
        "learning_rate": Between(0.005, 0.2),
        "penalty": Between(1e-4, 0.05),
        "popularity": Between(0.0, 1.5, log=False),
    }

    factors: int = Field(64, ge=1, le=2048, description="The length of each vector")
    learning_rate: float = Field(0.05, gt=0, description="The size of each gradient step")
    penalty: float = Field(0.01, ge=0, description="L2 on the vectors in each step")
    epochs: int = Field(60, ge=1, description="Passes over the likes")
    popularity: float = Field(
        1.0, ge=0, description="The weight of an item's log popularity in its score"
    )

    def fit(self, dataset: Dataset) -> Scorer:
        raise NotImplementedError

    def _factorise(self, likes: sparse.csr_matrix) -> tuple[Floats, Floats]:
        """People's vectors, and items' vectors with the bias last."""
        from implicit.cpu.bpr import BayesianPersonalizedRanking
        from implicit.recommender_base import ModelFitError

        # Its threads share the vectors without locks, so only one gives the same result twice.
        model = BayesianPersonalizedRanking(
            self.factors,
            self.learning_rate,
            self.penalty,
            iterations=self.epochs,
            num_threads=1,
            random_state=self.seed,
        )
        with progress("Fitting bpr-mf", self.epochs, "epoch") as bar:
            try:
                model.fit(likes, show_progress=False, callback=lambda *_: bar.update())
            except ModelFitError:
                raise InputError("training diverged", "Lower the setting learning_rate.") from None
        return model.user_factors[:, :-1], model.item_factors
