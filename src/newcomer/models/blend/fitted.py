"""The sources that change only at a fit: EASE, what follows what, ALS, and segment popularity."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.models.als import Als, AttributePrior
from newcomer.models.blend.content import Content, affordable, with_rows
from newcomer.models.content import unit
from newcomer.models.ease import ease_weights, largest
from newcomer.models.live.votes import greatest
from newcomer.numeric.ridge import whitened
from newcomer.numeric.threads import factorising
from newcomer.numeric.topk import row_batches
from newcomer.training.metrics import ideal_dcg

_EASE_ITEMS = 6000
_NEIGHBOURS, _FEWEST_NEIGHBOURS, _CELLS = 200, 30, 2e7
# An item up to so many steps after another follows it, by this much less for each step.
_STEPS, _FADING, _BACKWARD, _SHRINKAGE = 10, 0.8, 0.3, 10
_SHARES = _FADING ** np.abs(np.r_[-_STEPS : _STEPS + 1]) * np.repeat(
    [_BACKWARD, 1], [_STEPS + 1, _STEPS]
)
_FACTORS, _ITEMS_A_FACTOR, _FACTOR_CELLS, _ITERATIONS = (32, 128), 50, 4e7, 6
# Every item is compared with each of the ridge's examples.
_EXAMPLES, _FEWEST_EXAMPLES, _COMPARISONS = 6000, 1000, 1e9
_PENALTY, _TEXT_WEIGHT = 0.3, 0.1
_SEGMENT_AXES = 32
LIST_LENGTH = 20


@dataclass(frozen=True, eq=False)
class KernelRidge(Stored):
    """Kernel ridge regression from an item's content to numbers, learned on example items."""

    terms: sparse.csr_array
    text: Floats
    duals: Floats
    mean: Floats

    @classmethod
    def fit(cls, content: Content, items: Ints, targets: Floats) -> tuple["KernelRidge", Floats]:
        """Also gives each example's targets as the others predict them."""
        from scipy.linalg import lapack

        mean = targets.sum(axis=0) / max(len(items), 1)
        ridge = cls(content.terms(items), content.text[items], targets, mean)
        if not len(items):
            return ridge, targets
        kernel = ridge._kernel(content, items)
        kernel[np.diag_indices_from(kernel)] += _PENALTY
        # With the kernel as UᵀU, its inverse is RRᵀ for R = U⁻¹.
        with factorising(len(items)):
            upper, _ = lapack.spotrf(kernel.T, overwrite_a=True)
            root, _ = lapack.strtri(upper, overwrite_c=True)
        duals = root @ (root.T @ (targets - mean))
        left_out = targets - duals / np.einsum("ij,ij->i", root, root)[:, np.newaxis]
        return replace(ridge, duals=duals), left_out

    def predict(self, content: Content, items: Ints) -> Floats:
        targets = np.empty((len(items), len(self.mean)), np.float32)
        for rows in row_batches(len(items), len(self.duals)):
            targets[rows] = self.mean + self._kernel(content, items[rows]) @ self.duals
        return targets

    def _kernel(self, content: Content, items: Ints) -> Floats:
        kernel: Floats = _TEXT_WEIGHT * content.text[items] @ self.text.T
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
    def fit(cls, likes: sparse.csr_array, content: Content, seed: int) -> "Factors":
        counts, rng = likes.sum(axis=0), np.random.default_rng(seed)
        liked, items = np.flatnonzero(counts), np.arange(len(counts))
        width = int(np.clip(len(liked) // _ITEMS_A_FACTOR // 16 * 16, *_FACTORS))
        width = affordable(width, _FACTORS[0], len(items), _FACTOR_CELLS)
        vectors = np.zeros((len(items), width), np.float32)
        if len(liked):
            vectors[liked] = _als(sparse.csr_matrix(likes[:, liked]), width, seed)
        fame = np.log1p(counts), counts / max(np.sqrt(np.mean(counts**2)), 1e-9)
        rows = np.column_stack([vectors, unit(vectors), *fame]).astype(np.float32)
        most = affordable(_EXAMPLES, _FEWEST_EXAMPLES, len(items), _COMPARISONS)
        examples = np.sort(rng.permutation(liked)[:most])
        ridge, rows[examples] = KernelRidge.fit(content, examples, rows[examples])
        others = np.setdiff1d(items, examples)
        rows[others] = ridge.predict(content, others)
        vectors[counts == 0] = rows[counts == 0, :width]
        return cls(vectors, rows, ridge, float(np.sqrt(np.mean(vectors**2))) or 1.0)

    def with_predicted(self, items: Ints, rows: Floats) -> "Factors":
        vectors = with_rows(self.vectors, items, rows[:, : self.vectors.shape[1]])
        return replace(self, vectors=vectors, predicted=with_rows(self.predicted, items, rows))

    @cached_property
    def turned(self) -> Floats:
        """BLAS is much faster with width × items."""
        return self.vectors.T.copy()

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
    def fit(cls, likes: sparse.csr_array, people: Table, seed: int) -> "Segments":
        worth = likes * (1 / ideal_dcg(np.diff(likes.indptr).clip(1), LIST_LENGTH))[:, np.newaxis]
        counts, totals = likes.sum(axis=0), worth.sum(axis=0)
        lift = np.log((totals * counts.sum() / max(totals.sum(), 1e-9) + 3) / (counts + 3))
        scale = 1 / max(np.sqrt(np.mean(totals**2)), 1e-9)
        axes = np.zeros((0, len(counts)))
        if likes.nnz and people.columns:
            from sklearn.utils.extmath import randomized_svd

            axes = randomized_svd(worth, _SEGMENT_AXES, n_iter=3, random_state=seed)[2]
        prior = AttributePrior.learn(people, (worth @ axes.T * scale * people.size).astype("f4"))
        return cls((totals * scale).astype("f4"), lift.astype("f4"), axes.astype("f4"), prior)

    def leanings(self, people: Table) -> Floats:
        """People × axes."""
        if not (people.columns and len(self.axes)):
            return np.zeros((people.size, len(self.axes)), np.float32)
        leanings: Floats = self.prior.predict(people) - self.prior.mean
        return leanings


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
    def fit(cls, likes: Profiles, content: Content, listed: Mask, seed: int) -> "FittedSources":
        """`likes` has each person's items once, with their strengths as weights."""
        matrix = likes.matrix(len(content), likes.weights)
        kept = affordable(_NEIGHBOURS, _FEWEST_NEIGHBOURS, len(content), _CELLS)
        factors = Factors.fit(matrix, content, seed)
        segments = Segments.fit(matrix, likes.attributes, seed)
        tables = _ease(matrix, kept), _follows(likes, len(content), kept)
        return cls(listed, matrix.sum(axis=0) > 0, *tables, factors, segments)

    def updated(self, content: Content, changed: Ints) -> "FittedSources":
        new = np.setdiff1d(changed, np.flatnonzero(self.liked))
        predicted = self.factors.ridge.predict(content, new)
        return replace(self, factors=self.factors.with_predicted(new, predicted))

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


def _als(likes: sparse.csr_matrix, width: int, seed: int) -> Floats:
    settings = Als(seed=seed, factors=width, iterations=_ITERATIONS)
    alpha, penalty = settings.strengths(likes)
    vectors = settings.item_factors(likes, alpha, penalty)
    return whitened(vectors, vectors.T @ vectors + penalty * np.eye(width))


def _ease(likes: sparse.csr_array, kept: int) -> sparse.csr_array:
    counts, shape = likes.sum(axis=0), (likes.shape[1], likes.shape[1])
    if not likes.nnz:
        return sparse.csr_array(shape, dtype=np.float32)
    most = min(_EASE_ITEMS, np.count_nonzero(counts))
    items = np.sort(np.argsort(-counts, kind="stable")[:most]).astype(np.int32)
    cells = largest(ease_weights(sparse.csr_matrix(likes[:, items]), penalty=1.0), kept).tocoo()
    return sparse.csr_array((cells.data, (items[cells.row], items[cells.col])), shape)


def _follows(likes: Profiles, count: int, kept: int) -> sparse.csr_array:
    counts = np.bincount(likes.items, minlength=count)
    events, scales = np.argsort(likes.items, kind="stable"), (counts + _SHRINKAGE) ** -0.5
    found, weights = np.zeros((count, kept), np.int32), np.zeros((count, kept), np.float32)
    runs = likes.starts, likes.people, likes.items, likes.weights
    _add_up_steps(*runs, events, np.append(0, counts.cumsum()), scales, found, weights)
    starts = np.append(0, np.count_nonzero(weights, axis=1).cumsum()).astype(np.int32)
    return sparse.csr_array((weights[weights > 0], found[weights > 0], starts), (count, count))


@njit(cache=True, nogil=True)
def _add_up_steps(
    starts: Ints,
    people: Ints,
    items: Ints,
    amounts: Floats,
    events: Ints,
    bounds: Ints,
    scales: Floats,
    found: Ints,
    weights: Floats,
) -> None:
    """Item i had the `events[bounds[i]:bounds[i + 1]]`."""
    totals, touched = np.zeros(len(found), np.float32), np.empty(len(found) + 1, np.int32)
    for item in range(len(found)):
        count = 0
        for event in events[bounds[item] : bounds[item + 1]]:
            first, end = starts[people[event]], starts[people[event] + 1]
            for other in range(max(first, event - _STEPS), min(end, event + _STEPS + 1)):
                touched[count] = items[other]
                count += totals[items[other]] == 0
                totals[items[other]] += _SHARES[other - event + _STEPS] * amounts[other]
        totals[item] = 0
        sums = np.empty(count, np.float32)
        for n, other in enumerate(touched[:count]):
            sums[n], totals[other] = totals[other] * scales[item] * np.sqrt(scales[other]), 0
        for place, n in enumerate(greatest(sums, found.shape[1])):
            found[item, place], weights[item, place] = touched[n], sums[n]


@njit(cache=True, nogil=True, fastmath=True)
def _add_kernel(
    rows: tuple[Ints, Ints, Floats],
    holders: tuple[Ints, Ints, Floats],
    typical: float,
    kernel: Floats,
) -> None:
    """The cosine of TF-IDF finds items of a kind, and its square near copies. The plain count of
    shared terms also sees how fully an item is described, which tells how well known it is.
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
            kernel[row, other] += sums[other, 0] * (1 + sums[other, 0]) + sums[other, 1] / typical
