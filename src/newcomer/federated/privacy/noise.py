"""Noise in whole numbers, from the operating system's generator."""

import math
import os
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

# Each node adds so much that this share of a round's nodes gives all the noise that is needed.
HONEST_SHARE = Fraction(5, 6)
# Rounding takes at most one part in this many of a clip.
_FINENESS, _FEWEST_STEPS = 128, 2**12
# A discrete Gaussian is a continuous one of 4² less variance, rounded at random (Peikert 2010,
# theorem 3.1), and sums of them are discrete Gaussians (Kairouz et al. 2021, theorem 11). With this
# much to spare, both hold within a factor of 1 + 10⁻⁶⁰, so the continuous accountant applies.
_SPARE = 4


@dataclass(frozen=True)
class Grid:
    """`numbers` numbers, each rounded to a whole count of `step`."""

    numbers: int
    step: float

    @classmethod
    def for_noise(cls, numbers: int, clip: float) -> "Grid":
        steps = max(_FINENESS * math.sqrt(numbers), _FEWEST_STEPS)
        return cls(numbers, clip / 2 ** math.ceil(math.log2(steps)))

    def rounded(self, values: NDArray[np.floating]) -> NDArray[np.int64]:
        return np.rint(np.asarray(values, np.float64) / self.step).astype(np.int64)

    def deviation(self, noise: float, clip: float, nodes: float = 1) -> int:
        """In steps: what each of `nodes` adds, for `noise` clips in their sum.

        One user moves a rounded sum by a clip, and by less than a step more in each number.
        """
        whole = noise * (clip / self.step + math.sqrt(self.numbers))
        return math.ceil(math.hypot(whole / math.sqrt(nodes), _SPARE)) if noise else 0


def secure_words(count: int) -> NDArray[np.uint64]:
    return np.frombuffer(os.urandom(8 * count), np.uint64)


def uniform(count: int) -> NDArray[np.float64]:
    """Between 0 and 1, and never either."""
    return ((secure_words(count) >> np.uint64(12)) + 0.5) / 2**52


def noisy_count(count: int, epsilon: float) -> int:
    """By the Laplace mechanism, for a count that one user changes by 1 at most."""
    up, down = -np.log(uniform(2)) / epsilon
    return max(count + round(float(up - down)), 1)


_WEIGHTS = np.exp(-np.square(np.arange(12.0)) / 2)
# Of 2⁶⁴ words, how many stand for more than 10, 9, … 0 whole deviations.
_TAILS = (np.cumsum(_WEIGHTS[::-1])[:-1] / _WEIGHTS.sum() * 2.0**64).astype(np.uint64)
_AT_ONCE = 1 << 16


def discrete_gaussian(deviation: int, count: int) -> NDArray[np.int64]:
    """Each whole number n has a chance in proportion to exp(−n² / 2·deviation²).

    As in Karney (2016), a draw is some whole deviations and a uniform rest, kept or rejected. No
    float is rounded to a result, so there are no gaps among the results to tell a secret by.
    """
    noise, filled = np.zeros(count, np.int64), 0
    while deviation and filled < count:
        tries = min(2 * (count - filled) + 8, _AT_ONCE)
        first, second, third = secure_words(3 * tries).reshape(3, tries)
        whole = len(_TAILS) - np.searchsorted(_TAILS, first, side="right")
        rest = (second % np.uint64(deviation)).astype(np.int64)
        is_uniform = second >= np.uint64(2**64 % deviation)
        size, part, is_negative = whole * deviation + rest, rest / deviation, third % 2 == 1
        is_kept = is_uniform & (third / 2.0**64 < np.exp(-part * (whole + part / 2)))
        drawn = np.where(is_negative, -size, size)[is_kept & ~(is_negative & (size == 0))]
        noise[filled : filled + len(drawn)] = drawn[: count - filled]
        filled += len(drawn)
    return noise
