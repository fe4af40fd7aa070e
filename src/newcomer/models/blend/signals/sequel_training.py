"""Training `Sequel`: histories are cut at random, and a sampled softmax guesses what followed."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from newcomer.core.arrays import Floats, Ints, starts_of
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.models.blend.evidence import MEMORIES
from newcomer.models.blend.signals.sequel import (
    HEADS,
    Sequel,
    SequelNetwork,
    length_inputs,
    memories,
)
from newcomer.models.blend.signals.signal import Material
from newcomer.models.blend.signals.taste import Taste
from newcomer.models.content import unit

_WIDTH, _UNITS = 64, 256
_BATCH, _TARGETS, _DECOYS, _SOON = 256, 4, 1024, 10
_LIKES_A_STEP, _STEPS = 300, (100, 800)
_RATE, _WARM_UP, _WEIGHT_DECAY = 0.01, 20, 0.1
# An item's own vector overfits soon, so most of it has to come from its taste vector.
_OWN_DECAY = 3.0
_DROPOUT, _FORGOTTEN_LIKES = 0.3, 0.2
_NEVER = -1e4


class _Lesson(NamedTuple):
    """`targets` is heads × people × items that came after what was `shown`."""

    shown: Profiles
    targets: Ints


class _Table:
    """Item vectors in training: a linear map of their taste vectors, plus their own."""

    def __init__(self, tastes: Tensor, rng: np.random.Generator) -> None:
        self.tastes = tastes
        self.own = _weights(rng, 0.01, len(tastes), _WIDTH)
        self.map = _weights(rng, 0.02, tastes.shape[1], _WIDTH)

    def __getitem__(self, items: Ints) -> Tensor:
        rows = torch.from_numpy(items)
        return self.own.index_select(0, rows) + self.tastes[rows] @ self.map


class _Learner:
    def __init__(self, material: Material) -> None:
        self.rng = rng = np.random.default_rng([material.seed, 2])
        self.counts = material.dataset.like_counts()
        self.usual = np.log(self.counts.clip(1), dtype=np.float32)
        tastes = torch.from_numpy(_tastes(material))
        self.heard, self.spoken = _Table(tastes, rng), _Table(tastes, rng)
        inputs = len(MEMORIES) * _WIDTH + length_inputs(Profiles.liking([])).shape[1]
        self.network = SequelNetwork(
            _weights(rng, inputs**-0.5, inputs, _UNITS),
            _weights(rng, 0.5 * _UNITS**-0.5, len(HEADS), _UNITS, _WIDTH),
            _weights(rng, 0.5 * inputs**-0.5, len(HEADS), inputs, _WIDTH),
        )

    def optimiser(self) -> torch.optim.Optimizer:
        own: dict[str, Any] = {
            "params": [self.heard.own, self.spoken.own],
            "weight_decay": _OWN_DECAY,
        }
        shared = {"params": [self.heard.map, self.spoken.map, *vars(self.network).values()]}
        return torch.optim.AdamW([own, shared], weight_decay=_WEIGHT_DECAY, fused=True)

    def loss(self, lesson: _Lesson) -> Tensor:
        shown, placed = lesson.shown, np.flatnonzero(self.counts)
        offered = np.union1d(lesson.targets, self.rng.choice(placed, _DECOYS))
        # Popular items are offered more often, as other people's targets.
        draws = lesson.targets.size * self.counts[offered] / self.counts.sum()
        bias = self.usual[offered] - np.log(-np.expm1(-draws - _DECOYS / len(placed)))
        biases, columns = np.tile(bias.astype("f4"), (len(shown), 1)), np.full_like(self.counts, -1)
        columns[offered] = np.arange(len(offered))
        met = columns[shown.items] >= 0
        biases[shown.people[met], columns[shown.items[met]]] = _NEVER
        logits = self._wishes(shown) @ self.spoken[offered].T + torch.from_numpy(biases)
        return -logits.log_softmax(2).gather(2, torch.from_numpy(columns[lesson.targets])).mean()

    @torch.no_grad()
    def signal(self) -> Sequel:
        items, placed = np.arange(len(self.counts)), (self.counts > 0)[:, np.newaxis]
        spoken = np.column_stack([self.spoken[items].numpy(), self.usual])
        spoken = (spoken - spoken.mean(axis=0, where=placed)) * placed
        network = SequelNetwork(*(part.detach().numpy() for part in vars(self.network).values()))
        heard = self.heard[items].numpy() * placed
        return Sequel(heard, network, spoken[:, :-1].copy(), spoken[:, -1].copy())

    def _wishes(self, shown: Profiles) -> Tensor:
        # The last like is never forgotten, so that no history is empty.
        kept = self.rng.random(len(shown.items)) >= _FORGOTTEN_LIKES
        kept[shown.starts[1:] - 1] = True
        weights = memories(shown.where(kept))
        items, rows = np.unique(weights.rows, return_inverse=True)
        sums = functional.embedding_bag(
            torch.from_numpy(rows),
            self.heard[items],
            torch.from_numpy(starts_of(np.bincount(weights.sums))[:-1]),
            mode="sum",
            per_sample_weights=torch.from_numpy(weights.values),
        )
        inputs = torch.hstack([*sums.chunk(len(MEMORIES)), torch.from_numpy(length_inputs(shown))])
        units = (self.rng.random((len(shown), _UNITS), np.float32) >= _DROPOUT) / np.float32(
            1 - _DROPOUT
        )
        wishes: Tensor = self.network(inputs, torch.from_numpy(units))
        return wishes


def trained(material: Material) -> Sequel | None:
    likes = material.dataset.profiles.likes
    # Someone with many likes has more to teach, but a newcomer is more like those with few.
    chances = np.sqrt(likes.lengths) * (likes.lengths >= 2)
    if not chances.any():
        return None
    learner, steps = _Learner(material), int(np.clip(len(likes.items) / _LIKES_A_STEP, *_STEPS))
    pupils = learner.rng.choice(len(likes), (steps, _BATCH), p=chances / chances.sum())
    optimiser = learner.optimiser()
    with progress("Learning what follows", steps) as bar:
        for step, people in enumerate(pupils):
            for group in optimiser.param_groups:
                group["lr"] = _RATE * min(1, (step + 1) / _WARM_UP, 2 * (1 - step / steps))
            optimiser.zero_grad()
            learner.loss(_cut(likes, people, learner.rng)).backward()
            optimiser.step()
            bar.update()
    return learner.signal()


def _cut(likes: Profiles, people: Ints, rng: np.random.Generator) -> _Lesson:
    """Half of the cuts fall anywhere, and the others mostly near the start."""
    starts = likes.starts[people]
    lengths, shares = likes.starts[people + 1] - starts, rng.random(len(people))
    anywhere = rng.random(len(people)) < 0.5
    cuts = np.where(anywhere, 1 + (lengths - 1) * shares, lengths**shares).astype(np.int64)
    reaches = np.stack([lengths - cuts, np.minimum(lengths - cuts, _SOON)])[..., np.newaxis]
    steps = rng.integers(reaches, size=(len(HEADS), len(people), _TARGETS))
    histories = likes.take(people)
    shown = histories.where(histories.places < cuts[histories.people])
    return _Lesson(shown, likes.items[(starts + cuts)[:, np.newaxis] + steps])


def _tastes(material: Material) -> Floats:
    taste = material.earlier.get("taste")
    if not isinstance(taste, Taste):
        return np.zeros((len(material.dataset.catalog), 0), np.float32)
    both = (taste.vectors, unit(taste.vectors))
    return np.hstack([vectors / max(vectors[taste.placed].std(), 1e-9) / 4 for vectors in both])


def _weights(rng: np.random.Generator, spread: float, *shape: int) -> Tensor:
    return torch.from_numpy(rng.normal(0, spread, shape).astype(np.float32)).requires_grad_()
