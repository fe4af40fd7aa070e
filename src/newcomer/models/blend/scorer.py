"""A fitted blend."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.scorer import Scorer
from newcomer.models.blend.panel import Hearing, Panel
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.shortlist import best, shortlist
from newcomer.numeric.threads import over_parts

_SHORTLIST, _FOR_EACH_PLACE = 200, 3
_GOOD_ITEMS = 40
# An item that a person has met is among their good ones only if there are too few others.
_MET = 30.0


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer):
    """A score is the log of how many times likelier an item is than a typical good one.

    The good ones are the person's own `_GOOD_ITEMS` best by the rough sum, of those known at `fit`.
    `handicaps` are taken off those items' scores, and the last one off all later items'.
    """

    panel: Panel
    ranker: Ranker
    aversion: float
    handicaps: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        def everything(people: Ints, rough: Floats) -> Ints:
            return np.broadcast_to(np.arange(len(items)), (len(people), len(items)))

        return self._scores(profiles, items, everything)

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        closed = np.zeros((len(profiles), len(items)), bool)
        closed[barred] = True

        def promising(people: Ints, rough: Floats) -> Ints:
            rough = np.where(closed[people], -np.inf, rough.take(items, axis=1))
            return shortlist(rough, self.panel.placed[items], max(_SHORTLIST, _FOR_EACH_PLACE * k))

        scores = self._scores(profiles, items, promising)
        scores[barred] = -np.inf
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        """The signals' own sum. The ranker answers one like mostly with bestsellers."""
        scores = np.empty((len(sources), len(items)), np.float32)
        for rows in self.panel.batches(len(sources)):
            hearing = self.panel.hear(Profiles.liking(sources[rows, np.newaxis]))
            scores[rows] = hearing.stirred()[:, items]
        return scores

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """An item that gets its first like is treated as an arrival from then on."""
        handicaps = self.handicaps.copy()
        liked = np.flatnonzero(dataset.like_counts()[: len(handicaps) - 1])
        handicaps[liked] = handicaps[liked].clip(max=handicaps[-1])
        return replace(self, panel=self.panel.updated(dataset, changed), handicaps=handicaps)

    def _scores(
        self, profiles: Profiles, items: Ints, choose: Callable[[Ints, Floats], Ints]
    ) -> Floats:
        """-inf, but in the columns that are chosen from some people's rough scores."""
        scores = np.full((len(profiles), len(items)), -np.inf, np.float32)

        def fill(rows: Ints) -> None:
            people = profiles if len(rows) == len(profiles) else profiles.take(rows)
            hearing = self.panel.hear(people)
            rough = hearing.rough()
            promise, falls = rough, None
            if self.aversion and (people.opinions == DISLIKE).any():
                falls = self.aversion * self._resemblance(people)
                # With no likes, only the dislikes say where to look.
                promise = rough - falls * (people.likes.lengths == 0)[:, np.newaxis]
            columns = choose(rows, promise)
            judged = self._judge(people, hearing, rough, items[columns])
            if falls is not None:
                judged -= np.take_along_axis(falls, items[columns], axis=1)
            scores[rows[:, np.newaxis], columns] = judged

        over_parts(fill, [*self.panel.batches(len(profiles))])
        return scores

    def _judge(self, people: Profiles, hearing: Hearing, rough: Floats, items: Ints) -> Floats:
        """The scores of each person's own row of `items`."""
        met, each = np.zeros_like(rough), np.arange(len(people))[:, np.newaxis]
        met[people.people, people.items] = _MET
        good = best((rough - met)[:, : len(self.panel.liked)], _GOOD_ITEMS)
        both = np.hstack([good, items])
        logits = self.ranker(hearing.features(both), hearing.context)
        logits -= self.handicaps.take(both, mode="clip")
        scores: Floats = logits[:, good.shape[1] :]
        scores -= _log_mean_exp(logits[:, : good.shape[1]] - met[each, good])
        return scores

    def _resemblance(self, people: Profiles) -> Floats:
        """The mean likeness to what they disliked, over the root of their history's length."""
        latest = people.distinct()
        dislikes = latest.where(latest.opinions == DISLIKE)
        sources = replace(dislikes, opinions=np.full_like(dislikes.opinions, LIKE))
        counts = dislikes.lengths**2 * (dislikes.lengths + people.likes.lengths)
        scales: Floats = np.sqrt(counts.clip(1), dtype=np.float32)
        return self.panel.likeness(sources) / scales[:, np.newaxis]


def _log_mean_exp(logits: Floats) -> Floats:
    top = logits.max(axis=1, keepdims=True)
    logs: Floats = top + np.log(np.exp(logits - top).mean(axis=1, keepdims=True))
    return logs
