"""A fitted blend."""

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
from newcomer.numeric.topk import LAST

_SHORTLIST, _FOR_EACH_PLACE = 200, 3
_GOOD_ITEMS = 40
_ITEMS_AT_ONCE = 100_000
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
        scores = np.empty((len(profiles), len(items)), np.float32)

        def fill(rows: Ints) -> None:
            people = _some(profiles, rows)
            for start in range(0, len(items), _ITEMS_AT_ONCE):
                part = slice(start, start + _ITEMS_AT_ONCE)
                hearing = self.panel.hear(people, items[part])
                columns = np.tile(hearing.columns.find(items[part]), (len(rows), 1))
                falls = self._falls(people, hearing)
                scores[rows, part] = self._judge(people, hearing, hearing.rough(), falls, columns)

        over_parts(fill, [*self.panel.batches(len(profiles))])
        return scores

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        scores = np.full((len(profiles), len(items)), -np.inf, np.float32)
        closed, size = np.zeros(scores.shape, bool), max(_SHORTLIST, _FOR_EACH_PLACE * k)
        closed[barred] = True

        def fill(rows: Ints) -> None:
            people = _some(profiles, rows)
            hearing, places = self.panel.hear_among(people, items, size)
            rough, falls, heard = hearing.rough(), self._falls(people, hearing), items[places]
            # With no likes, only the dislikes say where to look.
            promise = rough if falls is None else rough - falls * np.c_[people.likes.lengths == 0]
            columns = hearing.columns.find(heard)
            promise = promise.take(columns, axis=1)
            promise[closed[rows].take(places, axis=1)] = -np.inf
            chosen = shortlist(promise, self.panel.placed[heard], size)
            judged = self._judge(people, hearing, rough, falls, columns[chosen])
            scores[rows[:, np.newaxis], places[chosen]] = judged

        over_parts(fill, [*self.panel.batches(len(profiles))])
        scores[barred] = -np.inf
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        """The signals' own sum. The ranker answers one like mostly with bestsellers."""
        offered, order = np.unique(items, return_inverse=True)
        scores = np.full((len(sources), len(offered)), LAST, np.float32)
        for rows in self.panel.batches(len(sources)):
            fans = Profiles.liking(sources[rows, np.newaxis])
            hearing, places = self.panel.hear_among(fans, offered, _SHORTLIST)
            columns = hearing.columns.find(offered[places])
            scores[rows[:, np.newaxis], places] = hearing.stirred()[:, columns]
        return scores.take(order, axis=1)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """An item that gets its first like is treated as an arrival from then on."""
        handicaps = self.handicaps.copy()
        liked = np.flatnonzero(dataset.like_counts()[: len(handicaps) - 1])
        handicaps[liked] = handicaps[liked].clip(max=handicaps[-1])
        return replace(self, panel=self.panel.updated(dataset, changed), handicaps=handicaps)

    def forgetting(self, dataset: Dataset) -> Scorer:
        likes = dataset.profiles.likes
        likes = likes.where(likes.items < len(self.panel.liked))
        signals = {name: signal.forgetting(likes) for name, signal in self.panel.signals.items()}
        return replace(self, panel=replace(self.panel, signals=signals))

    def _judge(
        self, people: Profiles, hearing: Hearing, rough: Floats, falls: Floats | None, columns: Ints
    ) -> Floats:
        """The scores of each person's own row of `columns`."""
        met, each = np.zeros_like(rough), np.arange(len(people))[:, np.newaxis]
        met[people.people, hearing.columns.find(people.items)] = _MET
        counted = np.flatnonzero(hearing.shares > 0)
        good = counted[best((rough - met).take(counted, axis=1), _GOOD_ITEMS)]
        both = np.hstack([good, columns])
        logits = self.ranker(hearing.features(both), hearing.context)
        logits -= self.handicaps.take(hearing.columns.items(both), mode="clip")
        scores: Floats = logits[:, good.shape[1] :]
        scores -= _log_mean_exp(logits[:, : good.shape[1]] - met[each, good])
        return scores if falls is None else scores - falls[each, columns]

    def _falls(self, people: Profiles, hearing: Hearing) -> Floats | None:
        """The mean likeness to what they disliked, over the root of their history's length."""
        if not (self.aversion and (people.opinions == DISLIKE).any()):
            return None
        latest = people.distinct()
        dislikes = latest.where(latest.opinions == DISLIKE)
        sources = replace(dislikes, opinions=np.full_like(dislikes.opinions, LIKE))
        counts = dislikes.lengths**2 * (dislikes.lengths + people.likes.lengths)
        scales: Floats = np.sqrt(counts.clip(1), dtype=np.float32)
        return self.aversion * self.panel.likeness(sources, hearing.columns) / scales[:, np.newaxis]


def _some(profiles: Profiles, rows: Ints) -> Profiles:
    return profiles if len(rows) == len(profiles) else profiles.take(rows)


def _log_mean_exp(logits: Floats) -> Floats:
    top = logits.max(axis=1, keepdims=True)
    logs: Floats = top + np.log(np.exp(logits - top).mean(axis=1, keepdims=True))
    return logs
