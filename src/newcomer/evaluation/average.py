"""Each item's mean rating: for ratings, what `popular` is for lists."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model, Task
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer

# Each item counts as having this many more ratings at the overall mean.
_DAMPING = 5


class Average(Model):
    """Each item's mean rating, the same for everyone."""

    name = "average"
    tasks = ("rating",)
    personal = False

    task: Task = "rating"

    def fit(self, dataset: Dataset) -> Scorer:
        rated, size = dataset.profiles.rated, len(dataset.catalog) + 1
        sums = np.bincount(rated.items, rated.ratings, size)
        counts = np.bincount(rated.items, minlength=size)
        return _Means((sums + _DAMPING * sums.sum() / max(counts.sum(), 1)) / (counts + _DAMPING))


@dataclass(frozen=True, eq=False)
class _Means(Scorer):
    """The last entry is the overall mean, and stands for every new item."""

    means: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return np.tile(self.means.take(items, mode="clip"), (len(profiles), 1))
