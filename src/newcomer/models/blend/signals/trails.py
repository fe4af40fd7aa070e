"""Where the people who passed the same few items lately went next."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints, rows_of, starts_of
from newcomer.core.profiles import Profiles
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Material, Signal

_LATEST, _FADING = 15, 0.85
_GUIDES, _SHARPNESS, _SHRINKAGE = 400, 2.5, 5.0
# A bestseller's fans are sampled, so that a list takes no longer as they grow.
_MOST_FANS = 2000
# What is left of a guide's overlap when their next shared item lies so many steps away.
_KEPT = (0.4 + 0.6 * np.exp(-np.arange(100) / 20)).astype(np.float32)
# A guide's vote for an item, by its steps after the latest shared one.
_BEHIND, _AHEAD = 30, 60
_VOTES = np.append(
    0.5 * np.exp(np.arange(-_BEHIND, 1) / 12), np.exp(-np.arange(1, _AHEAD) / 25)
).astype(np.float32)


class _Index(NamedTuple):
    """Item i was liked by `fans[bounds[i]:bounds[i + 1]]`, in those `events`."""

    bounds: Ints
    fans: Ints
    events: Ints
    rarity: Floats
    brevity: Floats


@dataclass(frozen=True, eq=False)
class Trails(Signal):
    """Everyone's likes in order, as ragged rows."""

    starts: Ints
    items: Ints

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        return None if material.small else cls._of(material.dataset.profiles.likes)

    @classmethod
    def _of(cls, likes: Profiles) -> "Trails":
        likes = likes.take(np.flatnonzero(likes.lengths >= 2))
        return cls(likes.starts, likes.items)

    def forgetting(self, likes: Profiles) -> Signal:
        return self._of(likes)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        likes, columns = evidence.profiles.likes, evidence.columns
        votes = np.zeros((len(likes), len(columns) + 1), np.float32)
        _follow(
            likes.starts, likes.items, self.starts, self.items, self._index, votes, columns.slots
        )
        # The guides share the person's own likes, whose votes would dwarf all others.
        votes[likes.people, columns.find(likes.items)] = 0
        return {"trails": votes[:, :-1]}

    @cached_property
    def _index(self) -> _Index:
        counts = np.bincount(self.items)
        lots = np.random.default_rng(0).random(len(self.items))
        events = np.flatnonzero(lots * counts[self.items] < _MOST_FANS)
        events = events[np.argsort(self.items[events], kind="stable")]
        return _Index(
            starts_of(np.bincount(self.items[events], minlength=len(counts))),
            rows_of(self.starts)[events].astype(np.int32),
            events.astype(np.int32),
            ((counts + _SHRINKAGE) ** -0.25).astype(np.float32),
            ((np.diff(self.starts) + _SHRINKAGE) ** -0.15).astype(np.float32),
        )


@njit(cache=True, nogil=True)
def _follow(
    asked_starts: Ints,
    asked: Ints,
    starts: Ints,
    items: Ints,
    index: _Index,
    votes: Floats,
    slots: Ints | None,
) -> None:
    overlaps, anchors = np.zeros_like(index.brevity), np.zeros(len(index.brevity), np.int32)
    for person in range(len(votes)):
        latest = asked[asked_starts[person] : asked_starts[person + 1]][-_LATEST:]
        guides = _meet(latest, index, overlaps, anchors)
        closeness = overlaps[guides] * index.brevity[guides]
        overlaps[guides] = 0
        least = np.partition(closeness, -_GUIDES)[-_GUIDES] if len(guides) > _GUIDES else 0
        for n in np.flatnonzero(closeness >= least):
            guide, weight = guides[n], closeness[n] ** np.float32(_SHARPNESS)
            first = anchors[guide] - _BEHIND
            last = min(starts[guide + 1], first + len(_VOTES))
            start, total = max(starts[guide], first), votes[person]
            passed, shares = items[start:last], _VOTES[start - first :]
            for step in range(len(passed)):
                item = np.uint32(passed[step])
                total[item if slots is None else np.uint32(slots[item])] += weight * shares[step]


@njit(cache=True, nogil=True)
def _meet(latest: Ints, index: _Index, overlaps: Floats, anchors: Ints) -> Ints:
    """Who shares some of the `latest` likes. Fills in how much, and where they met the last one."""
    guides, count = np.empty(len(overlaps) + 1, np.int32), 0
    for place, item in enumerate(latest):
        if item >= len(index.rarity):
            continue
        weight = np.float32(index.rarity[item] * _FADING ** (len(latest) - 1 - place))
        # Whether a fan is new is too hard to predict for a branch.
        for cell in range(np.uint64(index.bounds[item]), np.uint64(index.bounds[item + 1])):
            fan, event = np.uint32(index.fans[cell]), index.events[cell]
            guides[count] = fan
            count += overlaps[fan] == 0
            gap = np.uint32(min(abs(event - anchors[fan]), len(_KEPT) - 1))
            overlaps[fan], anchors[fan] = overlaps[fan] * _KEPT[gap] + weight, event
    return guides[:count]
