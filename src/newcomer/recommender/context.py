"""A fitted model, and what is worked out from it once, when a call first needs it."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.profiles import STRANGER
from newcomer.core.scorer import Scorer
from newcomer.recommender.filters import Facets
from newcomer.recommender.search import KnowledgeGraph, WordIndex

# These need SciPy, which a plain list may not.
if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from newcomer.models.content import ContentScorer

# An item is new until more people than this have interacted with it.
_MOST_PEOPLE_OF_NEW = 2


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
        self.facets = Facets(self.catalog.attributes)
        self._from_data: dict[str, Any] = {}

    def with_scorer(self, scorer: Scorer) -> "ModelContext":
        context = copy(self)
        context.scorer = scorer
        vars(context).pop("stranger_scores", None)
        return context

    @cached_property
    def stranger_scores(self) -> Floats:
        return self.scorer.score(STRANGER, np.arange(len(self.catalog))).ravel()

    @_shared
    def like_counts(self) -> Ints:
        return self.dataset.like_counts()

    @_shared
    def is_new(self) -> Mask:
        reach = self.dataset.profiles.people_per_item
        return np.pad(reach, (0, len(self.catalog) - len(reach))) <= _MOST_PEOPLE_OF_NEW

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


def unit_rows(matrix: "csr_array") -> "csr_array":
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    return (matrix / np.maximum(lengths, 1e-9)[:, np.newaxis]).tocsr().astype(np.float32)
