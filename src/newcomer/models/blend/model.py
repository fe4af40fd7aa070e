"""The blend's settings."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from newcomer.core.dataset import Dataset
from newcomer.core.memory import MemoryEstimate
from newcomer.core.model import Model
from newcomer.core.profiles import STRANGER
from newcomer.core.scorer import Scorer
from newcomer.models.blend.likes import SAMPLED_EVENTS
from newcomer.models.blend.scorer import BlendScorer
from newcomer.numeric.compiling import compiling_shown
from newcomer.numeric.topk import rank

_EVENT_BYTES, _ITEM_BYTES = 200, 4000
# The ranker's examples grow with the events, up to a limit.
_EXAMPLE_BYTES, _MOST_EXAMPLE_BYTES = 2000, 300_000_000


class Blend(Model):
    name = "blend"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True
    live = True
    log_odds = True
    sharded = True
    adjustable = ("aversion", "candidates")

    fast: bool = Field(False, description="Train the ranker on a quarter of the questions")
    aversion: float = Field(1.0, ge=0, le=100, description="How far a dislike pushes others down")
    candidates: int = Field(128, ge=1, le=100_000, description="How many items the ranker orders")
    exact_items: int = Field(20_000, ge=1, description="With more items, not all are looked at")

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        events = min(len(dataset.profiles.items), SAMPLED_EVENTS)
        ranker = min(_EXAMPLE_BYTES * events, _MOST_EXAMPLE_BYTES) // (4 if self.fast else 1)
        size = _EVENT_BYTES * events + _ITEM_BYTES * len(dataset.catalog) + ranker
        cure = "Give --fast, which needs a little less, or --model als, or leave out old items."
        return MemoryEstimate(size, cure)

    def fit(self, dataset: Dataset) -> BlendScorer:
        from newcomer.models.blend.fitting import fit

        with compiling_shown():
            extractor, ranker = fit(dataset, self.exact_items, self.seed, fast=self.fast)
        scorer = BlendScorer(extractor, ranker, self.candidates, self.aversion)
        # On a new machine, this compiles what the first list would otherwise wait for.
        rank(scorer, STRANGER, np.arange(len(extractor)), 1)
        return scorer

    def adjusted(self, scorer: Scorer) -> Scorer:
        assert isinstance(scorer, BlendScorer)
        return replace(scorer, aversion=self.aversion, candidates=self.candidates)
