"""The second stage: from features to the log odds of a like, and how that is learned."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.progress import progress
from newcomer.core.stored import Stored
from newcomer.models.blend.schema import (
    COMMON,
    CONTEXT,
    FEATURES,
    OF_CONTENT,
    OF_FIT,
    PRIOR,
    in_order,
)
from newcomer.numeric.adam import Adam
from newcomer.numeric.jit import inner, kernel, typed
from newcomer.numeric.vectors import add_to

_UNITS = (48, 16)
_RATE, _WARM_UP, _WEIGHT_DECAY = 0.005, 30, 0.15
# A batch's lists come in parts that fit in the processor's cache.
_BATCH = (4, 12)
# Without noise, the network tells the few items of a small catalog apart by their exact features.
_NOISE, _COMMON_NOISE, _NOISE_ROWS = 0.05, 0.25, 96
# The share of the items that lose each group of features in a step of training.
_DROPOUTS = ((0.03, [*map(FEATURES.index, OF_CONTENT)]), (0.02, [*map(FEATURES.index, OF_FIT)]))
# In a catalog of so many items, the `COMMON` features are learned at half the pace.
_FEW_ITEMS, _COMMON = 500, [*map(FEATURES.index, COMMON)]
_SAMPLE, _NEVER = 2000, -1e4
# Examples hold each feature as a 16-bit multiple of this. NumPy is slow with 16-bit floats.
PRECISION = np.float32(2**-10)


class RankingExamples(NamedTuple):
    """Lists of candidates. `features` is lists × `FEATURES` × places, over `PRECISION`. `sizes` is
    how many places a list fills, and `gains` what its items would add to NDCG in the first place.
    """

    features: Ints
    context: Floats
    gains: Floats
    sizes: Ints


@dataclass(frozen=True, eq=False)
class Network(Stored):
    """A weighted sum whose weights depend on the context, plus two hidden layers.

    Each input is cut to the range that it had in training.
    """

    feature_range: Floats
    context_range: Floats
    linear: Floats
    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats


class Weights(NamedTuple):
    """A `Ranker`'s prior and its `Network`'s fields, as kernels take them."""

    prior: Floats
    feature_range: Floats
    context_range: Floats
    linear: Floats
    first: Floats
    first_bias: Floats
    second: Floats
    second_bias: Floats
    last: Floats


@dataclass(frozen=True, eq=False)
class Ranker(Stored):
    """The sum by the `prior` weights, corrected by a `network` if there was enough to learn from.

    Beyond what the network has seen, only the prior counts, under which more is never worse.
    """

    features: tuple[str, ...]
    context: tuple[str, ...]
    prior: Floats
    network: Network | None = None

    def __post_init__(self) -> None:
        if (self.features, self.context) != (FEATURES, CONTEXT):
            raise ValueError("the ranker was trained on other features than this release has")

    @classmethod
    def untrained(cls) -> "Ranker":
        return cls(FEATURES, CONTEXT, in_order(PRIOR))

    @classmethod
    def trained(
        cls, examples: RankingExamples, item_count: int, steps: int, rng: np.random.Generator
    ) -> "Ranker":
        """By a softmax over each list."""
        ranker, sample = cls.untrained(), rng.permutation(len(examples.sizes))[:_SAMPLE]
        filled = np.arange(examples.gains.shape[1]) < examples.sizes[:, np.newaxis]
        values = examples.features[sample].swapaxes(0, 1)[:, filled[sample]] * PRECISION
        means, spreads = values.mean(axis=1), values.std(axis=1)
        scales = (spreads > 1e-3) / spreads.clip(0.5)
        scales[_COMMON] *= item_count / (item_count + _FEW_ITEMS)
        usual = examples.context.mean(axis=0) * (np.arange(len(CONTEXT)) > 0)
        learner = _Learner(ranker.prior, means, scales, rng)

        def gradients(rows: Ints) -> dict[str, Floats]:
            lists = _with_dropout(examples.features[rows], rng), examples.context[rows] - usual
            return learner.gradients(*lists, examples.gains[rows], filled[rows])

        with progress("Training the ranker", steps) as bar:
            for step in range(steps):
                pace = min(1, (step + 1) / _WARM_UP, 1.5 * (1 - step / steps))
                batch = rng.integers(len(filled), size=_BATCH)
                learner.step([*map(gradients, batch)], _RATE * pace)
                bar.update()
        # The standardisation moves into the weights.
        linear, first, first_bias, *rest = learner.weights.values()
        linear, first = linear * scales, first * scales
        linear[0] -= usual @ linear
        first_bias[0] -= usual @ first_bias + first @ means
        ranges = _range(values.T), _range(examples.context)
        return replace(ranker, network=Network(*ranges, linear, first, first_bias, *rest))

    @cached_property
    def weights(self) -> Weights:
        """Without a network, they have one that says nothing."""
        features, context = len(FEATURES), len(CONTEXT)
        shapes = (2, features), (2, context), (context, features), (1, features), (context, 1)
        silent = Network(*(np.zeros(shape) for shape in (*shapes, (1, 1), (1,), (1,))))
        arrays = vars(self.network or silent) | {"prior": self.prior}
        return Weights(**{name: typed(each, "f4") for name, each in arrays.items()})


@kernel(fastmath=True)
def logits_of(weights: Weights, features: Floats, context: Floats) -> Floats:
    """One for each column of `features`."""
    prior, feature_range, context_range, linear, first, first_bias, second, second_bias, last = (
        weights
    )
    slopes, biases = np.zeros(len(prior), np.float32), np.zeros(len(first), np.float32)
    for n, value in enumerate(context):
        value = min(max(value, context_range[0, n]), context_range[1, n])
        add_to(slopes, value, linear[n])
        add_to(biases, value, first_bias[n])
    logits, inputs = np.zeros(features.shape[1], np.float32), np.empty_like(features)
    for row in range(len(features)):
        low, high = feature_range[0, row], feature_range[1, row]
        for n in range(len(logits)):
            inputs[row, n] = min(max(features[row, n], low), high)
            logits[n] += prior[row] * features[row, n] + slopes[row] * inputs[row, n]
    top = _layer(second, second_bias, _layer(first, biases, inputs))
    for unit, weight in enumerate(last):
        add_to(logits, weight, top[unit])
    return logits


@inner(allocates=True)
def _layer(weights: Floats, biases: Floats, inputs: Floats) -> Floats:
    outputs: Floats = np.dot(weights, inputs)
    for unit, bias in enumerate(biases):
        for n in range(outputs.shape[1]):
            outputs[unit, n] = max(outputs[unit, n] + bias, np.float32(0))
    return outputs


def _range(values: Floats) -> Floats:
    return np.array([values.min(axis=0), values.max(axis=0)])


def _with_dropout(stored: Ints, rng: np.random.Generator) -> Floats:
    """Or the ranker would not learn to go by live events where nothing else is known."""
    features: Floats = stored * PRECISION
    draws = rng.random(features.shape[::2])
    for share, rows in _DROPOUTS:
        lists, places = np.nonzero(draws < share)
        features[lists[:, np.newaxis], rows, places[:, np.newaxis]] = 0
    return features


class _Learner:
    """The ranker's weights for standardised features, under AdamW. They decay towards the prior."""

    def __init__(
        self, prior: Floats, means: Floats, scales: Floats, rng: np.random.Generator
    ) -> None:
        (first, second), count = _UNITS, len(FEATURES)
        self.prior, self.rng, self.adam = prior, rng, Adam(floor=1e-4)
        self.means, self.scales = means[:, np.newaxis], scales[:, np.newaxis].astype(np.float32)
        weights = {
            "linear": np.zeros((len(CONTEXT), count)),
            "first": rng.normal(0, 0.7 * count**-0.5, (first, count)),
            "first_bias": rng.normal(0, 0.3, (len(CONTEXT), first)),
            "second": rng.normal(0, first**-0.5, (second, first)),
            "second_bias": np.zeros(second),
            "last": np.zeros(second),
        }
        self.weights = {name: each.astype(np.float32) for name, each in weights.items()}
        self.noise: Floats | None = None

    def step(self, parts: list[dict[str, Floats]], rate: float) -> None:
        gradients = {name: sum(part[name] for part in parts) for name in self.weights}
        decayed = {name: each * (1 - rate * _WEIGHT_DECAY) for name, each in self.weights.items()}
        self.weights = self.adam.step(decayed, gradients, rate)

    def gradients(
        self, features: Floats, context: Floats, gains: Floats, filled: Mask
    ) -> dict[str, Floats]:
        """Of the cross-entropy between each list's gains and the softmax of its logits."""
        linear, first, first_bias, second, second_bias, last = self.weights.values()
        logits = self.prior @ features
        inputs = features - self.means
        inputs *= self.scales
        noisy = inputs + self._noise(inputs.shape)
        hidden = first @ noisy
        hidden += (context @ first_bias)[..., np.newaxis]
        np.maximum(hidden, 0, out=hidden)
        top = np.maximum(second @ hidden + second_bias[:, np.newaxis], 0)
        logits += last @ top + ((context @ linear)[:, np.newaxis] @ inputs)[:, 0]
        logits[~filled] = _NEVER
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        errors = odds * (gains.sum(axis=1) / odds.sum(axis=1))[:, np.newaxis] - gains

        column, ones = errors[..., np.newaxis], np.ones(errors.shape[1], np.float32)
        at_top = (top > 0) * last[:, np.newaxis] * errors[:, np.newaxis]
        at_hidden = second.T @ at_top
        at_hidden *= hidden > 0
        gradients = (
            context.T @ (inputs @ column)[..., 0],
            (at_hidden @ noisy.mT).sum(axis=0),
            context.T @ (at_hidden @ ones),
            (at_top @ hidden.mT).sum(axis=0),
            (at_top @ ones).sum(axis=0),
            (top @ column).sum(axis=(0, 2)),
        )
        return dict(zip(self.weights, gradients, strict=True))

    def _noise(self, shape: tuple[int, ...]) -> Floats:
        if self.noise is None:
            spreads = np.full((len(FEATURES), 1), _NOISE, np.float32)
            spreads[_COMMON] = _COMMON_NOISE
            self.noise = spreads * self.rng.standard_normal((_NOISE_ROWS, *shape[1:]), np.float32)
        start = self.rng.integers(_NOISE_ROWS - shape[0] + 1)
        return self.noise[start : start + shape[0]]
