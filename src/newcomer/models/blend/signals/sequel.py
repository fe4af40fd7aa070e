"""A small network that reads a history, and says what comes soon and what comes at all."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.models.blend.columns import Vectors
from newcomer.models.blend.evidence import MEMORIES, Evidence, memory_weights
from newcomer.models.blend.signals.signal import Material, Signal
from newcomer.numeric.row_sums import Weights, row_sums

HEADS = ("sequel", "sequel soon")
_LONGEST = 100


@dataclass(frozen=True, eq=False)
class SequelNetwork(Stored):
    """One hidden layer beside a straight path. The fields are arrays, or tensors in training."""

    first: Any
    second: Any
    straight: Any

    def __call__(self, inputs: Any, kept: Any = 1) -> Any:
        """Heads × people × width. `kept` is the hidden layer's dropout."""
        return ((inputs @ self.first).clip(0) * kept) @ self.second + inputs @ self.straight


@dataclass(frozen=True, eq=False)
class Sequel(Signal):
    """A like is read as its row of `heard`. An item is scored by its row of `spoken`, plus `usual`.

    Both are centred, with zeros for the items that had no likes.
    """

    heard: Floats
    network: SequelNetwork
    spoken: Floats
    usual: Floats

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        if material.small:
            return None
        from newcomer.models.blend.signals.sequel_training import trained

        return trained(material)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        likes = evidence.profiles.likes
        likes = likes.where(self._known.take(likes.items, mode="clip"))
        sums = row_sums(memories(likes), self.heard).reshape(
            len(MEMORIES), len(likes), self.heard.shape[1]
        )
        wishes = self.network(np.hstack([*sums, length_inputs(likes)]))
        scores = evidence.columns.products(wishes, self._spoken) + evidence.columns.of(self.usual)
        return dict(zip(HEADS, scores, strict=True))

    @cached_property
    def _spoken(self) -> Vectors:
        return Vectors(self.spoken)

    @cached_property
    def _known(self) -> Mask:
        """The last flag is for the items that were added."""
        return np.append(self.heard.any(axis=1), False)


def memories(likes: Profiles) -> Weights:
    """The latest likes' weights, scaled so that a long history is no louder than a short one."""
    weights = memory_weights(likes.where(likes.ages < _LONGEST))
    norms = np.sqrt(np.bincount(weights.sums, weights.values**2), dtype=np.float32)
    return weights._replace(values=weights.values / norms[weights.sums])


def length_inputs(likes: Profiles) -> Floats:
    lengths = likes.lengths.astype(np.float32)
    return np.column_stack([np.ones_like(lengths), np.log1p(lengths) / 3, 1 / (1 + lengths)])
