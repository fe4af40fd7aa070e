"""Which people and items sit out while the signals are fitted for rehearsals."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset

_PARTS = 5
_FEWEST_PEOPLE, _ENOUGH_PEOPLE, _MOST_PEOPLE = 60, 3000, 6000
_HIDDEN_SHARE = 0.12
# This share of the hidden items is barely seen, and gets back a random share of its likes.
_BARELY_SEEN, _EXPOSURES = 0.25, (0.01, 0.5)
# Fitting the signals again costs minutes with more items than this.
_LARGE_CATALOG, _FOLDS_IF_LARGE = 8000, 2


class Fold(NamedTuple):
    people: Ints
    arrivals: Ints

    def others(self, dataset: Dataset) -> Dataset:
        return dataset.take_users(np.setdiff1d(np.arange(len(dataset.users)), self.people))

    def before(self, dataset: Dataset) -> Dataset:
        """What the signals are fitted on."""
        others = self.others(dataset)
        events = others.profiles
        return replace(others, profiles=events.where(~np.isin(events.items, self.arrivals)))

    def later(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        """The same, once the first likes of some arrivals have been added."""
        others, count = self.others(dataset), len(self.arrivals)
        chances, events = np.ones(len(dataset.catalog)), others.profiles
        exposures = np.geomspace(*_EXPOSURES, count)
        chances[self.arrivals] = rng.permutation(exposures) * (rng.random(count) < _BARELY_SEEN)
        added = rng.random(len(events.items)) < chances[events.items]
        return replace(others, profiles=events.where(added))


def folds(dataset: Dataset, rng: np.random.Generator) -> list[Fold]:
    """None, if the data is too small to learn from. No person or item is in two."""
    people = rng.permutation(np.flatnonzero(dataset.profiles.likes.lengths >= 2))
    items = rng.permutation(len(dataset.catalog))
    if len(people) < _FEWEST_PEOPLE:
        return []
    size, hidden = min(len(people) // _PARTS, _MOST_PEOPLE), int(_HIDDEN_SHARE * len(items))
    most = _FOLDS_IF_LARGE if len(items) > _LARGE_CATALOG else _PARTS
    return [
        Fold(people[n * size :][:size], np.sort(items[n * hidden :][:hidden]))
        for n in range(min(max(round(_ENOUGH_PEOPLE / size), 1), most))
    ]
