"""Learning across variants, for any model: it is fitted on products, and never sees a variant."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask, places_in_row, starts_of
from newcomer.core.dataset import Dataset
from newcomer.core.events import EventBatch, Heirs
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.numeric.topk import left_out

# Just enough of a score to break a tie in single precision.
_TIE_BREAK, _LAST_PLACE = 2.0**-22, 50


def fit_on_products(dataset: Dataset, fit: Callable[[Dataset], Scorer]) -> Scorer:
    if (firsts := dataset.catalog.products()) is None:
        return fit(dataset)
    products = np.unique(firsts, return_inverse=True)[1].astype(np.int32)
    places = np.empty(len(products), np.int32)
    order = np.lexsort((-dataset.like_counts(), products))
    places[order] = places_in_row(starts_of(np.bincount(products))).clip(max=_LAST_PLACE)
    return VariantScorer(fit(_by_product(dataset, products)), products, places)


@dataclass(frozen=True, eq=False)
class VariantScorer(Scorer):
    """Each item has the score of its product, which is its position in the `scorer`'s catalog.

    `places` orders a product's variants, the most liked first. An item stays with the product
    that it came with, until the next fit.
    """

    scorer: Scorer
    products: Ints
    places: Ints

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        products, columns = self._distinct(items)
        return self._spread(self.scorer.score(self._pooled(profiles), products), items, columns)

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        """A barred variant bars its product, unless the person has another that may come again."""
        (products, columns), owned = self._distinct(items), left_out(profiles)
        found = items.searchsorted(owned.items).clip(max=len(items) - 1)
        is_repeat = np.zeros((len(profiles), len(items)), bool)
        is_listed = items[found] == owned.items
        is_repeat[owned.people[is_listed], found[is_listed]] = True
        is_repeat[barred] = False
        is_barred = np.zeros((len(profiles), len(products)), bool)
        is_barred[barred[0], columns[barred[1]]] = True
        people, repeated = is_repeat.nonzero()
        is_barred[people, columns[repeated]] = False
        rows, cells = is_barred.nonzero()
        scores = self.scorer.shortlisted(self._pooled(profiles), products, (rows, cells), k)
        scores = self._spread(scores, items, columns)
        scores[barred] = -np.inf
        return scores

    def similar(self, sources: Ints, items: Ints) -> Floats:
        products, columns = self._distinct(items)
        return self._spread(self.scorer.similar(self.products[sources], products), items, columns)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        known, count = len(self.products), len(dataset.catalog)
        firsts = dataset.catalog.products()
        firsts = np.arange(known, count) if firsts is None else firsts[known:]
        is_first = firsts == np.arange(known, count)
        products = np.append(self.products, self.products.max() + is_first.cumsum()).astype("i4")
        products[known:] = products[firsts]
        places = np.append(self.places, np.where(is_first, 0, _LAST_PLACE))
        scorer = self.scorer.updated(_by_product(dataset, products), np.unique(products[changed]))
        return VariantScorer(scorer, products, places)

    def observed(self, events: EventBatch) -> Scorer:
        pooled = events._replace(items=self.products[events.items])
        return replace(self, scorer=self.scorer.observed(pooled))

    def reassigned(self, heirs: Heirs) -> Scorer:
        return replace(self, scorer=self.scorer.reassigned(heirs))

    @property
    def live(self) -> Stored | None:
        return self.scorer.live

    def with_live(self, live: Stored | None) -> Scorer:
        return replace(self, scorer=self.scorer.with_live(live))

    @property
    def now(self) -> float:
        return self.scorer.now

    def trending(self, items: Ints) -> Mask:
        return self.scorer.trending(self.products[items])

    def _pooled(self, profiles: Profiles) -> Profiles:
        return profiles.with_items(self.products[profiles.items])

    def _distinct(self, items: Ints) -> tuple[Ints, Ints]:
        """The items' products, ascending, and each item's place among them. It needs no sort."""
        is_asked = np.bincount(products := self.products[items]) > 0
        return np.flatnonzero(is_asked), is_asked.cumsum()[products] - 1

    def _spread(self, scores: Floats, items: Ints, columns: Ints) -> Floats:
        scores = scores.take(columns, axis=1)
        scores *= 1 - np.sign(scores) * (_TIE_BREAK * self.places[items]).astype(np.float32)
        return scores


def _by_product(dataset: Dataset, products: Ints) -> Dataset:
    """A product is described by its first variant, whose `variant_of` is an id and no feature."""
    catalog = dataset.catalog.take(np.unique(products, return_index=True)[1])
    columns = {n: c for n, c in catalog.attributes.columns.items() if n.casefold() != "variant_of"}
    hidden = np.bincount(products, ~dataset.catalog.hidden) == 0
    catalog = replace(
        catalog, attributes=replace(catalog.attributes, columns=columns), hidden=hidden
    )
    profiles = dataset.profiles.with_items(products[dataset.profiles.items])
    return replace(dataset, catalog=catalog, profiles=profiles)
