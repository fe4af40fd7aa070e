"""Weighted matrix factorisation of likes (Hu, Koren and Volinsky 2008), fitted by implicit.

It minimises Σ c_ui (p_ui − x_u·y_i)² + λ(‖x‖² + ‖y‖²), where a like has p = 1 and c = 1 + α, and
every other pair has p = 0 and c = 1.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.models.als.attributes import AttributePrior
from newcomer.models.closed import Placed
from newcomer.models.factors import FactorScorer
from newcomer.models.popular import Popular
from newcomer.numeric.ridge import whitened
from newcomer.numeric.ridge_each import ridge_each

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from newcomer.models.als.model import Als

# The likes' extra weight, as a share of the weight of all pairs, and the limits of α.
_LIKES_WEIGHT, _ALPHAS = 0.07, (1, 60)
_ITEMS_A_FACTOR, _FACTORS = 50, (32, 192)
_PROBES = 64


@dataclass(frozen=True, eq=False)
class AlsScorer(FactorScorer):
    """`factors` are whitened by YᵀY + λI, so the items that a person did not like cost nothing."""

    alpha: float
    prior: AttributePrior

    def fold_in(self, likes: Profiles) -> Floats:
        """x = (I + α YᵤᵀYᵤ)⁻¹ (1 + α) Yᵤᵀ1, where Yᵤ are the liked items."""
        targets = np.full(len(likes.items), 1 + 1 / self.alpha, np.float32)
        return ridge_each(self.factors, likes.starts, likes.items, targets, 1 / self.alpha)

    def for_strangers(self, people: Profiles, columns: Ints) -> Floats:
        """Popularity, moved toward what people with the same attributes like."""
        leanings = self.prior.predict(people.attributes) - self.prior.mean
        return self.placed.shares[columns] + leanings @ self.factors[columns].T


def fit(settings: "Als", dataset: Dataset) -> Scorer:
    if not len(dataset.profiles.likes.items):
        return Popular().fit(dataset)
    placed = Placed.of(dataset.profiles.likes)
    likes = placed.matrix(dataset.profiles.likes)
    alpha, penalty = strengths(settings, likes)
    items = item_factors(settings, likes, alpha, penalty)
    factors = whitened(items, items.T @ items + penalty * np.eye(items.shape[1]))
    prior = AttributePrior.learn(dataset.profiles.attributes, likes @ factors)
    return AlsScorer(placed, factors, alpha, prior)


def strengths(settings: "Als", likes: "csr_matrix") -> tuple[float, float]:
    """α grows as likes get rarer. λ cuts off their singular values, and so grows with them."""
    density = likes.nnz / (likes.shape[1] * np.count_nonzero(np.diff(likes.indptr)))
    alpha = settings.confidence * float(np.clip(_LIKES_WEIGHT / density, *_ALPHAS))
    # Hutchinson's estimate of the root mean square of XᵀX's eigenvalues.
    signs = np.random.default_rng(0).choice(np.array([-1, 1], "f4"), (likes.shape[1], _PROBES))
    eigenvalue = np.sqrt(np.square(likes.T @ (likes @ signs), dtype=np.float64).mean())
    return alpha, settings.penalty * float(np.sqrt((1 + alpha) * eigenvalue))


def usual_factors(item_count: int) -> int:
    return int(np.clip(item_count // _ITEMS_A_FACTOR, *_FACTORS))


def item_factors(settings: "Als", likes: "csr_matrix", alpha: float, penalty: float) -> Floats:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    # implicit runs its own threads, and BLAS's would fight them.
    with threadpool_limits(1, "blas"), progress("Fitting als", settings.iterations) as bar:
        model = AlternatingLeastSquares(
            settings.factors or usual_factors(likes.shape[1]),
            regularization=penalty,
            alpha=1 + alpha,
            iterations=settings.iterations,
            random_state=settings.seed,
        )
        model.fit(likes, show_progress=False, callback=lambda *_: bar.update())
    factors: Floats = model.item_factors
    return factors
