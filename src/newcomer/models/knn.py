"""Item nearest neighbours: an item scores the sum of its cosines with the liked items."""

from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.dataset import Dataset
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Between, Model
from newcomer.core.scorer import Scorer
from newcomer.models.collaborative import ItemWeightsScorer, TrainedItems
from newcomer.models.popular import Popular


class Knn(Model):
    name = "knn"
    search: ClassVar = {
        "neighbours": Between(10, 1000),
        "shrinkage": Between(0.1, 300.0),
        "damping": Between(0.0, 1.0, log=False),
    }

    neighbours: int = Field(500, ge=1, description="Similar items kept for each item")
    shrinkage: float = Field(
        20, ge=0, description="Added to each item's likes, so that a rare one resembles less"
    )
    damping: float = Field(
        0.5, ge=0, le=2, description="A person with n likes counts n to the power of minus this"
    )

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        count = int(np.count_nonzero(dataset.like_counts()))
        return MemoryEstimate(
            16 * count * min(self.neighbours, count), "Lower the setting neighbours."
        )

    def fit(self, dataset: Dataset) -> Scorer:
        from implicit.nearest_neighbours import all_pairs_knn

        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)
        trained = TrainedItems.of(dataset.profiles.likes)
        likes = trained.matrix(dataset.profiles.likes).astype(np.float64)
        lengths = np.diff(likes.indptr)
        likes.data = np.repeat(lengths, lengths) ** -float(self.damping)
        likes.data /= likes.data.mean()
        totals = np.bincount(likes.indices, likes.data) + self.shrinkage
        likes.data = np.sqrt(likes.data / totals[likes.indices])
        # One more, because an item is among its own nearest.
        nearest = all_pairs_knn(likes, min(self.neighbours + 1, len(trained)), show_progress=False)
        return ItemWeightsScorer(trained, sparse.csr_array(nearest, dtype=np.float32))
