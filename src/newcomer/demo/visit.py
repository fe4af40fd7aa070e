"""A visit to show: what a newcomer clicks, and a product that the model first meets afterwards."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.data.frames import from_frames
from newcomer.data.sources import Source
from newcomer.models.content import ContentScorer

_CLICKS = 3
_BESTSELLERS = 10
_NEIGHBOURS = 20


@dataclass(frozen=True)
class Visit:
    clicks: tuple[str, ...]
    arrival: str

    @classmethod
    def likely_in(cls, dataset: Dataset) -> "Visit":
        """A well-known item that is no bestseller, and others that its fans like.

        The arrival is the one among those that looks most like the clicks.
        """
        catalog, counts = dataset.catalog, dataset.like_counts()
        shown = _one_of_each_product(catalog, counts)
        if len(shown) < _CLICKS + 2:
            cause = f"the demo needs {_CLICKS + 2} items, and the data has {len(shown)}"
            raise InputError(cause, "Give more, or use `newcomer fit`, which takes any number.")
        first = _best_first(shown, counts[shown].astype(float))[min(_BESTSELLERS, len(shown) // 2)]
        others = shown[shown != first]

        likes = dataset.profiles.likes
        fans = likes.take(likes.people[likes.items == first])
        shared = np.bincount(fans.items, minlength=len(catalog)) / np.sqrt(counts.clip(1))
        content = ContentScorer.of(catalog)
        # Looks only break ties, as in data with no likes at all.
        others = _best_first(others, content.score(Profiles.liking([[first]]), others)[0])
        near = _best_first(others, shared[others])[:_NEIGHBOURS]

        clicks, rest = np.append(first, near[: _CLICKS - 1]), near[_CLICKS - 1 :]
        arrival = _best_first(rest, content.score(Profiles.liking([clicks]), rest)[0])[0]
        return cls(tuple(catalog.items.take(clicks)), catalog.items[arrival])

    def split(self, dataset: Dataset) -> tuple[Dataset, Source]:
        """The data with no trace of the arrival or its variants, and the arrival's listing."""
        catalog, products = dataset.catalog, _products(dataset.catalog)
        arrival = int(catalog.items.find([self.arrival])[0])
        kept = np.flatnonzero(is_kept := products != products[arrival])
        events = dataset.profiles.where(is_kept[dataset.profiles.items])
        profiles = events.with_items(kept.searchsorted(events.items).astype(events.items.dtype))
        before = replace(dataset, catalog=catalog.take(kept), profiles=profiles)
        return before, _listing(catalog, arrival)


def _products(catalog: Catalog) -> Ints:
    products = catalog.products()
    return np.arange(len(catalog)) if products is None else products


def _one_of_each_product(catalog: Catalog, counts: Ints) -> Ints:
    """The most liked variant that is not hidden. A list never has a second one."""
    shown = np.flatnonzero(~catalog.hidden)
    shown = _best_first(shown, counts[shown].astype(float))
    return np.sort(shown[np.unique(_products(catalog)[shown], return_index=True)[1]])


def _best_first(items: Ints, scores: Floats) -> Ints:
    return items[np.argsort(-scores, kind="stable")]


def _listing(catalog: Catalog, item: int) -> Source:
    def name(end: int) -> str:
        return catalog.items[end] if end >= 0 else catalog.entities[~end]

    own = catalog.triples[(catalog.triples[:, ::2] == item).any(axis=1)].tolist()
    triples = [(name(head), catalog.relations[kind], name(tail)) for head, kind, tail in own]
    cells = catalog.attributes.row(item)
    if column := catalog.attributes.column_called("image"):
        # A frame is not in the folder that has the picture's file.
        (cells[column],) = catalog.thumbnails(np.array([item]))
    return from_frames(
        items=pl.DataFrame([{"item": name(item), **cells}]),
        graph=pl.DataFrame(triples, ["head", "relation", "tail"], orient="row") if own else None,
    )
