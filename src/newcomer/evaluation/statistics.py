"""How sure a figure is, and whether a difference is real. The unit of sampling is the person."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.topk import row_batches

ALPHA = 0.05
RESAMPLES = 1000
# A group or a bin with fewer is mostly luck, so it is neither counted nor drawn.
FEWEST_USERS = 10
_RESAMPLES_OF_LISTS = 200


class Estimate(NamedTuple):
    """A value and its 95% interval. Nobody gives no value, and one person no interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Mean:
    """A metric that pools people: (Σ totals / Σ counts) ** power."""

    totals: Floats
    counts: Floats
    power: float = 1

    @classmethod
    def of(cls, values: Floats) -> "Mean":
        return cls(values, np.ones(len(values)))

    @property
    def value(self) -> float:
        return float(self.weighted(np.ones(len(self.totals))))

    def each(self) -> Floats:
        return (self.totals / self.counts) ** self.power

    def take(self, people: Ints) -> "Mean":
        return Mean(self.totals[people], self.counts[people], self.power)

    def pooled(self, people: Ints) -> "Mean":
        """With one entry for each person, where `people` says whose each entry is here."""
        _, rows = np.unique(people, return_inverse=True)
        totals, counts = (np.bincount(rows, c).astype(float) for c in (self.totals, self.counts))
        return Mean(totals, counts, self.power)

    def weighted(self, weights: Floats) -> Floats:
        return (weights @ self.totals / (weights @ self.counts)) ** self.power

    def influences(self) -> Floats:
        """Each person's part in the error, by the delta method. The squares sum to the variance."""
        people, pooled = len(self.totals), self.totals.sum() / self.counts.sum()
        slope = self.power * pooled ** (self.power - 1) if pooled else 0
        parts: Floats = slope * (self.totals - pooled * self.counts) / self.counts.sum()
        return parts * math.sqrt(people / (people - 1))


@dataclass(frozen=True)
class PairedTest:
    """Two figures of the same people, with each person's influence on them, for a t-test."""

    first: float
    second: float
    on_first: Floats
    on_second: Floats
    degrees_of_freedom: int

    @property
    def p(self) -> float:
        gap, error = abs(self.first - self.second), self._error
        return float(2 * stdtr(self.degrees_of_freedom, -gap / error)) if error else float(not gap)

    def difference(self, alpha: float) -> Estimate:
        gap, margin = self.first - self.second, self._critical(alpha) * self._error
        return Estimate(gap, gap - margin, gap + margin)

    def ratio(self, alpha: float) -> Estimate:
        """With Fieller's interval. There is none if the second figure may be zero."""
        spread = self._critical(alpha) ** 2
        a = self.second**2 - spread * float(self.on_second @ self.on_second)
        b = self.first * self.second - spread * float(self.on_first @ self.on_second)
        c = self.first**2 - spread * float(self.on_first @ self.on_first)
        if a <= 0:
            return Estimate()
        root = max(b * b - a * c, 0) ** 0.5
        return Estimate(self.first / self.second, max((b - root) / a, 0), (b + root) / a)

    @property
    def _error(self) -> float:
        return float(np.linalg.norm(self.on_first - self.on_second))

    def _critical(self, alpha: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2))


def estimate_means(means: Sequence[Mean], seed: int) -> list[Estimate]:
    """Percentile bootstrap intervals of several metrics of the same people."""
    people = len(means[0].totals)
    if not people:
        return [Estimate()] * len(means)
    values = [mean.value for mean in means]
    if people == 1:
        return [Estimate(value) for value in values]
    resamples = _resamples(people, RESAMPLES, people, seed)
    again = np.hstack([[mean.weighted(weights) for mean in means] for weights in resamples])
    return [_between(value, row) for value, row in zip(values, again, strict=True)]


def estimate_variety(
    metric: Callable[[Floats], Floats], listed: sparse.csr_array, seed: int
) -> Estimate:
    """A metric of all the lists together, given as people × candidates.

    A resample repeats people, and so always looks less varied. Its spread is therefore centred
    on the value, which makes a rough interval.
    """
    people, items = listed.shape
    value = float(metric(listed.sum(axis=0)))
    if people == 1:
        return Estimate(value)
    resamples = _resamples(people, _RESAMPLES_OF_LISTS, max(people, items), seed)
    again = np.concatenate([metric(weights @ listed) for weights in resamples])
    return _between(value, np.clip(again - np.median(again) + value, 0, 1))


def paired_p(first: Floats, second: Floats) -> float:
    """The two-sided p-value of Student's paired t-test, or 1 where there is no evidence."""
    differences, people = first - second, len(first)
    if people < 2 or not differences.any():
        return 1.0
    error = differences.std(ddof=1) / np.sqrt(people)
    if error <= 1e-12 * abs(differences.mean()):
        # Everyone differs alike, so t is infinite. The sign test still says how telling that is.
        return float(0.5 ** (people - 1))
    return float(2 * stdtr(people - 1, -abs(differences.mean()) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: under `ALPHA`, the chance of even one false finding is under `ALPHA`."""
    order = np.argsort(p_values)
    stepped = np.array(p_values, np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(stepped), 1)
    return [float(p) for p in adjusted[np.argsort(order)]]


def _resamples(people: int, count: int, width: int, seed: int) -> Iterator[Floats]:
    """Blocks of resamples × people: how often each person was drawn."""
    rng = np.random.default_rng(seed)
    for rows in row_batches(count, width):
        drawn = (np.bincount(rng.integers(people, size=people), minlength=people) for _ in rows)
        yield np.array(list(drawn), np.float64)


def _between(value: float, again: Floats) -> Estimate:
    low, high = np.quantile(again, [ALPHA / 2, 1 - ALPHA / 2])
    return Estimate(value, min(float(low), value), max(float(high), value))
