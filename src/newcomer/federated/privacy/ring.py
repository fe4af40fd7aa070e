"""Sums of whole numbers that wrap around, as masks need, with a check that shows a wrong sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from newcomer.core.stored import Stored
from newcomer.federated.privacy.masks import Words, mask
from newcomer.federated.privacy.noise import Grid

# A vector opens with its checks, and with tallies such as a weight. These take all 64 bits.
_CHECKS, _TALLIES = 2, 4
_HEAD = _CHECKS + _TALLIES
_TALLY_STEP, LARGEST_TALLY = 2.0**-16, 2.0**46
# The checks need a byte more than the numbers, to show one that has wrapped around.
WIDEST = 7
_FINEST_STEP = 2.0**-30


class WrongSumError(Exception):
    """A sum that cannot be had, or cannot be right. Its text says why."""


@dataclass(frozen=True)
class Ring(Stored):
    """`numbers` whole counts of `step`, each in `width` bytes."""

    numbers: int
    step: float
    width: int

    def __post_init__(self) -> None:
        if not (1 <= self.width <= WIDEST and _FINEST_STEP <= self.step < math.inf):
            raise ValueError("There is no such ring.")

    @classmethod
    def holding(cls, largest: float, grid: Grid, nodes: int, widest: int = WIDEST) -> "Ring":
        """The narrowest with room for a sum of this size. The step grows if it must."""
        room = 2 ** (8 * widest - 1) - nodes - 1
        step = max(grid.step, 2.0 ** math.ceil(math.log2(max(largest, 1) / room)))
        bits = (math.ceil(largest / step) + nodes).bit_length() + 1
        return cls(grid.numbers, step, math.ceil(bits / 8))

    @property
    def grid(self) -> Grid:
        return Grid(self.numbers, self.step)

    @property
    def words(self) -> int:
        return _HEAD + self.numbers

    @property
    def bytes(self) -> int:
        return 8 * _HEAD + self.width * self.numbers

    def vector(self, tallies: Sequence[float], counts: NDArray[np.int64]) -> Words:
        whole = Grid(_TALLIES, _TALLY_STEP).rounded(np.array(tallies, np.float64))
        body = np.concatenate([whole, counts]).view(np.uint64)
        return np.concatenate([_checks(body), body])

    def opened(self, total: Words) -> tuple[list[float], NDArray[np.float64]]:
        """The tallies and the numbers of a sum of vectors."""
        tallies, counts = total[_CHECKS:_HEAD].view(np.int64), self.counts(total)
        body = np.concatenate([tallies, counts]).view(np.uint64)
        if not np.array_equal(_checks(body), total[:_CHECKS]):
            raise WrongSumError("its sum overflowed, or a node sent wrong numbers")
        return [float(each) * _TALLY_STEP for each in tallies], counts.astype(
            np.float64
        ) * self.step

    def counts(self, vector: Words) -> NDArray[np.int64]:
        spare = 64 - 8 * self.width
        return (vector[_HEAD:] << np.uint64(spare)).view(np.int64) >> spare

    def packed(self, vector: Words) -> NDArray[np.uint8]:
        octets = vector.astype("<u8").view(np.uint8).reshape(-1, 8)
        return np.concatenate([octets[:_HEAD].ravel(), octets[_HEAD:, : self.width].ravel()])

    def unpacked(self, packed: NDArray[np.uint8]) -> Words:
        octets = np.zeros((self.words, 8), np.uint8)
        octets[:_HEAD] = packed[: 8 * _HEAD].reshape(-1, 8)
        octets[_HEAD:, : self.width] = packed[8 * _HEAD :].reshape(-1, self.width)
        return octets.view("<u8").ravel()


def _checks(body: Words) -> Words:
    """They are linear, so the sum of the nodes' checks tells nothing that the sum does not."""
    weights = mask(bytes(32), _CHECKS * len(body)).reshape(_CHECKS, -1) | np.uint64(1)
    return weights @ body
