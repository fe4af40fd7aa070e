"""A second opinion on a new item: who would choose the old items that share its terms?

The network sees a few neighbours of each kind through one narrow layer, so it misses the rare
name that ties a sequel to a hit. A ridge regression on TF-IDF does not. It predicts how much a
fixed panel of visitors would want the item, and the item's vector moves toward that.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.stored import Stored
from newcomer.models.content import TfIdf
from newcomer.training.ranking import blocks

_MOST_OLD_ITEMS = 8000
_PENALTY = 0.5
# Predicted chances, as multiples of the mean, can be negative. This much is added before the log.
_FLOOR = 0.3
# The opinion's weight for an item with no likes, and the likes at which that has halved.
_WEIGHT, _HALVING_LIKES = 0.75, 5


@dataclass(frozen=True, eq=False)
class Lookalikes(Stored):
    tf_idf: TfIdf
    terms: sparse.csr_array  # Old items × terms.
    duals: Floats  # Old items × panel: the ridge's solution.
    panel: Floats  # The visitors' e*.
    levels: Floats  # The score at which each visitor gives an item the mean chance.
    projection: Floats  # From a change in the panel's scores to the nearest change in a vector.

    @classmethod
    def learn(
        cls, dataset: Dataset, items: Floats, panel: Floats, rng: np.random.Generator
    ) -> "Lookalikes":
        """From the e* of all the catalog's `items`, and of the `panel`."""
        from scipy.linalg import solve
        from scipy.special import logsumexp

        old = rng.permutation(np.flatnonzero(dataset.like_counts()))[:_MOST_OLD_ITEMS]
        scores = items[old] @ panel.T
        levels = (logsumexp(scores, axis=0) - np.log(len(old))).astype(np.float32)
        tf_idf = TfIdf.learn(dataset.catalog)
        terms = tf_idf.vectors(dataset.catalog, old)
        kernel = (terms @ terms.T).toarray()
        kernel[np.diag_indices_from(kernel)] += _PENALTY
        duals = solve(kernel, np.expm1(scores - levels), assume_a="pos", overwrite_a=True)

        gram = (panel.T @ panel).astype(np.float64)
        gram[np.diag_indices_from(gram)] += 1e-3 * gram.diagonal().mean() + 1e-9
        projection = np.linalg.solve(gram, panel.T).T.astype(np.float32)
        return cls(tf_idf, terms, duals, panel, levels, projection)

    def corrected(self, dataset: Dataset, items: Ints, vectors: Floats) -> Floats:
        """The `vectors` of these new items, part of the way to what their lookalikes suggest."""
        terms = self.tf_idf.vectors(dataset.catalog, items)
        weights = _WEIGHT / (1 + dataset.like_counts()[items] / _HALVING_LIKES)
        weights[np.diff(terms.indptr) == 0] = 0
        vectors = vectors.copy()
        for rows in blocks(len(items), len(self.duals)):
            chances = 1 + (terms[rows] @ self.terms.T).toarray() @ self.duals
            scores = self.levels + np.log(chances.clip(0) + _FLOOR)
            gaps = scores - vectors[rows] @ self.panel.T
            vectors[rows] += weights[rows, np.newaxis] * (gaps @ self.projection)
        return vectors
