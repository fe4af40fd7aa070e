"""Clipping and noise for updates. No noise here comes from a seed."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Ints
from newcomer.federated.engine.client import Mechanism
from newcomer.federated.engine.messages import TaskRequest, TaskResult, Tensors, size_of
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.update import NUMBER_BYTES, ClientUpdate


@dataclass(frozen=True)
class Clipping(Mechanism):
    """No noise, but no update is longer than `clip`, so a server can tell what a sum may be."""

    clip: float

    def scales(self, update: ClientUpdate) -> Tensors:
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

    def scales(self, update: ClientUpdate) -> Tensors:
        ones, covered = torch.ones_like(update.weights), self._covered(update.parts)
        norms = sum((update.parts[name].norms(1) for name in covered), 0 * ones)
        return dict.fromkeys(update.parts, ones) | dict.fromkeys(covered, _limit(norms, self.clip))

    def bytes(self, update: ClientUpdate) -> int:
        """Every row of a covered table gets noise, and so every row is sent."""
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
            sums[name] = sums[name] + torch.tensor(up - down).float() * 2 * self.clip / self.epsilon
        return replace(result, sums=sums, weight=result.clients)

    def _covered(self, named: Iterable[str]) -> list[str]:
        return [name for name in named if name.startswith(self.prefix)]


@dataclass(frozen=True)
class Gaussian(Mechanism):
    """Each client's whole update is clipped to the length `clip`, and each counts the same."""

    clip: float
    deviation: float

    def scales(self, update: ClientUpdate) -> Tensors:
        return dict.fromkeys(update.parts, _limit(update.lengths(), self.clip))

    def _noised(self, result: TaskResult, draws: int, clients: float) -> TaskResult:
        """The true loss, weight and size of the updates would tell of the data, and are dropped."""
        spread = self.deviation * math.sqrt(draws)
        sums = {name: total + spread * _normal(total) for name, total in result.sums.items()}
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
        return self._noised(result, result.clients, result.clients)


@dataclass(frozen=True)
class CentralGaussian(Gaussian):
    """The server sees the clipped updates, adds noise to their sum, and hides who took part."""

    expected: float

    def sample(self, request: TaskRequest, rng: ClientRng) -> Ints:
        """The accountant counts on each client's own secret coin."""
        return np.flatnonzero(_uniform(len(rng.keys)) < request.share)

    def released(self, result: TaskResult) -> TaskResult:
        return self._noised(result, 1, self.expected)

    def on_client(self) -> Mechanism:
        return LocalGaussian(self.clip, 0.0)


def noisy_count(count: int, epsilon: float) -> int:
    """By the Laplace mechanism, for a count that one user changes by 1 at most."""
    up, down = -np.log(_uniform(2)) / epsilon
    return max(count + round(float(up - down)), 1)


def _limit(norms: Tensor, clip: float) -> Tensor:
    """An update that is not finite gets 0, or it would show through any noise."""
    return (clip / norms).clamp(max=1).nan_to_num(0)


def _uniform(count: int) -> np.ndarray:
    bits = np.frombuffer(os.urandom(8 * count), np.uint64) >> np.uint64(12)
    return (bits + 0.5) / 2**52


def _normal(like: Tensor) -> Tensor:
    draws: Tensor = torch.special.ndtri(torch.as_tensor(_uniform(like.numel())))
    return draws.float().reshape(like.shape)
