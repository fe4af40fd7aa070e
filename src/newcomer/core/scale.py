"""What a rating means."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.stored import Stored

LIKE, SEEN, DISLIKE = 1, 0, -1


@dataclass(frozen=True)
class Scale(Stored):
    """Ratings run from `low` to `high`.

    Above `neutral` is a like, below it a dislike, and `neutral` itself is only seen. With
    `liked_from`, that rating and all above it are likes instead.
    """

    low: float
    high: float
    liked_from: float | None = None

    @property
    def neutral(self) -> float:
        """Three stars in five: the middle, except that half stars do not move it."""
        return 3.0 if self.high == 5 and 0 <= self.low <= 1 else (self.low + self.high) / 2

    def opinions(self, ratings: Floats) -> Ints:
        liked = ratings > self.neutral if self.liked_from is None else ratings >= self.liked_from
        return np.where(liked, LIKE, np.where(ratings < self.neutral, DISLIKE, SEEN)).astype("i1")


# For ratings that come to a model which was fitted without any.
FIVE_STARS = Scale(0.0, 5.0)
