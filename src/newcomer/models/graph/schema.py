"""The collaborative knowledge graph: people, items, entities and attribute values, as nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.numeric.vocabulary import Vocabulary

LIKES, LIKED_BY = 0, 1


class Links(NamedTuple):
    """Edges (head, relation, tail) between numbered nodes. Messages go from tail to head.

    Relations come in pairs: an even number, and the next one for its inverse.
    """

    heads: Ints
    relations: Ints
    tails: Ints

    @classmethod
    def of(cls, heads: Ints, relations: Ints | int, tails: Ints) -> "Links":
        columns = np.empty((3, np.broadcast(heads, relations, tails).size), np.int32)
        columns[0], columns[1], columns[2] = heads, relations, tails
        return cls(columns[0], columns[1], columns[2])

    @classmethod
    def joined(cls, parts: Iterable["Links"]) -> "Links":
        nothing = cls(*np.zeros((3, 0), np.int32))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def take(self, chosen: Ints | Mask) -> "Links":
        return Links(*(column[chosen] for column in self))

    def before(self, relation: int) -> "Links":
        earlier = self.relations < relation
        return self if np.count_nonzero(earlier) == len(earlier) else self.take(earlier)

    def inverse(self) -> "Links":
        return Links(self.tails, self.relations ^ 1, self.heads)

    def degrees(self, nodes: Ints, relation_count: int) -> Ints:
        """The ascending `nodes` × relations: how many edges each heads. They include every head."""
        cells = nodes.searchsorted(self.heads) * relation_count + self.relations
        counts = np.bincount(cells, minlength=len(nodes) * relation_count)
        return counts.astype(np.int32).reshape(-1, relation_count)


@dataclass(frozen=True, eq=False)
class GraphSchema(Stored):
    """Which node and relation everything is.

    The nodes are people's attribute values, items' attribute values and words, items, and
    entities. Later items and entities are appended, so no node ever moves. People are not kept:
    whoever is at hand is numbered from `size` on.

    The relations are liking, being among the latest likes for each of the `recent` counts, each
    column of people and of items, and the first `facts` relations of the catalog.
    """

    user_terms: Vocabulary
    item_terms: Vocabulary
    items: Ints
    entities: Ints
    recent: tuple[int, ...]
    facts: int

    @classmethod
    def learn(
        cls,
        dataset: Dataset,
        *,
        knowledge: bool = True,
        words: int = 0,
        recent: tuple[int, ...] = (),
    ) -> "GraphSchema":
        """Without `knowledge`, the graph is bipartite: it has likes alone."""
        catalog, nothing = dataset.catalog, np.zeros(0, np.int32)
        of_users = Vocabulary.learn(dataset.profiles.attributes if knowledge else Table(), fewest=2)
        of_items = Vocabulary.learn(catalog.attributes if knowledge else Table(), words=words)
        facts = len(catalog.relations) if knowledge else 0
        return cls(of_users, of_items, nothing, nothing, recent, facts).grown(catalog)

    @cached_property
    def size(self) -> int:
        return len(self.user_terms) + len(self.item_terms) + len(self.items) + len(self.entities)

    @property
    def liking_relations(self) -> int:
        """How many of the first relations are made of likes."""
        return 2 + 2 * len(self.recent)

    @property
    def relation_count(self) -> int:
        return self._first_fact + 2 * self.facts

    def grown(self, catalog: Catalog) -> "GraphSchema":
        """With a node for each new item and entity."""
        items = len(catalog) - len(self.items)
        entities = len(catalog.entities) - len(self.entities) if self.facts else 0
        new = self.size + np.arange(items + entities, dtype=np.int32)
        return replace(
            self,
            items=np.append(self.items, new[:items]),
            entities=np.append(self.entities, new[items:]),
        )

    def unused(self, dataset: Dataset) -> list[str]:
        """The relations and columns that have no edges, because they came later."""
        catalog = dataset.catalog
        tables = (
            (catalog.attributes, self.item_terms),
            (dataset.profiles.attributes, self.user_terms),
        )
        columns = (
            name
            for table, vocabulary in tables
            for name, column in table.columns.items()
            if column.kind in ("category", "number") and name not in vocabulary.columns
        )
        return [*catalog.relations.names[self.facts :], *columns]

    def links(self, catalog: Catalog, items: Ints, profiles: Profiles) -> Links:
        """The graph of these items' attributes, all the triples, and these people."""
        people = self.people_links(profiles, self.size, both_ways=True)
        return Links.joined([self.catalog_links(catalog, items), people])

    def catalog_links(self, catalog: Catalog, items: Ints) -> Links:
        """The attributes of these items, and all the triples, both ways.

        A value that has no node is `MISSING`. It is no neighbour, but counts in a degree.
        """
        values = self.item_terms.find(catalog.attributes.take(items))
        described = _attribute_links(
            values, self.items[items], self._first_term, len(self.user_terms)
        )
        heads, relations, tails = catalog.triples[catalog.triples[:, 1] < self.facts].T
        # An entity's end is `~position`, which counts from the back.
        nodes = np.concatenate([self.items, self.entities[::-1]])
        facts = Links.of(nodes[heads], self._first_fact + 2 * relations, nodes[tails])
        return _both_ways(Links.joined([described, facts]))

    def people_links(self, profiles: Profiles, first: int, *, both_ways: bool = False) -> Links:
        """The likes and attributes of people numbered from `first`."""
        likes = profiles.likes
        people, items = first + likes.people, self.items[likes.items]
        kinds, events = (likes.ages < self._windows).nonzero()
        liking = Links.of(people[events], 2 * kinds, items[events])
        if not (both_ways or profiles.attributes.columns):
            return liking
        values, owners = self.user_terms.find(profiles.attributes), first + np.arange(len(profiles))
        described = _attribute_links(values, owners, self.liking_relations, 0)
        described = described.take(described.tails != MISSING)
        if not both_ways:
            return Links.joined([liking, described])
        lasting = Links.joined([liking.take(kinds == LIKES), described])
        return Links.joined([_both_ways(lasting), liking.take(kinds > LIKES)])

    @cached_property
    def _windows(self) -> Floats:
        """A column: how many of the latest likes each relation of liking holds."""
        return np.array([np.inf, *self.recent])[:, np.newaxis]

    @property
    def _first_term(self) -> int:
        return self.liking_relations + 2 * len(self.user_terms.columns)

    @property
    def _first_fact(self) -> int:
        return self._first_term + 2 * len(self.item_terms.columns)


def _attribute_links(
    found: Iterable[tuple[int, Ints, Ints]], owners: Ints, relation: int, node: int
) -> Links:
    """An edge (owner, column, value) for each value, numbered from this relation and node."""
    return Links.joined(
        Links.of(owners[rows], relation + 2 * column, np.where(terms < 0, MISSING, node + terms))
        for column, rows, terms in found
    )


def _both_ways(links: Links) -> Links:
    return Links.joined([links, links.take(links.tails != MISSING).inverse()])
