"""What a piece of evidence adds to a score, found by scoring the person without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.models.closed import LAST
from newcomer.recommender.scoring import STRANGER, rounding
from newcomer.recommender.steering import Steered

# Up to this many likes, each is tried. Past it, the latest few and the few most like each item.
_SHORT_HISTORY, _FEW = 50, 5
_MOST_NAMED = 3
# Evidence is named only if it adds this share of what the strongest adds.
WORTH_NAMING = 0.3
# Any evidence shifts every score a little. It is related to an item only if it favours that item
# over a sample of the catalogue by this many standard deviations.
_RELATED, _SAMPLE_SIZE = 0.75, 300


class Evidence(NamedTuple):
    """Some of a person's liked items and attributes."""

    likes: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()


class Support(NamedTuple):
    """Without the `evidence`, the score is lower by `gain`. So it is without its `core` alone."""

    evidence: Evidence
    gain: float
    core: Evidence


@dataclass(frozen=True, eq=False)
class Omissions:
    """One person, and the ascending items of their list with its scores."""

    scorer: Scorer
    person: Profiles
    items: Ints
    scores: Floats
    catalog_size: int

    def supports(self) -> list[list[Support]]:
        """For each item, the likes that raised it most and the attributes that did, if any."""
        likes = [Evidence(likes=(like,)) for like in self._likes_to_try()]
        columns = [Evidence(columns=(name,)) for name in self.person.attributes.row(0)]
        gains = self._gains([*likes, *columns])
        # Groups to try for each item and kind of evidence, in order of preference.
        plans = []
        for n in range(len(self.items)):
            alike = self.related_likes(n)
            singles = [each for each in likes if each.likes[0] in alike]
            plans.append((n, _groups(singles, gains, n) or _widening(alike)))
            if singles := list(compress(columns, self._attribute_is_related[:, n])):
                plans.append((n, _groups(singles, gains, n) or [_joined(singles)]))
        untried = [group for _, groups in plans for group in groups if group not in gains]
        gains |= self._gains(untried)
        supports: list[list[Support]] = [[] for _ in self.items]
        for n, groups in plans:
            if held := [group for group in groups if gains[group][n]]:
                core = min(held, key=lambda group: len(group.likes))
                supports[n].append(Support(held[0], float(gains[held[0]][n]), core))
        return supports

    def related_likes(self, n: int) -> tuple[int, ...]:
        """The likes that are related to item `n`, the most similar first."""
        order = self._by_likeness[:, n]
        return tuple(self.person.likes.items[order[self._like_is_related[order, n]]].tolist())

    @cached_property
    def with_sample(self) -> Ints:
        """The list's items, and a sample of the catalogue to compare them with."""
        size = min(self.catalog_size, _SAMPLE_SIZE)
        sample = np.random.default_rng(0).choice(self.catalog_size, size, replace=False)
        return np.union1d(self.items, sample)

    def stand_out(self, effects: Floats, ignored: Flags) -> Flags:
        """For rows of effects on `with_sample`, which items of the list each clearly favours."""
        # In a large catalogue the list is no fair part of the sample.
        ignored = ignored | (self._is_listed & (self.catalog_size > _SAMPLE_SIZE))
        scored = np.ma.masked_less_equal(effects.astype(np.float64), LAST)
        effects = np.maximum(effects, scored.min(axis=1, keepdims=True).filled(0))
        usual = np.ma.masked_where(np.broadcast_to(ignored, effects.shape), effects)
        bar = usual.mean(axis=1, keepdims=True) + _RELATED * usual.std(axis=1, keepdims=True)
        # Where much of the catalogue is related, it is enough to be nearer the top than the bottom.
        middle = (usual.min(axis=1, keepdims=True) + usual.max(axis=1, keepdims=True)) / 2
        return gains_over(effects[:, self._is_listed], np.minimum(bar, middle).filled(0)) > 0

    @cached_property
    def _is_listed(self) -> Flags:
        return np.isin(self.with_sample, self.items)

    def _likes_to_try(self) -> list[int]:
        likes = self.person.likes.items
        if len(likes) > _SHORT_HISTORY:
            likes = np.union1d(likes[self._by_likeness[:_FEW]], likes[-_FEW:])
        return [int(like) for like in likes]

    @cached_property
    def _likeness(self) -> Floats:
        """Likes × `with_sample`."""
        if not len(likes := self.person.likes.items):
            return np.zeros((0, len(self.with_sample)), np.float32)
        return self.scorer.similar(likes, self.with_sample)

    @cached_property
    def _by_likeness(self) -> Ints:
        """A column for each item: the likes' positions, from the most similar to the least."""
        return np.argsort(-self._likeness[:, self._is_listed], axis=0, kind="stable")

    @cached_property
    def _like_is_related(self) -> Flags:
        likes = self.person.likes.items[:, np.newaxis]
        is_repeat: Flags = likes == self.items
        return self.stand_out(self._likeness, likes == self.with_sample) | is_repeat

    @cached_property
    def _attribute_is_related(self) -> Flags:
        """For each attribute alone: an item scores high, and rises more than most."""
        if not (names := list(self.person.attributes.row(0))):
            return np.zeros((0, len(self.items)), bool)
        seen = tuple(self.person.items.tolist())
        others = [Evidence(seen, tuple(set(names) - {name})) for name in names]
        model = self.scorer.scorer if isinstance(self.scorer, Steered) else self.scorer
        own, usual = (model.score(x, self.with_sample) for x in (self._without(others), STRANGER))
        lifts = np.ma.masked_where(np.broadcast_to(usual <= LAST, own.shape), own - usual)
        rises: Flags = (lifts > lifts.mean(axis=1, keepdims=True)).filled(False)
        return self.stand_out(own, usual <= LAST) & rises[:, self._is_listed]

    def _gains(self, omitted: Sequence[Evidence]) -> dict[Evidence, Floats]:
        """What each adds to every item's score, from one call of the scorer."""
        if not (omitted := list(dict.fromkeys(omitted))):
            return {}
        lacking = self._without(omitted)
        gains = gains_over(self.scores, self.scorer.score(lacking, self.items))
        if isinstance(self.scorer, Steered):
            # A like also takes a rival out of the ranking. Only what the model sees in it counts.
            own, lower = (
                self.scorer.scorer.score(who, self.items) for who in (self.person, lacking)
            )
            gains *= gains_over(own, lower) > 0
        return dict(zip(omitted, gains, strict=True))

    def _without(self, omitted: Sequence[Evidence]) -> Profiles:
        copies = self.person.take(np.zeros(len(omitted), np.int64))
        kept = np.concatenate([~np.isin(self.person.items, each.likes) for each in omitted])
        columns = {
            name: column.take(np.array([MISSING if name in e.columns else 0 for e in omitted]))
            for name, column in self.person.attributes.columns.items()
        }
        return replace(copies.where(kept), attributes=Table(len(omitted), columns))


def gains_over(scores: Floats, others: Floats) -> Floats:
    """How much higher the scores are, or 0 if by no more than rounding."""
    return np.where(scores - others > rounding(scores), scores - others, 0)


def _groups(singles: list[Evidence], gains: dict[Evidence, Floats], n: int) -> list[Evidence]:
    """The few that add most to item `n`, together, and then the strongest alone."""
    best = sorted(singles, key=lambda single: -gains[single][n])[:_MOST_NAMED]
    if not (best and (most := gains[best[0]][n])):
        return []
    return [_joined([each for each in best if gains[each][n] >= WORTH_NAMING * most]), best[0]]


def _widening(likes: tuple[int, ...]) -> list[Evidence]:
    """Where likes stand in for each other, no single one matters, but a group may."""
    sizes = sorted({min(size, len(likes)) for size in (2, 4, 8, 32, len(likes))})
    return [Evidence(likes=likes[:size]) for size in sizes if size]


def _joined(pieces: Sequence[Evidence]) -> Evidence:
    return Evidence(
        tuple(like for piece in pieces for like in piece.likes),
        tuple(name for piece in pieces for name in piece.columns),
    )
