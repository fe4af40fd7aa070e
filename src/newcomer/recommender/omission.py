"""What a piece of evidence adds to a score, found by scoring the person without it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.recommender.scoring import rounding
from newcomer.recommender.steering import Steered

# Up to this many likes, each is tried. Past it, the latest few and the few most like each item.
_SHORT_HISTORY, _FEW = 50, 5
_MOST_NAMED = 3
# Evidence is named only if it adds this share of what the strongest adds.
WORTH_NAMING = 0.3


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

    def supports(self) -> list[list[Support]]:
        """For each item, the likes that raised it most and the attributes that did, if any."""
        likes = [Evidence(likes=(like,)) for like in self._likes_to_try()]
        columns = [Evidence(columns=(name,)) for name in self.person.attributes.row(0)]
        gains = self._gains([*likes, *columns])
        # Groups to try for each item and kind of evidence, in order of preference.
        plans = [
            (n, _groups(singles, gains, n) or (self._widening(n) if singles is likes else whole))
            for n in range(len(self.items))
            for singles, whole in ((likes, []), (columns, [_joined(columns)]))
            if singles
        ]
        untried = [group for _, groups in plans for group in groups if group not in gains]
        gains |= self._gains(untried)
        supports: list[list[Support]] = [[] for _ in self.items]
        for n, groups in plans:
            if held := [group for group in groups if gains[group][n]]:
                core = min(held, key=lambda group: len(group.likes))
                supports[n].append(Support(held[0], float(gains[held[0]][n]), core))
        return supports

    def _likes_to_try(self) -> list[int]:
        likes = self.person.likes.items
        if len(likes) > _SHORT_HISTORY:
            likes = np.union1d(self._likes_by_likeness[:_FEW], likes[-_FEW:])
        return [int(like) for like in likes]

    def _widening(self, n: int) -> list[Evidence]:
        """Where likes stand in for each other, no single one matters, but a group may."""
        alike = self._likes_by_likeness[:, n].tolist()
        sizes = sorted({min(size, len(alike)) for size in (2, 4, 8, 32, len(alike))})
        return [Evidence(likes=tuple(alike[:size])) for size in sizes]

    @cached_property
    def _likes_by_likeness(self) -> Ints:
        """A column for each item: the liked items, from the most similar to the least."""
        likes = self.person.likes.items
        return likes[np.argsort(-self.scorer.similar(likes, self.items), axis=0, kind="stable")]

    def _gains(self, omitted: Sequence[Evidence]) -> dict[Evidence, Floats]:
        """What each adds to every item's score, from one call of the scorer."""
        if not (omitted := list(dict.fromkeys(omitted))):
            return {}
        copies = self.person.take(np.zeros(len(omitted), np.int64))
        kept = np.concatenate([~np.isin(self.person.items, each.likes) for each in omitted])
        columns = {
            name: column.take(np.array([MISSING if name in e.columns else 0 for e in omitted]))
            for name, column in self.person.attributes.columns.items()
        }
        lacking = replace(copies.where(kept), attributes=Table(len(omitted), columns))
        gains = gains_over(self.scores, self.scorer.score(lacking, self.items))
        if isinstance(self.scorer, Steered):
            # A like also takes a rival out of the ranking. Only what the model sees in it counts.
            own, lower = (
                self.scorer.scorer.score(who, self.items) for who in (self.person, lacking)
            )
            gains *= gains_over(own, lower) > 0
        return dict(zip(omitted, gains, strict=True))


def gains_over(scores: Floats, others: Floats) -> Floats:
    """How much higher the scores are, or 0 if by no more than rounding."""
    return np.where(scores - others > rounding(scores), scores - others, 0)


def _groups(singles: list[Evidence], gains: dict[Evidence, Floats], n: int) -> list[Evidence]:
    """The few that add most to item `n`, together, and then the strongest alone."""
    best = sorted(singles, key=lambda single: -gains[single][n])[:_MOST_NAMED]
    if not (most := gains[best[0]][n]):
        return []
    return [_joined([each for each in best if gains[each][n] >= WORTH_NAMING * most]), best[0]]


def _joined(pieces: Sequence[Evidence]) -> Evidence:
    return Evidence(
        tuple(like for piece in pieces for like in piece.likes),
        tuple(name for piece in pieces for name in piece.columns),
    )
