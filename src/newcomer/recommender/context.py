"""A fitted model, and what is worked out from it once, when a call first needs it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.profiles import STRANGER
from newcomer.core.scorer import Scorer
from newcomer.core.times import DAY, EARLIEST_DATE, are_past_dates
from newcomer.recommender.filters import Facets
from newcomer.recommender.repurchase import RepurchaseModel
from newcomer.recommender.search import KnowledgeGraph, WordIndex

# These need SciPy, which a plain list may not.
if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from newcomer.models.content import ContentScorer

# An item is new for so long, but for no more than this share of the time that the data covers.
_NEW_FOR, _NEW_FOR_SHARE = 30 * DAY, 0.2
# The values of `ModelContext.newness`.
OLD, UNTRIED, LATELY_LISTED, ADDED = range(4)


T = TypeVar("T")


def _shared(work: Callable[["ModelContext"], T]) -> "cached_property[T]":
    """For what depends on the data alone, and so outlasts a scorer."""

    def once(context: "ModelContext") -> T:
        if work.__name__ not in context._from_data:
            context._from_data[work.__name__] = work(context)
        found: T = context._from_data[work.__name__]
        return found

    return cached_property(once)


class ModelContext:
    def __init__(self, model: Model, dataset: Dataset, scorer: Scorer) -> None:
        self.model, self.dataset, self.scorer = model, dataset, scorer
        self.catalog = dataset.catalog
        self.visible_items = np.flatnonzero(~self.catalog.hidden)
        self.facets, self.products = Facets(self.catalog.attributes), self.catalog.products()
        self._from_data: dict[str, Any] = {}

    def with_scorer(self, scorer: Scorer) -> "ModelContext":
        context = copy(self)
        context.scorer = scorer
        vars(context).pop("stranger_scores", None)
        return context

    def with_catalog(self, catalog: Catalog, scorer: Scorer) -> "ModelContext":
        """For a catalog that grew from this one. What depends on the events alone is shared."""
        context = ModelContext(self.model, replace(self.dataset, catalog=catalog), scorer)
        kept = self._from_data.keys() & {"latest_time", "_first_events"}
        context._from_data = {name: self._from_data[name] for name in kept}
        return context

    def with_hidden(self, hidden: Mask) -> "ModelContext":
        context = copy(self)
        context.catalog = replace(self.catalog, hidden=hidden)
        context.dataset = replace(self.dataset, catalog=context.catalog)
        context.visible_items = np.flatnonzero(~hidden)
        return context

    @cached_property
    def stranger_scores(self) -> Floats:
        return self.scorer.score(STRANGER, np.arange(len(self.catalog))).ravel()

    @_shared
    def like_counts(self) -> Ints:
        return self.dataset.like_counts()

    @_shared
    def latest_time(self) -> float:
        """The latest that two people's events reach, so that one wrong clock cannot move it."""
        events = self.dataset.profiles
        latest = np.fmax.reduceat(events.times, events.starts[:-1][events.lengths > 0])
        last_two = np.sort(latest[~np.isnan(latest)])[-2:]
        return float(last_two[0]) if len(last_two) else -np.inf

    @property
    def now(self) -> float:
        """The log's time."""
        return max(self.latest_time, self.scorer.now)

    @_shared
    def newness(self) -> Ints:
        """An item is as old as its `listed_at`, or else its first event.

        With neither, it is new if it was added after the fit, or if nobody has tried it yet.
        """
        (first, tried), count = self._first_events, len(self.catalog)
        listed_at = self.catalog.listing_times()
        first = np.append(first, np.full(count - len(first), np.nan))
        now = float(listed_at.max(initial=self.latest_time, where=are_past_dates(listed_at)))
        born = np.where(np.isnan(listed_at), first, listed_at)
        is_late = np.where(
            np.isnan(listed_at), _are_late(first, self.latest_time), _are_late(born, now)
        )
        is_added = np.arange(count) >= (self.dataset.fitted_items or count)
        is_untried = np.isnan(born) & ~np.pad(tried, (0, count - len(tried)))
        kinds = is_added & (is_late | np.isnan(born)), is_late, is_untried
        return np.select(kinds, (ADDED, LATELY_LISTED, UNTRIED), OLD)

    @_shared
    def _first_events(self) -> tuple[Floats, Mask]:
        """The time of each item's first event, and whether it has any."""
        events, first = self.dataset.profiles, np.full(len(self.catalog), np.nan)
        np.fmin.at(first, events.items, events.times)
        return first, np.bincount(events.items, minlength=len(first)) > 0

    @_shared
    def is_new(self) -> Mask:
        return np.asarray(self.newness != OLD)

    @_shared
    def repurchases(self) -> RepurchaseModel:
        return RepurchaseModel(self.dataset.profiles, len(self.catalog))

    @_shared
    def graph(self) -> KnowledgeGraph:
        return KnowledgeGraph(self.catalog)

    @_shared
    def words(self) -> WordIndex:
        return WordIndex(self.graph)

    @_shared
    def content(self) -> "ContentScorer":
        from newcomer.models.content import ContentScorer

        return ContentScorer.of(self.catalog)

    @_shared
    def item_vectors(self) -> "csr_array":
        """A row of length one for each item: half its content, and half who likes it."""
        from scipy.sparse import hstack

        fans = self.dataset.profiles.likes.matrix(len(self.catalog)).T
        return unit_rows(hstack([self.content.terms, unit_rows(fans)], "csr"))


def _are_late(times: Floats, now: float) -> Mask:
    """Numbers that are no dates go by their share of the whole alone."""
    if np.isnan(times).all():
        return np.zeros(len(times), bool)
    window = _NEW_FOR_SHARE * max(now - float(np.nanmin(times)), 0)
    is_late: Mask = times > now - (min(window, _NEW_FOR) if now >= EARLIEST_DATE else window)
    return is_late


def unit_rows(matrix: "csr_array") -> "csr_array":
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return (matrix / np.maximum(lengths, 1e-9)[:, np.newaxis]).tocsr().astype(np.float32)
