"""A fitted blend: retrieve candidates, extract their features, and rank them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.blend import kernels
from newcomer.models.blend.candidates import best, candidates
from newcomer.models.blend.features import CONFIDENCE, FeatureExtractor, PersonVotes
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.schema import VOTES, in_order
from newcomer.models.live.history import History
from newcomer.models.live.log import EventLog
from newcomer.numeric.threads import over_parts

_GOOD_ITEMS = 24
_RULE_ODDS, _RULE_POWER = 25, 8
_ITEMS_AT_ONCE, _PEOPLE_AT_ONCE = 2048, 32
# What an item loses if it is just like a disliked one and like nothing that was liked.
_FALL = 5.0
# The first stage knows nothing of dislikes, so where few likes steer it, there are so many times
# the candidates.
_WIDER, _FEW_LIKES = 3, 10
_LATEST_LIKES = 100
_BY_BEHAVIOUR = in_order({"ease whole": 0.4, "item knn": 0.3, "same visit": 0.3}, VOTES)
_BY_CONTENT = in_order({"attributes whole": 0.7, "graph whole": 0.3}, VOTES)
# With so many fans, or this share of all people if that is less, behaviour counts half.
_FANS, _SHARE_OF_PEOPLE = 40, 0.02


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer):
    """A score is the log of how many times likelier an item is than a typical good one.

    The good ones are the person's best by the first stage, of all the items known at the fit.
    """

    extractor: FeatureExtractor
    ranker: Ranker
    candidates: int
    aversion: float

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        scores = np.empty((len(profiles), len(items)), np.float32)

        def fill(row: int, person: PersonVotes) -> None:
            for start in range(0, len(items), _ITEMS_AT_ONCE):
                part = slice(start, start + _ITEMS_AT_ONCE)
                scores[row, part] = self._rank(person, items[part])

        self._for_each(profiles, fill)
        return scores

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        """The candidates do not depend on `k`. The rest follow them, in the first stage's order."""
        scores = np.full((len(profiles), len(items)), -np.inf, np.float32)
        allowed = np.zeros((len(profiles), len(self.extractor)), bool)
        allowed[:, items if len(items) < len(self.extractor) else slice(None)] = True
        allowed[barred[0], items[barred[1]]] = False

        def fill(row: int, person: PersonVotes) -> None:
            is_unsure = len(person.history.disliked) and len(person.history.items) < _FEW_LIKES
            count = self.candidates * (_WIDER if is_unsure else 1)
            chosen = candidates(person.retrieval, allowed[row], self.extractor.fitted.liked, count)
            ranked = self._rank(person, chosen)
            if len(chosen) == count < k:
                rest = np.where(allowed[row, items], np.arcsinh(person.retrieval[items]), -np.inf)
                scores[row] = rest - rest.max() + ranked.min() - 0.01
            scores[row, items.searchsorted(chosen)] = ranked

        self._for_each(profiles, fill)
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        """By behaviour and by content. The fewer fans the source has, the more content counts."""
        extractor, log = self.extractor, self.extractor.log
        directions, text = extractor.fitted.factors.directions, extractor.content.text
        fans = log.count("people", sources)[:, np.newaxis]
        trust = fans / (fans + min(_FANS, _SHARE_OF_PEOPLE * len(log.index.person_spans)) + 1e-6)
        by_votes = np.empty((2, len(sources), len(items)), np.float32)

        def fill(row: int, person: PersonVotes) -> None:
            sums = np.array([_BY_BEHAVIOUR, _BY_CONTENT]) * person.scales @ person.votes.table
            by_votes[:, row] = np.arcsinh(sums[:, person.votes.columns[items]] / 2)

        self._for_each(Profiles.liking(sources[:, np.newaxis]), fill)
        by_taste = directions[sources] @ directions[items].T
        by_content = by_votes[1] + 2 * text[sources] @ text[items].T
        by_content += by_taste * by_votes[1].any(axis=1, keepdims=True)
        scores: Floats = trust * (by_votes[0] + 2 * by_taste) + (1 - 0.8 * trust) * by_content
        return scores

    def trending(self, items: Ints) -> Mask:
        return self.live.are_trending(items)

    def updated(self, dataset: Dataset, changed: Ints) -> "BlendScorer":
        return replace(self, extractor=self.extractor.updated(dataset.catalog, changed))

    def observed(self, events: EventBatch) -> "BlendScorer":
        return self.with_live(self.live.extended(events))

    def reassigned(self, heirs: Heirs) -> "BlendScorer":
        return self.with_live(self.live.reassigned(heirs))

    @property
    def live(self) -> EventLog:
        return self.extractor.log

    def with_live(self, live: Stored | None) -> "BlendScorer":
        assert isinstance(live, EventLog)
        return replace(self, extractor=replace(self.extractor, log=live))

    @property
    def now(self) -> float:
        return self.live.now

    def _for_each(self, profiles: Profiles, work: Callable[[int, PersonVotes], None]) -> None:
        extractor, count = self.extractor, len(profiles)
        leanings = extractor.fitted.segments.leanings(profiles.attributes)

        def run(rows: Ints) -> None:
            for row in rows.tolist():
                history = History.of(profiles, row, extractor.log.by_kind)
                work(row, extractor.person(history, leanings[row]))

        starts = range(0, count, _PEOPLE_AT_ONCE)
        over_parts(run, [np.arange(start, min(start + _PEOPLE_AT_ONCE, count)) for start in starts])

    def _rank(self, person: PersonVotes, items: Ints) -> Floats:
        history, known = person.history, len(self.extractor.fitted.liked)
        unseen = np.ones(known, bool)
        if len(history.items) < known:
            unseen[history.items[history.items < known]] = False
        good = best(person.retrieval, unseen, _GOOD_ITEMS)
        features = self.extractor.extract(person, np.concatenate([good, items]))
        logits = self.ranker(features, person.context)
        typical = np.logaddexp.reduce(logits[: len(good)]) - math.log(len(good))
        # What most fans of the last item take next is listed, even if the past foretold otherwise.
        by_rule = _RULE_ODDS * features[CONFIDENCE, len(good) :] ** _RULE_POWER
        scores: Floats = np.logaddexp(logits[len(good) :] - typical, np.log(by_rule + 1e-30))
        if self.aversion and len(history.disliked):
            scores -= self.aversion * _FALL * self._aversion(history, items)
        return scores

    def _aversion(self, history: History, items: Ints) -> Floats:
        """How much nearer each item is to a dislike than to a like. No dislike dilutes another."""
        extractor, liked = self.extractor, history.items[-_LATEST_LIKES:]
        sources, directions = (
            np.append(history.disliked, liked),
            extractor.fitted.factors.directions,
        )
        cosines = directions.take(sources, axis=0) @ directions.take(items, axis=0).T
        alike, weights = extractor.content.attributes.votes, history.weights[0, -_LATEST_LIKES:]
        by_content = alike.indptr, alike.indices, alike.data, np.zeros(alike.shape[1], np.float32)
        return kernels.aversion(cosines, *by_content, sources, weights, items.astype(np.int32))
