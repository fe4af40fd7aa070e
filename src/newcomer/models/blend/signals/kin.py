"""Each item's nearest lookalikes by TF-IDF, of its words and attributes or of its graph links."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.models.blend.evidence import Evidence, named
from newcomer.models.blend.signals.lookalikes import lookalikes
from newcomer.models.blend.signals.signal import Call, Material, Signal, compact, strongest
from newcomer.models.content import TfIdf

_CLOSE_KIN = 16
# Kin whose squared cosines sum to much less than this say little about an item.
_FAINT = 0.05
_VOLUME_DIGITS = 3


@dataclass(frozen=True, eq=False)
class Kin(Signal):
    """`kin` is items × the items known at `fit`, and holds squared cosines.

    Only those old items can be kin, so adding an item changes nothing for the others. Some of
    them are `edited` since.
    """

    name: str
    tf_idf: TfIdf
    terms: sparse.csr_array
    counts: Floats
    kin: sparse.csr_array
    large: bool
    edited: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(
        cls, name: str, catalog: Catalog, large: bool, tf_idf: TfIdf | None = None
    ) -> Signal | None:
        tf_idf, items = tf_idf or TfIdf.impartial(catalog), np.arange(len(catalog))
        terms = compact(tf_idf.vectors(catalog, items))
        if not terms.nnz:
            return None
        kin = lookalikes(terms, items, len(items), roughly=large)
        return cls(name, tf_idf, terms, _counts(tf_idf, catalog, items), kin, large)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        values = named(self.name, evidence.votes(self._votes))
        if "ease" in evidence.voters:
            votes = evidence.said["ease whole"]
            if evidence.columns.pool is not None:
                # An item's kin need not be in the pool.
                votes = evidence.recall(evidence.voters["ease"], 1)[0]
            values[f"{self.name} by proxy"] = (evidence.columns.of(self._proxies) @ votes.T).T
        return values

    def nominees(self, evidence: Evidence, call: Call) -> list[Ints]:
        return [call.most_voted(evidence.weights[1], self._votes)]

    def traits(self) -> dict[str, Floats]:
        return {
            f"{self.name} count": np.log1p(self.counts),
            f"{self.name} closeness": np.sqrt(self.kin.sum(axis=1)),
        }

    def likeness(self, evidence: Evidence) -> Floats:
        return evidence.votes(self._votes, 1)

    def updated(self, dataset: Dataset, changed: Ints) -> Signal:
        rows = np.arange(len(dataset.catalog))
        rows[changed] = self.terms.shape[0] + np.arange(len(changed))

        def replaced(table: sparse.csr_array, given: sparse.csr_array) -> sparse.csr_array:
            return compact(sparse.vstack([table, given], "csr")[rows])

        terms = replaced(self.terms, self.tf_idf.vectors(dataset.catalog, changed))
        counts = np.append(self.counts, _counts(self.tf_idf, dataset.catalog, changed))[rows]
        kin = replaced(self.kin, lookalikes(terms, changed, self.kin.shape[1], roughly=self.large))
        old = changed[changed < kin.shape[1]]
        edited = np.union1d(self.edited, old[abs(terms[old] - self.terms[old]).sum(axis=1) > 1e-4])
        return replace(self, terms=terms, counts=counts, kin=kin, edited=edited)

    @cached_property
    def _votes(self) -> sparse.csr_array:
        """An old item votes for those whose kin it is, a later or edited one for its own kin."""
        count, old = self.kin.shape
        own = np.concatenate([np.arange(old, count), self.edited])
        later, rows = self.kin[own], np.arange(count)
        later.resize(len(own), count)
        rows[own] = old + np.arange(len(own))
        return compact(sparse.vstack([self.kin.T, later], "csr")[rows])

    @cached_property
    def _proxies(self) -> sparse.csr_array:
        """The weights of a mean over each item's closest kin."""
        close = strongest(self.kin, _CLOSE_KIN)
        return compact(close * (1 / (close.sum(axis=1) + _FAINT))[:, np.newaxis])


def _counts(tf_idf: TfIdf, catalog: Catalog, items: Ints) -> Floats:
    """How fully an item is described tells how well known it is."""
    known, unknown = tf_idf.uses(catalog, items)
    counts: Floats = unknown + np.diff(known.indptr)
    return counts


def _by_attributes(catalog: Catalog, large: bool) -> Signal | None:
    return Kin.of("attributes", replace(catalog, triples=catalog.triples[:0]), large)


def _without_volumes(catalog: Catalog, large: bool) -> Signal | None:
    """The "2" of two titles is their rarest word, yet does not make them alike."""
    catalog = replace(catalog, triples=catalog.triples[:0])
    tf_idf = TfIdf.impartial(catalog)
    volumes = [
        terms.kind == "text" and name.isdigit() and len(name) <= _VOLUME_DIGITS
        for terms in tf_idf.vocabulary.columns.values()
        for name in terms.names
    ]
    rarity = np.where(volumes, np.float32(1), tf_idf.rarity)
    return Kin.of("attributes", catalog, large, replace(tf_idf, rarity=rarity))


def _by_graph(catalog: Catalog, large: bool) -> Signal | None:
    return Kin.of("graph", replace(catalog, attributes=Table(len(catalog))), large)


def attributes(material: Material) -> Signal | None:
    return material.once(_without_volumes if material.small else _by_attributes, material.large)


def graph(material: Material) -> Signal | None:
    return material.once(_by_graph, material.large)
