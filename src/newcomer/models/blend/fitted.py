"""The sources that change only at a fit: EASE, what follows what, ALS, and segment popularity."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Table
from newcomer.core.cpus import thread_count
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.shards import Shards, rejoined, shards_of
from newcomer.core.stored import Stored
from newcomer.core.workers import Workers
from newcomer.models.als import AttributePrior
from newcomer.models.blend.content import ItemFeatures, affordable, with_rows
from newcomer.models.blend.factorisation import item_vectors
from newcomer.models.blend.follows import follows
from newcomer.models.blend.likes import SAMPLED_EVENTS, ItemTotals, Likes, worth_of_a_like
from newcomer.models.blend.sources import FittedArrays
from newcomer.models.content import unit
from newcomer.models.ease import gram, largest, solve
from newcomer.models.live.votes import Csr
from newcomer.numeric.jit import typed
from newcomer.numeric.ridge import kernel_ridge
from newcomer.numeric.svd import randomized_svd
from newcomer.numeric.topk import row_batches

_EASE_ITEMS, _FOLLOWERS = 6000, 60
_NEIGHBOURS, _FEWEST_NEIGHBOURS, _CELLS = 200, 30, 2e7
_FACTORS, _ITEMS_A_FACTOR, _FACTOR_CELLS = (32, 128), 50, 4e7
# Every item is compared with each of the ridge's examples.
_EXAMPLES, _FEWEST_EXAMPLES, _COMPARISONS = 6000, 1000, 1e9
_PENALTY, _TEXT_WEIGHTS = 0.5, (0.1, 0.5)
_SEGMENT_AXES = 32


@dataclass(frozen=True, eq=False)
class KernelRidge(Stored):
    """Kernel ridge regression from an item's content to numbers, learned on example items."""

    terms: sparse.csr_array
    text: Floats
    duals: Floats
    mean: Floats

    @classmethod
    def fit(
        cls, content: ItemFeatures, items: Ints, targets: Floats
    ) -> tuple["KernelRidge", Floats]:
        """Also gives each example's targets as the others predict them."""
        mean = targets.sum(axis=0) / max(len(items), 1)
        ridge = cls(content.terms(items), content.text[items], targets, mean)
        if not len(items):
            return ridge, targets
        duals, left_out = kernel_ridge(ridge._kernel(content, items), targets, mean, _PENALTY)
        return replace(ridge, duals=duals), left_out

    def predict(self, content: ItemFeatures, items: Ints) -> Floats:
        targets = np.empty((len(items), len(self.mean)), np.float32)
        for rows in row_batches(len(items), len(self.duals)):
            targets[rows] = self.mean + self._kernel(content, items[rows]) @ self.duals
        return targets

    def _kernel(self, content: ItemFeatures, items: Ints) -> Floats:
        kernel: Floats = content.text[items] @ self.text.T
        rows, holders = (
            (m.indptr, m.indices, m.data) for m in (content.terms(items), self._holders)
        )
        typical = max(self.terms.nnz / max(len(self.text), 1), 1)
        _add_kernel(rows, holders, typical, kernel)
        return kernel

    @cached_property
    def _holders(self) -> sparse.csr_array:
        return self.terms.T.tocsr()


@dataclass(frozen=True, eq=False)
class Factors(Stored):
    """ALS's item vectors, and what content predicts of them, which a new item has too.

    An old item's prediction comes from the other items alone. So it is as good as a new item's,
    and every item shows the ranker how far to trust it. An item with no likes at the fit has its
    prediction in `vectors` too. `predicted` has a row of: the vector, its direction, and the
    item's likes, as a logarithm and over their root mean square.
    """

    vectors: Floats
    predicted: Floats
    ridge: KernelRidge
    # The root mean square of the vectors' entries.
    spread: float

    @classmethod
    def fit(
        cls, likes: Shards[Likes], totals: ItemTotals, content: ItemFeatures, seed: int
    ) -> "Factors":
        liked = np.count_nonzero(totals.fans)
        width = int(np.clip(liked // _ITEMS_A_FACTOR // 16 * 16, *_FACTORS))
        width = affordable(width, _FACTORS[0], len(content), _FACTOR_CELLS)
        vectors = np.zeros((len(content), width), np.float32)
        vectors = item_vectors(likes, totals, width, seed) if liked else vectors
        return likes.workers.run(cls._with_ridge, vectors, totals.weight, content, seed)

    @classmethod
    def _with_ridge(
        cls, vectors: Floats, counts: Floats, content: ItemFeatures, seed: int
    ) -> "Factors":
        liked, items, width = np.flatnonzero(counts), np.arange(len(counts)), vectors.shape[1]
        rng = np.random.default_rng(seed)
        fame = np.log1p(counts), counts / max(np.sqrt(np.mean(counts**2)), 1e-9)
        rows = np.column_stack([vectors, unit(vectors), *fame]).astype(np.float32)
        most = affordable(_EXAMPLES, _FEWEST_EXAMPLES, len(items), _COMPARISONS)
        examples = np.sort(rng.permutation(liked)[:most])
        ridge, rows[examples] = KernelRidge.fit(content, examples, rows[examples])
        others = np.setdiff1d(items, examples)
        rows[others] = ridge.predict(content, others)
        vectors = np.where(counts[:, np.newaxis] > 0, vectors, rows[:, :width])
        return cls(vectors, rows, ridge, float(np.sqrt(np.mean(vectors**2))) or 1.0)

    def with_predicted(self, items: Ints, rows: Floats) -> "Factors":
        vectors = with_rows(self.vectors, items, rows[:, : self.vectors.shape[1]])
        return replace(self, vectors=vectors, predicted=with_rows(self.predicted, items, rows))

    @cached_property
    def directions(self) -> Floats:
        return unit(self.vectors)


@dataclass(frozen=True, eq=False)
class Segments(Stored):
    """Each item's worth to a stranger: the `usual`, moved along `axes` by a ridge on attributes.

    As in NDCG, a like is worth more to someone who has few. The ridge's penalty is cross-validated,
    so attributes that say nothing move nothing. `usual` has a root mean square of one, and `lift`
    is the logarithm of how it differs from a plain count.
    """

    usual: Floats
    lift: Floats
    axes: Floats
    prior: AttributePrior

    @classmethod
    def fit(cls, likes: Shards[Likes], totals: ItemTotals, seed: int) -> "Segments":
        counts, worth = totals.weight, totals.worth
        lift = np.log((worth * counts.sum() / max(worth.sum(), 1e-9) + 3) / (counts + 3))
        scale = 1 / max(np.sqrt(np.mean(worth**2)), 1e-9)
        step = int(totals.fans.sum()) // SAMPLED_EVENTS + 1
        sample = rejoined(likes.each(partial(Likes.sample, step=step)))
        axes, prior = likes.workers.run(
            cls._axes, sample, len(counts), scale * totals.people[0], seed
        )
        return cls((worth * scale).astype("f4"), lift.astype("f4"), axes.astype("f4"), prior)

    @staticmethod
    def _axes(
        likes: Profiles, count: int, scale: float, seed: int
    ) -> tuple[Floats, AttributePrior]:
        worth = likes.matrix(count, likes.weights * worth_of_a_like(likes.starts)[likes.people])
        axes: Floats = np.zeros((0, count))
        if worth.nnz and likes.attributes.columns:
            axes = randomized_svd(worth, _SEGMENT_AXES, iterations=3, seed=seed)[2]
        return axes, AttributePrior.learn(likes.attributes, (worth @ axes.T * scale).astype("f4"))

    def weights(self, people: Table) -> Floats:
        """People × axes."""
        if not (people.columns and len(self.axes)):
            return np.zeros((people.size, len(self.axes)), np.float32)
        segment_weights: Floats = self.prior.predict(people) - self.prior.mean
        return segment_weights


@dataclass(frozen=True, eq=False)
class FittedSources(Stored):
    """Of the items at the fit, some were `listed`, and some of those `liked`.

    `ease[i, j]` and `follows[i, j]` are what liking i says for j.
    """

    listed: Mask
    liked: Mask
    ease: sparse.csr_array
    follows: sparse.csr_array
    factors: Factors
    segments: Segments

    @classmethod
    def fit(
        cls, likes: Profiles, content: ItemFeatures, listed: Mask, seed: int
    ) -> "FittedSources":
        """`likes` has each person's items once, with their strengths as weights."""
        people = shards_of(Dataset(profiles=likes), Workers.threads(thread_count()))
        shards = people.map(lambda some: Likes.of(len(content), some.dataset.profiles))
        return cls.of_shards(shards, content, listed, seed)

    @classmethod
    def of_shards(
        cls, likes: Shards[Likes], content: ItemFeatures, listed: Mask, seed: int
    ) -> "FittedSources":
        kept = affordable(_NEIGHBOURS, _FEWEST_NEIGHBOURS, len(content), _CELLS)
        totals = likes.total(ItemTotals.of)
        factors, by_ease, by_steps, segments = likes.workers.together(
            partial(Factors.fit, likes, totals, content, seed),
            partial(_ease, likes, totals, kept),
            partial(follows, likes, totals, min(kept, _FOLLOWERS)),
            partial(Segments.fit, likes, totals, seed),
        )
        return cls(listed, totals.fans > 0, by_ease, by_steps, factors, segments)

    def updated(self, content: ItemFeatures, changed: Ints) -> "FittedSources":
        new = np.setdiff1d(changed, np.flatnonzero(self.liked))
        predicted = self.factors.ridge.predict(content, new)
        return replace(self, factors=self.factors.with_predicted(new, predicted))

    @cached_property
    def arrays(self) -> FittedArrays:
        factors, segments = self.factors, self.segments
        return FittedArrays(
            typed(self.listed, "?"),
            typed(self.liked, "?"),
            Csr.of(self.ease),
            Csr.of(self.follows),
            typed(factors.vectors, "f4"),
            typed(factors.directions, "f4"),
            typed(factors.predicted, "f4"),
            typed(segments.usual, "f4"),
            typed(segments.lift, "f4"),
            typed(segments.axes, "f4"),
            factors.spread,
        )

    def without(self, items: Ints) -> "FittedSources":
        """Nearly what a fit would have given if these items had been added after it."""
        kept = np.ones(len(self.liked), bool)
        kept[items] = False
        ease, follows = (
            sparse.csr_array(table * kept * kept[:, np.newaxis])
            for table in (self.ease, self.follows)
        )
        factors, old = (
            self.factors.with_predicted(items, self.factors.predicted[items]),
            self.segments,
        )
        segments = Segments(old.usual * kept, old.lift * kept, old.axes * kept, old.prior)
        return FittedSources(
            self.listed & kept, self.liked & kept, ease, follows, factors, segments
        )


def _ease(likes: Shards[Likes], totals: ItemTotals, kept: int) -> sparse.csr_array:
    counts, shape = totals.weight, (len(totals.weight), len(totals.weight))
    if not (most := min(_EASE_ITEMS, np.count_nonzero(counts))):
        return sparse.csr_array(shape, dtype=np.float32)
    items = np.sort(np.argsort(-counts, kind="stable")[:most]).astype(np.int32)
    cells = likes.workers.run(_ease_cells, likes.total(partial(_gram, items)), kept)
    return sparse.csr_array((cells.data, (items[cells.row], items[cells.col])), shape)


def _gram(items: Ints, likes: Likes) -> Floats:
    return gram(likes.fans[items])


def _ease_cells(square: Floats, kept: int) -> sparse.coo_array:
    return largest(solve(square, penalty=1.0), kept).tocoo()


@njit(cache=True, nogil=True, fastmath=True)
def _add_kernel(
    rows: tuple[Ints, Ints, Floats],
    holders: tuple[Ints, Ints, Floats],
    typical: float,
    kernel: Floats,
) -> None:
    """From the text's cosines to the kernel. A cosine finds items of a kind, and its square near
    copies. The count of shared terms also sees how fully an item is described, and so its fame.
    """
    starts, others, values = holders
    for row in range(len(kernel)):
        sums = np.zeros((kernel.shape[1], 2), np.float32)
        for use in range(rows[0][row], rows[0][row + 1]):
            term, weight = rows[1][use], rows[2][use]
            for cell in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
                sums[np.uint32(others[cell]), 0] += weight * values[cell]
                sums[np.uint32(others[cell]), 1] += 1
        for other in range(len(sums)):
            by_text, by_terms = kernel[row, other], sums[other, 0]
            by_text *= _TEXT_WEIGHTS[0] + _TEXT_WEIGHTS[1] * by_text
            kernel[row, other] = by_text + by_terms * (1 + by_terms) + sums[other, 1] / typical
