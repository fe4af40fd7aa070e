"""The server's side: each sum is denoised, and says what to ask for in the next."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.server import Server
from newcomer.federated.models.base import PublicInfo
from newcomer.federated.models.inputs import RatingFeedback
from newcomer.federated.models.private.scorer import PrivateScorer, strongest
from newcomer.federated.models.private.signals import LENGTHS, Signals
from newcomer.federated.models.private.sums import MOST_DIRECTIONS, Plan
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.fitted import KernelRidge
from newcomer.numeric.topk import row_batches

# A count of so many deviations is no accident of the noise.
_CLEAR = 4
# A sum without noise is still uncertain by about so much. One that is missing says nothing.
_SAMPLING_ERROR, _UNKNOWN = 0.1, 1e6
# The fewest and the most items in the Gram matrix, and directions of taste.
_HEAD, _DIRECTIONS = (100, 1000), (4, 32)
# An item enters the head at so many deviations. A direction needs so many users for each `floor`.
_HEAD_FROM, _USERS_A_DIRECTION = 6, 300
# The size of the content's part in the Gram matrix, as a multiple of its noise.
_CONTENT_PRIOR = 4.0
_PARTNERS, _TEXT_IN_LIKENESS = 20, 0.3
_BIAS_VARIANCE = 0.2
_TARGETS, _EXAMPLES, _SIMULATED_PEOPLE = 1000, 3000, 120
# For ratings, a user counts fully in the mix with so many times the typical number of them.
_FULL_HISTORY = 3
# By whether it is a rating: what brings an answer to about the size of the signals.
_ANSWER_SIZES = {False: 10, True: 4}
# The penalties of the mix, as multiples of its noise.
_TO_PRIOR, _TO_NEIGHBOURS = 1.0, 0.8


class Estimate(NamedTuple):
    """Items × noisy numbers, and each item's noise. The true numbers lie about `sizes` from the
    `centre`, but for a factor in each column.
    """

    values: Floats
    noise: Floats
    sizes: Floats | float = 1.0
    centre: Floats | float = 0.0

    def shrunk(self, shift: Floats | float = 0.0) -> Floats:
        """The posterior mean, by empirical Bayes: the prior has the variance beyond noise."""
        prior = self.centre + shift
        errors, noise = (self.values - prior) / self.sizes, (self.noise / self.sizes) ** 2
        variance = np.zeros(errors.shape[1])
        for _ in range(8):
            weights = (variance + noise) ** -2
            variance = np.maximum((weights * (errors**2 - noise)).sum(0) / weights.sum(0), 0)
        posterior: Floats = prior + (self.values - prior) * variance / (variance + noise)
        return posterior


class Counts(NamedTuple):
    """What the first sum says. `floor` is the popularity that its noise could hide.

    `usual` has the share of users with each common attribute value, and zero for the others.
    """

    whole: Estimate
    late: Estimate
    popularity: Floats
    floor: float
    usual: Floats
    mean_rating: float

    @property
    def weights(self) -> Floats:
        """Rare items count for more than they would, so that the tail shows."""
        return self.popularity**-0.25

    def most_liked(self, count: int) -> Ints:
        return np.sort(np.argsort(-self.whole.values[:, 0], kind="stable")[:count])

    def per_fan(self, totals: Floats, noise: float, weights: Floats | float = 1.0) -> Estimate:
        fans = (weights * self.popularity)[:, np.newaxis]
        return Estimate(totals / fans, noise / fans)


class Training:
    """All that it does follows from the catalogue, the seed and the noisy sums."""

    def __init__(self, public: PublicInfo, plan: Plan, server: Server, seed: int) -> None:
        self._public, self._plan, self._server = public, plan, server
        self._is_rated = isinstance(public.feedback, RatingFeedback)
        self._content, self._rng = ItemFeatures.fit(public.catalog), np.random.default_rng(seed)
        self._users = max(server.population, 1)

    def run(self) -> PrivateScorer:
        counts = self._counts()
        second = self._mean_ratings(counts) if self._is_rated else counts.late
        expected = second.shrunk()[:, 0]
        given = {"expected": expected, "weights": counts.weights}
        factors = self._sum("factors", **given, directions=self._directions(counts, given))
        axes, segments = self._segments(counts, expected)
        estimates = [counts.whole, second, segments, counts.per_fan(*factors, counts.weights)]
        ridge, items = self._with_content(estimates)
        scorer = PrivateScorer(
            feedback=self._public.feedback,
            traffic=self._server.traffic,
            hashing=self._public.hashing,
            content=self._content,
            ridge=ridge,
            items=items,
            floor=counts.floor,
            usual=counts.usual,
            axes=axes,
            pairs=self._pairs(counts),
            weights=np.zeros(0),
        )
        weights = self._mix(scorer, counts, expected)
        return replace(scorer, weights=weights, traffic=self._server.traffic)

    def _sum(self, name: str, **given: NDArray[Any]) -> tuple[Floats, float]:
        """The total and its noise."""
        if not (task := getattr(self._plan, name)).share:
            return np.zeros(task.shapes(given)[name]), _UNKNOWN
        noisy = self._server.sum(name, given)
        error = min(float(np.hypot(noisy.deviation, _SAMPLING_ERROR)), _UNKNOWN)
        return noisy.values[name].astype("f8"), error

    def _counts(self) -> Counts:
        noisy, parts = self._server.sum("counts"), self._plan.counts.parts
        counts = {name: noisy.values[name].astype("f8") / parts[name] for name in parts}
        noise = {name: np.hypot(noisy.deviation / parts[name], _SAMPLING_ERROR) for name in parts}
        sizes = (counts["items"].clip(0) + noise["items"])[:, np.newaxis]
        whole, late = (
            Estimate(counts[name][:, np.newaxis], np.full_like(sizes, noise[name]), sizes)
            for name in ("items", "items" if self._is_rated else "late")
        )
        floor, mean = float(noise["items"]) / 2, 0.0
        if self._is_rated:
            # With few users, it is drawn to the middle of the scale.
            trust = 1 / (1 + (_CLEAR * noise["rating"] / self._users) ** 2)
            mean = float(np.clip(trust * 2 * counts["rating"][0] / self._users, -2, 2))
        usual = self._usual(counts["inputs"], noise["inputs"])
        return Counts(whole, late, whole.shrunk()[:, 0].clip(0) + floor, floor, usual, mean)

    def _usual(self, inputs: Floats, noise: float) -> Floats:
        common = np.argsort(-inputs, kind="stable")[:MOST_DIRECTIONS]
        common = common[inputs[common] > _CLEAR * noise]
        usual = np.zeros(len(inputs), np.float32)
        usual[common] = inputs[common] * len(self._public.hashing.columns) ** 0.5 / self._users
        return usual.clip(max=1)

    def _mean_ratings(self, counts: Counts) -> Estimate:
        """Around a line in the logarithm of popularity, as rare items tend to be rated lower."""
        mean, weights = np.full(len(counts.popularity), counts.mean_rating), counts.weights**2
        weights /= np.sqrt(np.average(weights**2, weights=counts.popularity))
        total, noise = self._sum("biases", expected=mean, weights=weights)
        biases = counts.per_fan(total[:, np.newaxis], noise, weights)
        line = np.column_stack([np.ones(len(mean)), np.log(counts.popularity)])
        line[:, 1] -= np.average(line[:, 1], weights=counts.popularity)
        weighted = line / (biases.noise**2 + _BIAS_VARIANCE)
        gram = weighted.T @ line + np.eye(2) / _BIAS_VARIANCE
        centre = counts.mean_rating + line @ np.linalg.solve(gram, weighted.T @ biases.values)
        return Estimate(counts.mean_rating + biases.values, biases.noise, centre=centre)

    def _directions(self, counts: Counts, given: dict[str, Floats]) -> Floats:
        """The main axes of the most liked items' Gram matrix. Content fills in for noise."""
        from scipy.linalg import eigh

        clear = np.count_nonzero(counts.popularity > _HEAD_FROM * 2 * counts.floor)
        head = counts.most_liked(int(np.clip(clear, *_HEAD)))
        total, noise = self._sum("gram", **given, head=head)
        terms, text = self._content.terms(head), self._content.text[head]
        alike = (terms @ terms.T).toarray() + _TEXT_IN_LIKENESS * (text @ text.T).astype("f8")
        np.fill_diagonal(alike, 0)
        alike -= alike.mean(axis=0)
        alike -= alike.mean(axis=1, keepdims=True)
        # Noise alone has eigenvalues of up to twice this.
        edge = noise * np.sqrt(len(head))
        square = alike * _CONTENT_PRIOR * edge / max(float(np.linalg.norm(alike)), 1e-9)
        square[np.tril_indices(len(head), -1)] += total
        width = np.clip(self._users / counts.floor / _USERS_A_DIRECTION, *_DIRECTIONS)
        directions = np.zeros((len(counts.popularity), min(int(width), len(head))))
        last = len(head) - directions.shape[1], len(head) - 1
        directions[head] = eigh(square, subset_by_index=last)[1] * counts.weights[head, np.newaxis]
        centred: Floats = directions - np.average(directions, axis=0, weights=counts.popularity)
        return centred

    def _segments(self, counts: Counts, expected: Floats) -> tuple[Floats, Estimate]:
        """The few axes along which attributes matter, and each item's place on them."""
        head, weights = counts.most_liked(_TARGETS), np.zeros(len(expected))
        weights[head] = 1
        found, noise = self._sum("segments", expected=expected, weights=weights, usual=counts.usual)
        totals = np.zeros((len(expected), found.shape[1]))
        totals[head] = found
        # The most liked items tell the axes best. Noise alone would stay below this edge.
        best = totals[counts.most_liked(_TARGETS // 4)]
        _, sizes, turned = np.linalg.svd(best, full_matrices=False)
        kept = turned[sizes > noise * np.sqrt(best.shape).sum()].T
        axes = np.zeros((len(counts.usual), kept.shape[1]), np.float32)
        axes[counts.usual != 0] = kept
        return axes, counts.per_fan(totals @ kept, noise, weights.clip(1 / _UNKNOWN))

    def _pairs(self, counts: Counts) -> sparse.csr_array:
        """For each item's likeliest partners by content, the share of its fans who like them."""
        if not self._plan.pairs.share:
            return sparse.csr_array((len(self._content), len(self._content)), dtype=np.float32)
        asked = self._likely_pairs(counts.popularity)
        total, noise = self._sum("pairs", starts=asked.indptr, partners=asked.indices)
        asked.data = total.clip(0) ** 3 / (total**2 + 2 * noise**2)
        shares = (asked + asked.T) / (counts.popularity + 2 * counts.floor)[:, np.newaxis]
        return sparse.csr_array(shares, dtype=np.float32)

    def _likely_pairs(self, popularity: Floats) -> sparse.csr_array:
        """Each pair once."""
        content, text = self._content, self._content.text
        alike = sparse.csr_array(content.attributes.nearest + content.graph.nearest)
        rows, columns, likeness = rows_of(alike.indptr), alike.indices, np.sqrt(alike.data)
        for cells in row_batches(len(rows), text.shape[1]):
            cosines = np.vecdot(text[rows[cells]], text[columns[cells]])
            likeness[cells] += _TEXT_IN_LIKENESS * cosines
        kept = strongest(alike, likeness * popularity[columns] ** 0.25, _PARTNERS)
        ends = np.sort([rows[kept], columns[kept]], axis=0).astype(np.int32)
        return sparse.csr_array((np.ones(kept.sum()), tuple(ends)), alike.shape)

    def _with_content(self, estimates: list[Estimate]) -> tuple[KernelRidge, Floats]:
        """Each item's numbers are shrunk towards what items with like content say of them."""
        centres = np.column_stack([each.centre + 0 * each.values for each in estimates])
        first = (np.column_stack([each.shrunk() for each in estimates]) - centres).astype("f4")
        items = np.arange(len(first))
        examples = np.sort(self._rng.permutation(items)[:_EXAMPLES])
        others, priors = np.setdiff1d(items, examples), np.empty_like(first)
        ridge, priors[examples] = KernelRidge.fit(self._content, examples, first[examples])
        priors[others] = ridge.predict(self._content, others)
        ends = np.cumsum([each.values.shape[1] for each in estimates])
        parts = zip(estimates, np.split(priors, ends[:-1], axis=1), strict=True)
        rows = np.column_stack([each.shrunk(prior) for each, prior in parts])
        return replace(ridge, mean=ridge.mean + centres.mean(axis=0, dtype="f4")), rows.astype("f4")

    def _mix(self, scorer: PrivateScorer, counts: Counts, expected: Floats) -> Floats:
        """A ridge for each length of history, towards weights that need no user."""
        targets = counts.most_liked(_TARGETS * (2 if self._is_rated else 1))
        signals = scorer.signals(np.arange(len(expected)), targets)
        sizes, basis = self._whitening(signals, targets, self._simulated_people(counts, expected))
        count, answers = len(sizes), _ANSWER_SIZES[self._is_rated]
        whitening = np.zeros((count + 1, count + 1))
        whitening[:count, :count], whitening[count, count] = sizes[:, np.newaxis] * basis, answers
        # Each list counts the same, and so does each rating. Popularity adds up roots of lengths.
        typical = min((counts.whole.values.sum() / self._users) ** 2, len(expected))
        full = np.array([_FULL_HISTORY * typical if self._is_rated else 1.0])
        given = {"targets": targets, "whitening": whitening, "full": full}
        total, noise = self._sum("mix", **signals.as_arrays(), **given)
        normal = np.zeros((len(LENGTHS), count + 1, count + 1))
        rows, columns = (each[:-1] for each in np.tril_indices(count + 1))
        normal[:, rows, columns] = total
        grams, rights = normal[:, :count, :count], normal[:, count, :count] / answers
        return sizes * _solve_mix(grams, rights, basis, self._prior(sizes), noise * np.sqrt(count))

    def _prior(self, sizes: Floats) -> Floats:
        """Weights for signals of size one. For lists, popularity and content. For ratings, the
        item's mean, the person's offset and content. They are in the order of `Signals.scores`.
        """
        prior = np.zeros(len(sizes))
        if self._is_rated:
            prior[[1, 3]], prior[5:] = 1 / sizes[[1, 3]].clip(1e-3), 0.1
        else:
            prior[[0, 4, 5, 6]] = 0.1
        return prior

    def _whitening(
        self, signals: Signals, targets: Ints, people: Profiles
    ) -> tuple[Floats, Floats]:
        """One over each signal's size, and a basis in which they are then about independent.

        Noise hurts least in that basis. Simulated people tell it, at no cost to the budget.
        """
        moments = self._plan.mix.moments(signals, targets, people).mean(axis=(0, 1))[:-1, :-1]
        # They have no attributes. Real people lean a little along each axis.
        segments = np.square(signals.segments).sum() / 8
        moments[2, 2] = segments / len(targets) if self._is_rated else segments
        spread = np.sqrt(moments.diagonal())
        sizes = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 1e-3)
        spectrum, axes = np.linalg.eigh(moments * sizes * sizes[:, np.newaxis])
        return sizes, axes / np.sqrt(spectrum.clip(0) + 0.05)

    def _simulated_people(self, counts: Counts, expected: Floats) -> Profiles:
        """They pick items by popularity, and rate them at random."""
        lengths = np.geomspace(2, 2 * LENGTHS[-1], _SIMULATED_PEOPLE).astype(np.int64)
        people, chances = np.repeat(np.arange(len(lengths)), lengths), counts.popularity
        items = self._rng.choice(len(chances), len(people), p=chances / chances.sum())
        ratings = self._public.feedback.shown(expected[items] + self._rng.normal(size=len(items)))
        return Profiles.from_events(Table(len(lengths)), people, items, ratings=ratings).distinct()


def _solve_mix(grams: Floats, rights: Floats, basis: Floats, prior: Floats, noise: float) -> Floats:
    """Weights for a row of noisy normal equations in a `basis`, near the `prior` and each other.

    No personal signal may count against an item. Otherwise one could offset another that a new
    item lacks. Only the lower triangle of a Gram matrix is read.
    """
    from scipy.linalg import block_diag, cholesky
    from scipy.optimize import lsq_linear

    spectrum, axes = np.linalg.eigh(grams)
    positive = axes * spectrum.clip(0)[:, np.newaxis] @ axes.mT
    each, inverse = np.eye(len(grams)), np.linalg.inv(basis)
    steps = np.diff(each, axis=0)
    penalty = noise * (_TO_PRIOR * each + _TO_NEIGHBOURS * steps.T @ steps)
    root = cholesky(block_diag(*positive) + np.kron(penalty, np.eye(len(prior))))
    right = np.linalg.solve(root.T, (rights + noise * _TO_PRIOR * inverse @ prior).ravel())
    least = np.tile(np.where(np.arange(len(prior)) < 2, -np.inf, 0), len(grams))
    weights: Floats = lsq_linear(root @ np.kron(each, inverse), right, (least, np.inf), "bvls").x
    return weights.reshape(rights.shape)
