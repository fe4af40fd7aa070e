"""A group's people in bins, as in figure 3 of GInRec's paper."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles

TITLES = {
    "history": "Likes shown",
    "popularity": "Share of those likes that are of popular items",
    "history-equal-likes": "Likes shown, in bins that hold as many likes each",
}
_LENGTHS = (0, 5, 10, 20, 50, 100, 200)
_POPULARITY_BINS, _EQUAL_BINS = 5, 4


class Bin(NamedTuple):
    by: str
    label: str
    people: Ints


def bins(shown: Profiles, train: Dataset) -> Iterator[Bin]:
    likes = shown.likes
    yield from _by_length("history", likes.lengths, np.array(_LENGTHS))
    yield from _by_popularity(likes, train.like_counts())
    lengths = np.sort(likes.lengths)
    marks = lengths.sum() * np.arange(_EQUAL_BINS) / _EQUAL_BINS
    lows = np.unique(lengths[np.searchsorted(np.cumsum(lengths), marks)])
    yield from _by_length("history-equal-likes", likes.lengths, lows)


def _by_length(by: str, lengths: Ints, lows: Ints) -> Iterator[Bin]:
    places = np.searchsorted(lows, lengths, side="right") - 1
    for place, low in enumerate(lows):
        label = f"{low}+" if low == lows[-1] else f"{low}-{lows[place + 1] - 1}"
        yield Bin(by, label, np.flatnonzero(places == place))


def _by_popularity(likes: Profiles, counts: Ints) -> Iterator[Bin]:
    """The popular items are the most liked ones that together hold half of the training likes."""
    falling = np.sort(counts)[::-1]
    fewest = falling[np.searchsorted(np.cumsum(falling), counts.sum() / 2)] if len(counts) else 0
    popular = np.bincount(
        likes.people[np.isin(likes.items, np.flatnonzero(counts >= fewest))], minlength=len(likes)
    )
    places = _POPULARITY_BINS * popular // np.maximum(likes.lengths, 1)
    places, step = np.minimum(places, _POPULARITY_BINS - 1), 100 // _POPULARITY_BINS
    for place in range(_POPULARITY_BINS):
        people = np.flatnonzero((places == place) & (likes.lengths > 0))
        yield Bin("popularity", f"{place * step}-{(place + 1) * step}%", people)
