"""Any model's scores, steered towards interests and a wish.

Scores have no common unit, but places have. So an item's place in a person's ranking stands for a
chance, 1 / (place + c). Each want hands out as much chance again among the items that match it, in
proportion to what they had. The new chance is then worth a place, and that place a score.
"""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.models.closed import LAST
from newcomer.recommender.wants import Want
from newcomer.training.ranking import blocks

# The c above: the first place has twice the chance of the eleventh.
_FLATNESS = 10
# For the items that do not match, a want counts as likes of its best few matches.
_EXEMPLARS = 3


@dataclass(frozen=True, eq=False)
class Steered(Scorer):
    scorer: Scorer
    wants: tuple[Want, ...]
    hidden: Flags
    scale: Scale | None

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        scores = np.empty((len(profiles), len(items)), np.float32)
        for rows in blocks(len(profiles), 4 * len(self.hidden)):
            scores[rows] = self._for_every_item(profiles.take(rows))[:, items]
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        return self.scorer.similar(sources, items)

    def without(self, want: Want) -> Scorer:
        others = tuple(other for other in self.wants if other is not want)
        return replace(self, wants=others) if others else self.scorer

    def _for_every_item(self, people: Profiles) -> Floats:
        everything = np.arange(len(self.hidden))
        unmet = np.tile(~self.hidden, (len(people), 1))
        unmet[people.people, people.items] = False
        plain = self.scorer.score(people, everything)
        chances = _chances(plain, unmet)

        granted, exemplars = np.zeros_like(chances), np.zeros_like(unmet)
        for want in self.wants:
            claims = chances * want.matches
            total = claims.sum(axis=1, where=unmet, keepdims=True)
            granted += claims / np.where(total > 0, total, 1)
            best = np.argsort(-claims * unmet, axis=1, kind="stable")[:, :_EXEMPLARS]
            exemplars[np.arange(len(people))[:, np.newaxis], best] = True
        exemplars &= unmet & (granted > 0)

        spilled = self.scorer.score(people.followed_by(self._liking(exemplars)), everything)
        steered = np.where(granted > 0, chances + granted, _chances(spilled, unmet))
        for row in np.flatnonzero(exemplars.any(axis=1)):
            plain[row] = _worth(steered[row], chances[row], plain[row], unmet[row])
        return plain

    def _liking(self, items: Flags) -> Profiles:
        people, liked = items.nonzero()
        ratings = None if self.scale is None else np.full(len(liked), float(self.scale.high))
        return Profiles.from_events(Table(len(items)), people, liked, ratings=ratings)


def _chances(scores: Floats, unmet: Flags) -> Floats:
    """They sum to one over the unmet items. A met item gets that of the place it would take."""
    order = np.argsort(-scores, axis=1, kind="stable")
    counted = np.take_along_axis(unmet, order, axis=1)
    chances = np.empty(scores.shape)
    np.put_along_axis(chances, order, 1 / (counted.cumsum(axis=1) - counted + _FLATNESS), axis=1)
    total = chances.sum(axis=1, where=unmet, keepdims=True)
    return chances / np.where(total > 0, total, 1)


def _worth(steered: Floats, chances: Floats, scores: Floats, unmet: Flags) -> Floats:
    """The score that goes with each steered chance. Past the best item, the trend goes on."""
    rising = np.argsort(chances[unmet])
    levels, lowest = np.unique(scores[unmet][rising].astype(np.float64), return_index=True)
    known, wanted = np.log(chances[unmet][rising][lowest]), np.log(steered)
    top = np.flatnonzero(levels > LAST)[-_FLATNESS * 10 :]
    slope = np.ptp(levels[top]) / np.ptp(known[top]) if len(top) > 1 else 1.0
    worth: Floats = np.interp(wanted, known, levels) + slope * (wanted - known[-1]).clip(0)
    return worth
