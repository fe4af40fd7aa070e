"""Clipping and noise for updates. No noise here comes from a seed."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.federated.engine.client import Mechanism
from newcomer.federated.engine.messages import (
    NoisySum,
    TaskRequest,
    TaskResult,
    Tensors,
    as_arrays,
    as_tensors,
    size_of,
)
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.privacy import noise
from newcomer.federated.privacy.accountant import COUNT_SHARE, noise_for_sums, noise_multiplier
from newcomer.federated.privacy.noise import HONEST_SHARE, Grid
from newcomer.federated.privacy.noise import noisy_count as noisy_count

if TYPE_CHECKING:
    from torch import Tensor

    from newcomer.federated.engine.update import ClientUpdate


@dataclass(frozen=True)
class Clipping(Mechanism):
    """No noise, but no update is longer than `clip`, so a server can tell what a sum may be."""

    clip: float

    def scales(self, update: "ClientUpdate") -> Tensors:
        return dict.fromkeys(update.parts, update.weights * _limit(update.lengths(), self.clip))


@dataclass(frozen=True)
class Laplace(Mechanism):
    """The paper's table 5: each client clips the parts named `prefix…`, and adds noise to them.

    Two clipped updates differ by 2·clip at most, so the scale is 2·clip / ε. That ε is spent anew
    on every upload, and does not cover the item table.
    """

    epsilon: float
    clip: float
    prefix: str

    def scales(self, update: "ClientUpdate") -> Tensors:
        ones, covered = update.weights.new_ones(len(update.weights)), self._covered(update.parts)
        norms = sum((update.parts[name].norms(1) for name in covered), 0 * ones)
        return dict.fromkeys(update.parts, ones) | dict.fromkeys(covered, _limit(norms, self.clip))

    def bytes(self, update: "ClientUpdate") -> int:
        """Every row of a covered table gets noise, and so every row is sent."""
        from newcomer.federated.engine.update import NUMBER_BYTES

        covered, count = self._covered(update.parts), len(update.weights)
        return sum(
            count * math.prod(part.shape) * NUMBER_BYTES if name in covered else part.bytes()
            for name, part in update.parts.items()
        )

    def released(self, result: TaskResult) -> TaskResult:
        sums, rng = dict(result.sums), np.random.default_rng()
        for name in self._covered(sums):
            # A sum of n Laplace draws is the difference of two gamma draws of shape n.
            up, down = rng.gamma(result.clients, size=(2, *sums[name].shape))
            sums[name] = (
                sums[name] + sums[name].new_tensor(up - down) * 2 * self.clip / self.epsilon
            )
        return replace(result, sums=sums, weight=result.clients)

    def _covered(self, named: Iterable[str]) -> list[str]:
        return [name for name in named if name.startswith(self.prefix)]


@dataclass(frozen=True)
class Gaussian(Mechanism):
    """Each client's whole update is clipped to the length `clip`, and each counts the same."""

    clip: float
    deviation: float

    def scales(self, update: "ClientUpdate") -> Tensors:
        return dict.fromkeys(update.parts, _limit(update.lengths(), self.clip))

    def noisy_sum(self, total: dict[str, Floats], share: float, clients: int) -> NoisySum:
        if not self.deviation:
            return NoisySum(total, 0.0)
        grid = Grid.for_noise(sum(values.size for values in total.values()), self.clip)
        deviation = self._steps(grid, share, clients)
        return NoisySum(_noised(total, grid, deviation), deviation * grid.step)

    def deviation_of(self, share: float, numbers: int, clients: int = 1) -> float:
        """Of the noise in a sum of so many `numbers`, with this `share` of the budget."""
        grid = Grid.for_noise(numbers, self.clip)
        return self._steps(grid, share, clients) * grid.step

    def _steps(self, grid: Grid, share: float, clients: int) -> int:
        multiple = math.sqrt(self._variance(clients) / share)
        return grid.deviation(multiple * self.deviation / self.clip, self.clip)

    def _variance(self, clients: int) -> float:
        """Of a sum's noise, as a multiple of the least that the budget needs."""
        return 1

    def _released(self, result: TaskResult, clients: float) -> TaskResult:
        """The true loss, weight and size of the updates would tell of the data, and are dropped."""
        sums = as_tensors(self.noisy_sum(as_arrays(result.sums), 1, result.clients).values)
        return TaskResult(
            sums, clients, 0.0, round(clients), round(clients) * size_of(sums.values())
        )


@dataclass(frozen=True)
class LocalGaussian(Gaussian):
    """Every client adds its own noise to every number, so nobody has to be trusted."""

    def sample(self, request: TaskRequest, rng: ClientRng) -> Ints:
        """Each client's turn comes at even intervals, from a start of its own."""
        start = rng.child("turns").uniform().astype(np.float64)
        before, after = (np.floor(start + (request.round + n) * request.share) for n in (0, 1))
        return np.flatnonzero(after > before)

    def released(self, result: TaskResult) -> TaskResult:
        return self._released(result, result.clients)

    def _variance(self, clients: int) -> float:
        return clients


@dataclass(frozen=True)
class CentralGaussian(Gaussian):
    """The sum gets the noise that the nodes of a real run add together. Who took part is hidden."""

    expected: float

    def sample(self, request: TaskRequest, rng: ClientRng) -> Ints:
        """The accountant counts on each client's own secret coin."""
        return np.flatnonzero(noise.uniform(len(rng.keys)) < request.share)

    def released(self, result: TaskResult) -> TaskResult:
        return self._released(result, self.expected)

    def _variance(self, clients: int) -> float:
        return float(1 / HONEST_SHARE)


@dataclass(frozen=True)
class NodeGaussian(CentralGaussian):
    """A node's own noise. There is none if the noise is shared out, and is added with the masks."""

    def _variance(self, clients: int) -> float:
        return 1


def for_sums(epsilon: float, delta: float, trust: str, population: int) -> Gaussian:
    """For a model whose tasks are all a `SumTask`."""
    if trust == "nobody":
        # The server sees who answers, so what is hidden is one user's data against any other's.
        return LocalGaussian(1.0, noise_multiplier(epsilon, delta, 1.0, 1))
    return CentralGaussian(1.0, noise_for_sums(epsilon * (1 - COUNT_SHARE), delta), population)


def _noised(total: Mapping[str, Floats], grid: Grid, deviation: int) -> dict[str, Floats]:
    noisy = {}
    for name, values in total.items():
        draws = noise.discrete_gaussian(deviation, values.size).reshape(values.shape)
        noisy[name] = ((grid.rounded(values) + draws) * grid.step).astype(np.float32)
    return noisy


def _limit(norms: "Tensor", clip: float) -> "Tensor":
    """An update that is not finite gets 0, or it would show through any noise."""
    return (clip / norms).clamp(max=1).nan_to_num(0)
