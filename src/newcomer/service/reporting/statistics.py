"""Intervals that hold however often one looks, and Thompson sampling.

An interval is an asymptotic confidence sequence (Waudby-Smith, Arbour, Sinha, Kennedy and Ramdas,
2024): the usual one, with Robbins's normal mixture boundary in the place of 1.96.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats

ERROR_RATE = 0.05
# An uneven split stops a test, so a false alarm must be rare.
SPLIT_ERROR_RATE = 0.001
# The boundary is tightest for this many people. It is a fifth wider for a hundred times as many.
_TIGHTEST_AT = 1000
# With fewer people in an arm, or fewer who did the thing at all, a variance is a guess.
_FEWEST_PEOPLE, _FEWEST_ACTIVE = 30, 10
# Sums of the same numbers in another order can differ by this share.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class RateEstimate:
    """`value` is null with nobody to count, and the interval while there is too little to say."""

    value: float | None
    low: float | None = None
    high: float | None = None


class Moments(NamedTuple):
    """Of one number for each of `size` people, which is above 0 for the `active` ones."""

    size: int
    active: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.size

    @property
    def variance_of_mean(self) -> float:
        return max(self.squares - self.total * self.mean, 0) / (self.size - 1) / self.size


def boundary(size: int, error_rate: float = ERROR_RATE) -> float:
    """How many standard errors a mean stays within, at every size at once."""
    level = -2 * math.log(error_rate)
    information = size * (level + math.log1p(level)) / _TIGHTEST_AT
    return math.sqrt((1 + 1 / information) * (math.log1p(information) + level))


def share(total: float, size: int) -> RateEstimate:
    """The mean of numbers from 0 to 1. Wilson's interval, which has a width at 0 and 1 too."""
    if not size:
        return RateEstimate(None)
    mean, spread = total / size, boundary(size) ** 2 / size
    half = math.sqrt(spread * mean * (1 - mean) + spread**2 / 4)
    low, high = ((mean + spread / 2 + side) / (1 + spread) for side in (-half, half))
    return RateEstimate(mean, min(max(low, 0), mean), max(min(high, 1), mean))


def amount(sample: Moments) -> RateEstimate:
    """The mean of numbers from 0 up. They are skewed, so the interval is made on a log scale."""
    if sample.size < _FEWEST_PEOPLE or sample.active < _FEWEST_ACTIVE:
        return RateEstimate(sample.mean if sample.size else None)
    factor = math.exp(boundary(sample.size) * math.sqrt(sample.variance_of_mean) / sample.mean)
    return RateEstimate(sample.mean, sample.mean / factor, sample.mean * factor)


def difference(a: Moments, b: Moments, error_rate: float) -> RateEstimate:
    """The mean of b less that of a."""
    if not (a.size and b.size):
        return RateEstimate(None)
    gain = b.mean - a.mean
    if min(a.size, b.size) < _FEWEST_PEOPLE or a.active + b.active < _FEWEST_ACTIVE:
        return RateEstimate(gain)
    error = math.sqrt(a.variance_of_mean + b.variance_of_mean) + _ROUNDING * a.mean
    half = boundary(a.size + b.size, error_rate) * error
    return RateEstimate(gain, gain - half, gain + half)


def is_uneven(a: int, b: int) -> bool:
    """Could a fair coin not have split the people so? This is known as a sample ratio mismatch."""
    return a != b and abs(a - b) > boundary(a + b, SPLIT_ERROR_RATE) * math.sqrt(a + b)


def thompson_draws(lists: Floats, clicks: Floats, random: np.random.Generator) -> Floats:
    """A click rate for each item, drawn from its beta posterior. The highest gets the place.

    The prior is worth one click, at the rate of all the items together. So an item that has not
    been tried is taken to be as good as those that are shown now, give or take as much again.
    """
    usual = (clicks.sum() + 1) / (lists.sum() + 2)
    return random.beta(1 + clicks, max(1 / usual - 1, 1) + lists - clicks)
