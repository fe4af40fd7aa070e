"""What the catalog alone says: TF-IDF terms, each item's nearest by them, and dense vectors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.core.catalog import Catalog
from newcomer.core.profiles import Profiles
from newcomer.core.receipts import Hashes, hashed
from newcomer.core.stored import Stored
from newcomer.models.blend.sources import ContentArrays
from newcomer.models.content import PrincipalAxes
from newcomer.models.live.votes import Csr, greatest
from newcomer.numeric.vocabulary import ColumnTerms, Vocabulary

_WORDS = 200
# Terms that come after the fit share so many columns, by their hashes.
_SPARE_COLUMNS = 1 << 18
# The "2" of two titles is their rarest word, yet does not make them alike.
_SHORT_NUMBER, _NUMBER_WEIGHT = 3, 0.5
_NEAREST, _FEWEST_NEAREST, _CELLS = 100, 20, 1e7
_NEAREST_ADDED = 20
# About so many products are spent on the nearest items, at a fit and among the added items.
_WORK, _WORK_ON_ADDED = 3e9, 3e7


@dataclass(frozen=True, eq=False)
class ContentKnn(Stored):
    """Items as unit rows of TF-IDF `terms`, of their attributes or of their graph neighbours.

    `nearest` is items × the items known at the fit, and holds squared cosines, closest first. So
    adding an item changes nothing for those. The items that were `added` or edited since are
    also compared with each other, by terms that the fit never saw too.
    """

    source: Literal["attributes", "graph"]
    ranges: dict[str, ColumnTerms]
    hashes: Hashes
    rarity: Floats
    terms: sparse.csr_array
    lengths: Floats
    nearest: sparse.csr_array
    # The root mean square of one item's votes.
    spread: float
    added: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def fit(cls, source: Literal["attributes", "graph"], catalog: Catalog) -> "ContentKnn":
        count, columns = len(catalog), catalog.attributes.columns
        ranges = {n: ColumnTerms.learn(c, 1, 0) for n, c in columns.items() if c.kind == "number"}
        uses = _uses(source, ranges, catalog, np.arange(count))
        hashes, holders = np.unique(uses[1], return_counts=True)
        rarity = (1 + np.log((1 + count) / (1 + np.append(holders, 1)))).astype(np.float32)
        terms, lengths = _rows(count, *uses, hashes, rarity)
        nearest = _nearest(terms, np.arange(count), np.arange(count), _kept(count), _WORK)
        spread = float(np.linalg.norm(nearest.data)) / count or 1.0
        return cls(source, ranges, hashes, rarity, terms, lengths, nearest, spread)

    def updated(self, catalog: Catalog, changed: Ints) -> "ContentKnn":
        uses = _uses(self.source, self.ranges, catalog, changed)
        given, lengths = _rows(len(changed), *uses, self.hashes, self.rarity)
        known, old = self.nearest.shape
        differs = changed >= known
        differs[~differs] = abs(given[~differs] - self.terms[changed[~differs]]).sum(axis=1) > 1e-4
        if not differs.any():
            return self
        changed, rows = changed[differs], np.arange(len(catalog))
        rows[changed] = known + np.arange(len(changed))
        terms = _compact(sparse.vstack([self.terms, given[differs]], "csr")[rows])
        found = _nearest(terms, changed, np.arange(old), _kept(old), _WORK)
        nearest = sparse.vstack([self.nearest, found], "csr")[rows]
        lengths, added = (
            np.append(self.lengths, lengths[differs])[rows],
            np.union1d(self.added, changed),
        )
        return replace(self, terms=terms, lengths=lengths, nearest=_compact(nearest), added=added)

    @cached_property
    def votes(self) -> sparse.csr_array:
        """An old item votes for those that it is nearest to, an added one for its nearest."""
        count, old = self.nearest.shape
        own, rows = self.nearest[self.added], np.arange(count)
        own.resize(len(self.added), count)
        among = _nearest(self.terms, self.added, self.added, _NEAREST_ADDED, _WORK_ON_ADDED)
        spread = sparse.csr_array((among.data, self.added[among.indices], among.indptr), own.shape)
        rows[self.added] = old + np.arange(len(self.added))
        return _compact(sparse.vstack([self.nearest.T.tocsr(), own.maximum(spread)], "csr")[rows])

    @cached_property
    def arrays(self) -> ContentArrays:
        closeness = np.bincount(rows_of(self.nearest.indptr), self.nearest.data, len(self.lengths))
        term_features = np.log1p([np.diff(self.terms.indptr), closeness]).astype(np.float32)
        return ContentArrays(Csr.of(self.votes), Csr.of(self.nearest), term_features, self.spread)


@dataclass(frozen=True, eq=False)
class ItemFeatures(Stored):
    """`text` has the vectors of each item's text and picture, and its own, on their `axes`."""

    attributes: ContentKnn
    graph: ContentKnn
    axes: PrincipalAxes
    text: Floats

    @classmethod
    def fit(cls, catalog: Catalog, profiles: Profiles | None = None) -> "ItemFeatures":
        axes = PrincipalAxes.fit(catalog, profiles)
        by_terms = ContentKnn.fit("attributes", catalog), ContentKnn.fit("graph", catalog)
        return cls(*by_terms, axes, axes.project(catalog, np.arange(len(catalog))))

    def __len__(self) -> int:
        return len(self.text)

    def updated(self, catalog: Catalog, changed: Ints) -> "ItemFeatures":
        text = self.axes.project(catalog, changed)
        by_terms = self.attributes.updated(catalog, changed), self.graph.updated(catalog, changed)
        return ItemFeatures(*by_terms, self.axes, with_rows(self.text, changed, text))

    def terms(self, items: Ints) -> sparse.csr_array:
        """Unit rows of both kinds of term together."""
        both = self.attributes, self.graph
        lengths = np.hypot(*(each.lengths[items] for each in both)).clip(1e-9)
        parts = [each.terms[items] * (each.lengths[items] / lengths)[:, None] for each in both]
        return _compact(sparse.hstack(parts, "csr"))


def with_rows(table: Floats, positions: Ints, rows: Floats) -> Floats:
    """A copy, which grows if the positions pass its end."""
    grown = np.zeros((max(len(table), positions.max(initial=-1) + 1), table.shape[1]), np.float32)
    grown[: len(table)], grown[positions] = table, rows
    return grown


def affordable(usual: int, least: int, item_count: int, total: float) -> int:
    """So much for each item, or less where that would come to more than the `total`."""
    return int(np.clip(total // max(item_count, 1), least, usual))


def _kept(item_count: int) -> int:
    return affordable(_NEAREST, _FEWEST_NEAREST, item_count, _CELLS)


def _compact(matrix: sparse.csr_array) -> sparse.csr_array:
    parts = matrix.data.astype("f4"), matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return sparse.csr_array(parts, matrix.shape)


def _uses(
    source: str, ranges: dict[str, ColumnTerms], catalog: Catalog, items: Ints
) -> tuple[Ints, Hashes, Floats]:
    """For each use of a term by one of the ascending items: its row, the term's hash, a weight."""
    if source == "graph":
        # Entities have negative numbers, which clip to the first place.
        is_asked = np.zeros(len(catalog) + 1, bool)
        is_asked[items + 1] = True
        heads, tails = catalog.triples[:, 0], catalog.triples[:, 2]
        near = is_asked.take(heads + 1, mode="clip") | is_asked.take(tails + 1, mode="clip")
        heads, tails = heads[near], tails[near]
        owners = np.concatenate([heads, tails, heads, tails]).astype(np.int64)
        others = np.concatenate([tails, heads, heads, tails]).astype(np.uint32)
        pairs = np.unique((owners << 32 | others)[np.isin(owners, items)])
        nodes = (pairs & 0xFFFFFFFF).astype(np.uint64)
        return items.searchsorted(pairs >> 32), nodes, np.ones(len(pairs), np.float32)
    table = catalog.attributes.take(items)
    learned = Vocabulary.learn(table, words=_WORDS).columns
    columns = {name: terms for name, terms in learned.items() if terms.kind != "number"} | ranges
    terms = [(column, each.kind, name) for column, each in columns.items() for name in each.names]
    hashes = hashed(f"{column}\0{name}" for column, _, name in terms)
    is_number = [k == "text" and n.isdigit() and len(n) <= _SHORT_NUMBER for _, k, n in terms]
    uses = Vocabulary(columns).matrix(table).tocoo()
    return uses.row, hashes[uses.col], np.where(is_number, _NUMBER_WEIGHT, 1)[uses.col]


def _rows(
    count: int, rows: Ints, terms: Hashes, weights: Floats, known: Hashes, rarity: Floats
) -> tuple[sparse.csr_array, Floats]:
    """Unit rows and their former lengths. The last `rarity` is for terms that are not `known`."""
    columns = known.searchsorted(terms)
    is_new = np.append(known, np.uint64(2**64 - 1))[columns] != terms
    values = weights * rarity[np.where(is_new, -1, columns)]
    columns[is_new] = len(known) + (terms[is_new] % np.uint64(_SPARE_COLUMNS)).astype(np.int64)
    lengths = np.sqrt(np.bincount(rows, values**2, count)).astype(np.float32)
    shape = (count, len(known) + _SPARE_COLUMNS)
    return _compact(sparse.csr_array((values / lengths[rows], (rows, columns)), shape)), lengths


def _nearest(
    terms: sparse.csr_array, items: Ints, others: Ints, kept: int, work: float
) -> sparse.csr_array:
    """`items` × the ascending `others`: the squared cosines of each one's nearest but itself."""
    rows, shape = terms[items], (len(items), len(others))
    if not (rows.nnz and len(others)):
        return _compact(sparse.csr_array(shape))
    holders = terms[others].T.tocsr()
    places = others.searchsorted(items)
    own = np.where(others.take(places, mode="clip") == items, places, -1)
    most = affordable(len(others), 2 * kept, holders.nnz, work)
    asked, held = ((each.indptr, each.indices, each.data) for each in (rows, holders))
    found, cosines = np.zeros((len(items), kept), np.int32), np.zeros((len(items), kept), "f4")
    _search(asked, held, len(others), places, own, most, found, cosines)
    order = np.argsort(-cosines, axis=1, kind="stable")
    found, cosines = (np.take_along_axis(each, order, axis=1) for each in (found, cosines))
    starts = np.append(0, np.count_nonzero(cosines, axis=1).cumsum())
    return _compact(
        sparse.csr_array((cosines[cosines > 0] ** 2, found[cosines > 0], starts), shape)
    )


@njit(cache=True, nogil=True)
def _search(
    rows: tuple[Ints, Ints, Floats],
    holders: tuple[Ints, Ints, Floats],
    width: int,
    places: Ints,
    own: Ints,
    most: int,
    found: Ints,
    cosines: Floats,
) -> None:
    """Of a term's holders, it reads the `most` that lie around the item in the catalog."""
    totals, touched = np.zeros(width, np.float32), np.empty(width + 1, np.uint32)
    (starts, others, values), sums = holders, np.empty(width, np.float32)
    for row in range(len(found)):
        count = 0
        for use in range(rows[0][row], rows[0][row + 1]):
            first, end, weight = starts[rows[1][use]], starts[rows[1][use] + 1], rows[2][use]
            if end - first > most:
                middle = first + np.searchsorted(others[first:end], places[row])
                first = max(min(middle - most // 2, end - most), first)
                end = first + most
            for cell in range(np.uint64(first), np.uint64(end)):
                touched[count] = other = np.uint32(others[cell])
                count += totals[other] == 0
                totals[other] += weight * values[cell]
        if own[row] >= 0:
            totals[own[row]] = 0
        for n in range(count):
            sums[n], totals[touched[n]] = totals[touched[n]], 0
        for place, n in enumerate(greatest(sums[:count], found.shape[1])):
            found[row, place], cosines[row, place] = touched[n], sums[n]
