"""The most liked items, for everyone: TopPop, the baseline that every model must beat."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer


class Popular(Model):
    name = "popular"
    personal = False

    def fit(self, dataset: Dataset) -> Scorer:
        return PopularScorer(dataset.like_counts().astype(np.float32))


@dataclass(frozen=True, eq=False)
class PopularScorer(Scorer):
    likes: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return np.tile(self.likes[items], (len(profiles), 1))

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        return Popular().fit(dataset)
