"""What `fit` returns."""

from abc import ABC, abstractmethod

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored

# How much of a stranger's score `similar` discounts. With none, bestsellers resemble everything;
# with all of it, the most obscure items do.
_POPULARITY_DISCOUNT = 0.5


class Scorer(Stored, ABC):
    """A fitted model: a frozen dataclass of NumPy arrays that scores profiles without PyTorch.

    It knows items by position, and nothing of ids, filters or top-k.
    """

    @abstractmethod
    def score(self, profiles: Profiles, items: Ints) -> Floats:
        """A new profiles × items array of finite scores. None depends on another row or column.

        For the rating task, a score is the predicted rating.
        """

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        """As `score`, with -inf in the `barred` rows and columns.

        A model that is slow to score everything may also give -inf to what it can tell is not
        among a person's best `k`.
        """
        scores = self.score(profiles, items)
        scores[barred] = -np.inf
        return scores

    def updated(self, dataset: Dataset, changed: Ints) -> "Scorer":
        """A scorer for `dataset`, which grew from the one before, without training.

        `changed` are the items that are new or edited, or have new triples or events, in
        ascending order. Adding an item changes no score of the others.
        """
        return self

    def observed(self, events: EventBatch) -> "Scorer":
        """A scorer that also knows these events, of items that it knows. This one stays as it is.

        The result depends on the sequence of events alone, and not on how they were batched.
        """
        return self

    def reassigned(self, heirs: Heirs) -> "Scorer":
        """As if these people's events had been their heirs', or had never come."""
        return self

    @property
    def live(self) -> Stored | None:
        """All that `observed` and `reassigned` change, which a service keeps snapshots of."""
        return None

    def with_live(self, live: Stored | None) -> "Scorer":
        return self

    @property
    def now(self) -> float:
        """The time of the log that it follows, if it follows one."""
        return -np.inf

    def trending(self, items: Ints) -> Mask:
        """Which of the items are far more liked now than they usually are."""
        return np.zeros(len(items), bool)

    def similar(self, sources: Ints, items: Ints) -> Floats:
        """Sources × items: how much liking the source speaks for the item."""
        fans = Profiles.liking([*sources[:, np.newaxis], []])
        scores = self.score(fans, items)
        lifted: Floats = scores[:-1] - _POPULARITY_DISCOUNT * scores[-1]
        return lifted
