"""A fitted blend: retrieve candidates, extract their features, and rank them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.blend.candidates import person_votes
from newcomer.models.blend.extractor import FeatureExtractor
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.ranking import rank, shortlist
from newcomer.models.blend.schema import VOTES, in_order
from newcomer.models.live.log import EventLog
from newcomer.numeric.compiling import compiling_shown
from newcomer.numeric.threads import over_parts
from newcomer.numeric.topk import row_batches

_ITEMS_AT_ONCE, _PEOPLE_AT_ONCE = 2048, 32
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
        items = self.extractor.checked(items)
        sources, (events, segment_weights) = (
            self.extractor.sources,
            self.extractor.evidence(profiles),
        )
        model = sources, self.ranker.weights, float(self.aversion)

        def fill(rows: Ints) -> None:
            for row in rows.tolist():
                person = person_votes(sources, events, row, segment_weights[row])
                for start in range(0, len(items), _ITEMS_AT_ONCE):
                    part = slice(start, start + _ITEMS_AT_ONCE)
                    scores[row, part] = rank(*model, person, items[part])

        _over_people(fill, len(profiles))
        return scores

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        """The candidates do not depend on `k`. The rest follow them, in the first stage's order."""
        if len(items) == len(self.extractor):
            return self._of_catalog(profiles, slice(None), barred, k)
        # However few the items, each person needs a row for the whole catalog.
        scores, (people, places) = np.empty((len(profiles), len(items)), np.float32), barred
        for rows in row_batches(len(profiles), len(self.extractor)):
            theirs = (rows[0] <= people) & (people <= rows[-1])
            cells = people[theirs] - rows[0], items[places[theirs]]
            found = self._of_catalog(profiles.take(rows), items, cells, min(k, len(items)))
            scores[rows] = found.take(items, axis=1)
        return scores

    def _of_catalog(
        self, profiles: Profiles, items: Ints | slice, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        """A column for every item. Those that are not among `items` get -inf."""
        extractor, shape = self.extractor, (len(profiles), len(self.extractor))
        scores, allowed = np.full(shape, -np.inf, np.float32), np.zeros(shape, bool)
        allowed[0, items] = True
        allowed[1:] = allowed[0]
        allowed[barred] = False
        model = extractor.sources, self.ranker.weights, float(self.aversion), self.candidates
        people = *extractor.evidence(profiles), allowed, k
        _over_people(lambda rows: shortlist(*model, *people, rows, scores), len(profiles))
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        """By behaviour and by content. The fewer fans the source has, the more content counts."""
        extractor, log = self.extractor, self.extractor.log
        directions, text = extractor.fitted.factors.directions, extractor.content.text
        fans = log.count("people", sources)[:, np.newaxis]
        trust = fans / (fans + min(_FANS, _SHARE_OF_PEOPLE * len(log.index.person_spans)) + 1e-6)
        by_votes = np.empty((2, len(sources), len(items)), np.float32)
        events, segment_weights = extractor.evidence(Profiles.liking(sources[:, np.newaxis]))
        for row in range(len(sources)):
            person = person_votes(extractor.sources, events, row, segment_weights[row])
            sums = np.array([_BY_BEHAVIOUR, _BY_CONTENT]) * person.scales @ person.votes.table
            by_votes[:, row] = np.arcsinh(sums[:, person.votes.columns[items]] / 2)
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


def _over_people(work: Callable[[Ints], None], count: int) -> None:
    starts = range(0, count, _PEOPLE_AT_ONCE)
    with compiling_shown(unless_ready=shortlist):
        over_parts(work, [np.arange(n, min(n + _PEOPLE_AT_ONCE, count)) for n in starts])
