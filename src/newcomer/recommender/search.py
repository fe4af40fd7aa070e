"""Finding items by an entity of the knowledge graph, or by a wish in free text."""

from collections import defaultdict
from functools import cached_property
from itertools import chain

import numpy as np

from newcomer.core.arrays import Floats, Mask, starts_of
from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.errors import InputError, warn
from newcomer.core.words import words_in
from newcomer.recommender.query import Encode
from newcomer.recommender.word_forms import WordForms

# A word in a neighbour's name counts for less than one of the item's own.
_NEIGHBOURS_WEIGHT = 0.75
# Sentence vectors of unrelated texts often reach the first cosine, and seldom the second.
_UNRELATED, _CLOSE = 0.3, 0.5
# What a cosine above the first counts for, where having every word counts 1.
_MEANING_WEIGHT = 3.0
# An item matches if it fits this share as well as the best, and counts by a power of its share.
_NEAR_THE_BEST, _SHARPNESS = 0.6, 6


class KnowledgeGraph:
    """Each triple in both directions, by node: an item's position, or `~position` of an entity."""

    def __init__(self, catalog: Catalog) -> None:
        edges, self.catalog = np.concatenate([catalog.triples, catalog.triples[:, ::-1]]), catalog
        edges = edges[np.argsort(edges[:, 0], kind="stable")]
        self.nodes, self.relations, self.others = edges.T.copy()

    def neighbours(self, node: int) -> dict[int, int]:
        """Each neighbour, and a relation that leads to it."""
        edges = self._edges(node)
        return dict(zip(self.others[edges].tolist(), self.relations[edges].tolist(), strict=True))

    def degree(self, node: int) -> int:
        return len(self.others[self._edges(node)])

    def items_near(self, nodes: list[int], relation: int | None = None) -> Mask:
        """The items next to the nodes. If there are none, those a step further."""
        edges = np.isin(self.nodes, nodes)
        reached = self.others[edges if relation is None else edges & (self.relations == relation)]
        if not (reached >= 0).any():
            reached = self.others[np.isin(self.nodes, reached)]
        return np.isin(np.arange(len(self.catalog)), reached[reached >= 0])

    def entities_called(self, name: str) -> list[int]:
        """The node with this id, or else those with this name in any letter case."""
        if name in self.catalog.entities:
            return [~int(self.catalog.entities.find([name])[0])]
        return self._by_name.get(name.casefold(), [])

    def name(self, node: int) -> str:
        if node >= 0:
            return self.catalog.title(node) or self.catalog.items[node]
        return self.entity_names[~node]

    @cached_property
    def entity_names(self) -> list[str]:
        """An entity with no name goes by its id."""
        ids, names = self.catalog.entities, self.catalog.entity_texts.columns.get("name")
        return [(names and names.cell(n)) or entity for n, entity in enumerate(ids)]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        nodes = defaultdict(list)
        for entity, name in enumerate(self.entity_names):
            nodes[name.casefold()].append(~entity)
        return nodes

    def _edges(self, node: int) -> slice:
        return slice(*self.nodes.searchsorted(np.array([node, node + 1], self.nodes.dtype)))


class WordIndex:
    """Which items have each word, in their texts, their categories or their neighbours' names."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        from scipy.sparse import csr_array

        self.catalog, links = graph.catalog, (graph.nodes >= 0) & (graph.others < 0)
        texts, owners, owned = [*graph.entity_names], [graph.nodes[links]], [~graph.others[links]]
        for column in self.catalog.attributes.columns.values():
            if column.kind in ("category", "text"):
                owners.append(filled := np.flatnonzero(column.codes != MISSING))
                owned.append(column.codes[filled] + len(texts))
                texts += column.cells
        each = [words_in(text) for text in texts]
        self.words = Ids().extended(chain.from_iterable(each))
        found = self.words.find(chain.from_iterable(each))
        starts = starts_of(np.array([len(some) for some in each], np.int64))
        uses = csr_array((np.ones(len(found), bool), found, starts), (len(texts), len(self.words)))
        cells = np.concatenate(owned), np.concatenate(owners)
        has_text = csr_array((np.ones(len(cells[0]), bool), cells), (len(texts), len(self.catalog)))
        by_neighbours, own = (
            (uses[rows].T @ has_text[rows]).tocsr().astype(np.float32)
            for rows in (slice(len(graph.entity_names)), slice(len(graph.entity_names), None))
        )
        self.items_with = own.maximum(_NEIGHBOURS_WEIGHT * by_neighbours)
        holders = np.diff(self.items_with.indptr).tolist()
        self.forms = WordForms(dict(zip(self.words, holders, strict=True)))

    def matches(self, wish: str, encode: Encode | None) -> Floats:
        """From 1 for the items that fit best to 0 for most."""
        by_words, by_meaning = self._by_words(wish), self._by_meaning(wish, encode or _encoded)
        if not by_words.any() and 0 < by_meaning.max() < _CLOSE - _UNRELATED:
            warn(f"No item has a word of the wish {wish!r}, and none is close to it in meaning.")
        fit = by_words + _MEANING_WEIGHT * by_meaning
        shares = fit / (fit.max() or 1)
        return np.where(shares >= _NEAR_THE_BEST, shares**_SHARPNESS, 0)

    def _by_words(self, wish: str) -> Floats:
        """The share of the wish's words that each item has, weighted by inverse frequency."""
        count, found, sought = len(self.catalog), np.zeros(len(self.catalog)), 0.0
        for forms in self.forms.sought_in(wish):
            holders, has = self.items_with[self.words.find(forms)], np.zeros(count)
            np.maximum.at(has, holders.indices, holders.data)
            idf = np.log((count + 1) / (np.count_nonzero(has) + 0.5 if forms else 1))
            found, sought = found + idf * has, sought + idf
        return found / (sought or 1)

    def _by_meaning(self, wish: str, encode: Encode) -> Floats:
        if (text := self.catalog.text) is None:
            return np.zeros(len(self.catalog))
        from newcomer.models.content import unit_text

        try:
            vector = encode(text.model, wish).astype(np.float32)
            if len(vector) != text.items.shape[1]:
                raise InputError(f"the text model {text.model!r} has changed since the fit")
        except InputError as error:
            warn(f"The wish is matched by its words alone, because {error.cause}.")
            return np.zeros(len(self.catalog))
        items = unit_text(self.catalog, np.arange(len(self.catalog)))
        return np.maximum(items @ vector / (np.linalg.norm(vector) or 1) - _UNRELATED, 0)


def _encoded(model: str, text: str) -> Floats:
    from newcomer.data import text_cache

    return text_cache.sentence_vectors(model, [text])[text]
