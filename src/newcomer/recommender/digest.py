"""What a recommender works out once, when a call first needs it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.recommender.facets import Facets
from newcomer.recommender.neighbours import Neighbours
from newcomer.recommender.scoring import STRANGER

# These need SciPy, which a plain list may not.
if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from newcomer.models.content import ContentScorer
    from newcomer.recommender.panel import Panel
    from newcomer.recommender.wishes import WordIndex

# An item is new until more people than this have met it.
MOST_PEOPLE_OF_NEW = 2


@dataclass(frozen=True, eq=False)
class Digest:
    model: Model
    dataset: Dataset
    scorer: Scorer

    @cached_property
    def shown(self) -> Ints:
        return np.flatnonzero(~self.dataset.catalog.hidden)

    @cached_property
    def usual_scores(self) -> Floats:
        """What a stranger gets."""
        return self.scorer.score(STRANGER, np.arange(len(self.dataset.catalog))).ravel()

    @cached_property
    def like_counts(self) -> Ints:
        return self.dataset.like_counts()

    @cached_property
    def new(self) -> Flags:
        reach = self.dataset.profiles.reach
        return np.pad(reach, (0, len(self.dataset.catalog) - len(reach))) <= MOST_PEOPLE_OF_NEW

    @cached_property
    def facets(self) -> Facets:
        return Facets(self.dataset.catalog.attributes)

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours.of(self.dataset.catalog)

    @cached_property
    def words(self) -> "WordIndex":
        from newcomer.recommender.wishes import WordIndex

        return WordIndex.of(self.dataset.catalog, self.neighbours)

    @cached_property
    def content(self) -> "ContentScorer":
        from newcomer.models.content import ContentScorer

        return ContentScorer.of(self.dataset.catalog)

    @cached_property
    def traits(self) -> "csr_array":
        """A row of length one for each item: half its content, and half who likes it."""
        from scipy import sparse

        from newcomer.recommender.panel import unit_rows

        fans = self.dataset.profiles.likes.matrix(len(self.dataset.catalog)).T
        return unit_rows(sparse.hstack([self.content.terms, unit_rows(fans)], "csr"))

    @cached_property
    def panel(self) -> "Panel":
        from newcomer.recommender.panel import Panel

        return Panel.of(self.dataset)
