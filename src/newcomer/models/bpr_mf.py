"""Matrix factorisation by Bayesian personalised ranking (Rendle et al. 2009), fitted by implicit.

implicit draws the item to compare with by popularity, so its scores estimate how much more than
others a person likes an item. `LogitScorer` puts the popularity back.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Between, Model
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.models.collaborative import LogitScorer, TrainedItems
from newcomer.models.popular import Popular
from newcomer.training.splits import ValidationSplit

_CAUTIONS = (4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0)


class BprMf(Model):
    name = "bpr-mf"
    transductive = True
    search: ClassVar = {
        "factors": Between(16, 256),
        "learning_rate": Between(0.005, 0.2),
        "penalty": Between(1e-4, 0.03),
    }

    factors: int = Field(64, ge=1, le=2048, description="The length of each vector")
    learning_rate: float = Field(0.05, gt=0, description="The size of each gradient step")
    penalty: float = Field(0.005, ge=0, description="L2 on the vectors in each step")
    epochs: int = Field(150, ge=1, description="Passes over the likes")
    caution: float | None = Field(
        None, gt=0, description="Likes that move a person halfway from popularity; none: validate"
    )

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        rows = int((dataset.like_counts() > 0).sum()) + len(dataset.users)
        return MemoryEstimate(8 * self.factors * rows, "Lower the setting factors.")

    def fit(self, dataset: Dataset) -> Scorer:
        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)
        caution = self.caution or self._best_caution(dataset)
        return LogitScorer.of(*self._factorise(dataset.profiles.likes), caution)

    def _best_caution(self, dataset: Dataset) -> float:
        split = ValidationSplit.of(dataset, np.random.default_rng(self.seed))
        if not split.episodes:
            return _CAUTIONS[0]
        fitted = self._factorise(split.train.profiles.likes)
        return max(_CAUTIONS, key=lambda caution: split.ndcg(LogitScorer.of(*fitted, caution)))

    def _factorise(self, likes: Profiles) -> tuple[TrainedItems, Floats]:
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
        trained = TrainedItems.of(likes)
        with progress("Fitting bpr-mf", self.epochs, "epoch") as bar:
            try:
                model.fit(
                    trained.matrix(likes), show_progress=False, callback=lambda *_: bar.update()
                )
            except ModelFitError:
                raise InputError("training diverged", "Lower the setting learning_rate.") from None
        return trained, model.item_factors[:, :-1]
