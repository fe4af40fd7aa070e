"""EASE (Steck 2019): predict each item's likes from all the other items', in closed form.

B = argmin ‖X − XB‖² + λ‖B‖² with diag(B) = 0, which is I − P / diag(P) for P = (XᵀX + λI)⁻¹.
"""

from typing import ClassVar

import numpy as np
from numba import njit
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Between, Model
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.models.collaborative import ItemWeightsScorer, TrainedItems
from newcomer.models.popular import Popular
from newcomer.numeric.cholesky import inverse
from newcomer.numeric.topk import row_batches, top_k

# Up to this many items (100 MB), every weight is kept.
DENSE_ITEMS = 5000
# The usual λ, in root mean squares of XᵀX's eigenvalues, which grow with the data.
_PENALTY_UNIT = 4.0


class Ease(Model):
    name = "ease"
    search: ClassVar = {"penalty": Between(0.03, 10.0)}

    penalty: float = Field(1.0, gt=0, le=1e6, description="λ, as a multiple of what suits the data")
    most_items: int = Field(
        25_000, ge=1, description="The most liked items to fit; memory is 4 bytes × its square"
    )
    neighbours: int = Field(
        1000, ge=1, description="Weights kept for each item, where over 5,000 items are fitted"
    )

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        count = min(int(np.count_nonzero(dataset.like_counts())), self.most_items)
        kept = min(self.neighbours, count) * (count > DENSE_ITEMS)
        return MemoryEstimate(
            count * (4 * count + 8 * kept), "Lower the setting most_items, or use knn or als."
        )

    def fit(self, dataset: Dataset) -> Scorer:
        if not len(dataset.profiles.likes.items):
            return Popular().fit(dataset)
        trained = TrainedItems.of(dataset.profiles.likes, self.most_items)
        if len(trained) < (liked := np.count_nonzero(dataset.like_counts())):
            warn(
                f"ease fits only the {len(trained):,} most liked of {liked:,} items, and ranks the "
                f"rest last. With most_items={liked} it fits all, in {4e-9 * liked**2:,.1f} GB."
            )
        likes = trained.matrix(dataset.profiles.likes)
        weights = ease_weights(likes, self.penalty)
        if len(trained) > DENSE_ITEMS:
            return ItemWeightsScorer(trained, largest(weights, self.neighbours))
        return ItemWeightsScorer(trained, weights)


def ease_weights(likes: sparse.csr_matrix, penalty: float) -> Floats:
    return solve(gram(likes.T.tocsr()), penalty)


def gram(fans: sparse.csr_array) -> Floats:
    """The lower triangle of XᵀX, from Xᵀ. It is a sum over people."""
    # Turning it lists each person's items in ascending order.
    by_item, by_person = ((m.indptr, m.indices, m.data) for m in (fans, fans.T.tocsr()))
    square = np.zeros((fans.shape[0], fans.shape[0]), np.float32)
    _add_products(by_item, by_person, square)
    return square


def solve(square: Floats, penalty: float) -> Floats:
    """B, in the place of the `gram`. `penalty` is in `_PENALTY_UNIT`s."""
    count = len(square)
    with progress("Fitting ease", 2) as bar:
        energy = 2 * sum(np.square(row).sum(dtype=np.float64) for row in square)
        energy -= np.square(square.diagonal(), dtype=np.float64).sum()
        square.flat[:: count + 1] += penalty * _PENALTY_UNIT * np.sqrt(energy / count)
        bar.update()
        try:
            square = inverse(square)
        except np.linalg.LinAlgError:
            problem = "ease's penalty is too small for this data"
            raise InputError(problem, "Raise the setting.") from None
    square /= -square.diagonal()
    np.fill_diagonal(square, 0)
    return square


def largest(weights: Floats, kept: int) -> sparse.csr_array:
    """Each row's `kept` weights of the greatest size."""
    shape = (len(weights), min(kept, len(weights)))
    columns, values = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for rows in row_batches(*weights.shape):
        columns[rows] = np.sort(top_k(np.abs(weights[rows]), kept)[0])
        values[rows] = weights[rows[:, np.newaxis], columns[rows]]
    starts = np.arange(0, columns.size + 1, shape[1], dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.ravel(), starts), weights.shape)


@njit(cache=True, nogil=True)
def _add_products(
    fans: tuple[Ints, Ints, Floats], likes: tuple[Ints, Ints, Floats], square: Floats
) -> None:
    (starts, items, weights), ends = likes, likes[0][:-1].copy()
    for item in range(len(square)):
        row = square[item]
        for cell in range(fans[0][item], fans[0][item + 1]):
            person, weight = fans[1][cell], fans[2][cell]
            ends[person] += 1
            for other in range(np.uint64(starts[person]), np.uint64(ends[person])):
                row[np.uint32(items[other])] += weight * weights[other]
