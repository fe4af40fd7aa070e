"""The collaborative knowledge graph: people, items, entities and attribute values, as nodes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.core.table import Table
from newcomer.graph.links import Links
from newcomer.numeric.vocabulary import Vocabulary

LIKES, LIKED_BY = 0, 1


@dataclass(frozen=True, eq=False)
class Schema(Stored):
    """Which node and relation everything is.

    The nodes are people's attribute values (`traits`), items' attribute values and words
    (`terms`), items, and entities. Later items and entities are appended, so no node ever moves.
    People are not kept: whoever is at hand is numbered from `size` on.

    The relations are liking, being among the latest likes for each of the `recent` counts, each
    column of `traits` and of `terms`, and the first `facts` relations of the catalog.
    """

    traits: Vocabulary
    terms: Vocabulary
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
    ) -> "Schema":
        """Without `knowledge`, the graph is bipartite: it has likes alone."""
        catalog, nothing = dataset.catalog, np.zeros(0, np.int32)
        traits = Vocabulary.learn(dataset.profiles.attributes if knowledge else Table(), fewest=2)
        terms = Vocabulary.learn(catalog.attributes if knowledge else Table(), words=words)
        facts = len(catalog.relations) if knowledge else 0
        return cls(traits, terms, nothing, nothing, recent, facts).grown(catalog)

    @cached_property
    def size(self) -> int:
        return len(self.traits) + len(self.terms) + len(self.items) + len(self.entities)

    @property
    def liking_relations(self) -> int:
        """How many of the first relations are made of likes."""
        return 2 + 2 * len(self.recent)

    @property
    def relation_count(self) -> int:
        return self._first_fact + 2 * self.facts

    def grown(self, catalog: Catalog) -> "Schema":
        """With a node for each new item and entity."""
        items = len(catalog) - len(self.items)
        entities = len(catalog.entities) - len(self.entities) if self.facts else 0
        new = self.size + np.arange(items + entities, dtype=np.int32)
        return replace(
            self,
            items=np.append(self.items, new[:items]),
            entities=np.append(self.entities, new[items:]),
        )

    def unread(self, dataset: Dataset) -> list[str]:
        """The relations and columns that have no edges, because they came later."""
        catalog = dataset.catalog
        tables = (catalog.attributes, self.terms), (dataset.profiles.attributes, self.traits)
        columns = (
            name
            for table, vocabulary in tables
            for name, column in table.columns.items()
            if column.kind != "text" and name not in vocabulary.columns
        )
        return [*catalog.relations.names[self.facts :], *columns]

    def links(self, catalog: Catalog, items: Ints, profiles: Profiles) -> Links:
        """The graph of these items' attributes, all the triples, and these people."""
        people = self.people_links(profiles, self.size, heard=True)
        return Links.joined([self.catalog_links(catalog, items), people])

    def catalog_links(self, catalog: Catalog, items: Ints) -> Links:
        """The attributes of these items, and all the triples, both ways.

        A value that has no node is `MISSING`. It is no neighbour, but counts in a degree.
        """
        attributes = catalog.attributes.take(items)
        described = _values(
            self.terms, attributes, self.items[items], self._first_term, len(self.traits)
        )
        heads, relations, tails = catalog.triples[catalog.triples[:, 1] < self.facts].T
        # An entity's end is `~position`, which counts from the back.
        nodes = np.concatenate([self.items, self.entities[::-1]])
        facts = Links.of(nodes[heads], self._first_fact + 2 * relations, nodes[tails])
        return _both_ways(Links.joined([described, facts]))

    def people_links(self, profiles: Profiles, first: int, *, heard: bool = False) -> Links:
        """The likes and attributes of people numbered from `first`. Both ways if `heard`."""
        likes = profiles.likes
        people, items = first + likes.people, self.items[likes.items]
        kinds, events = (likes.ages < self._memories).nonzero()
        liking = Links.of(people[events], 2 * kinds, items[events])
        if not (heard or profiles.attributes.columns):
            return liking
        owners = first + np.arange(len(profiles))
        described = _values(self.traits, profiles.attributes, owners, self.liking_relations, 0)
        described = described.take(described.tails != MISSING)
        if not heard:
            return Links.joined([liking, described])
        lasting = Links.joined([liking.take(kinds == LIKES), described])
        return Links.joined([_both_ways(lasting), liking.take(kinds > LIKES)])

    @cached_property
    def _memories(self) -> Floats:
        """A column: how many of the latest likes each relation of liking holds."""
        return np.array([np.inf, *self.recent])[:, np.newaxis]

    @property
    def _first_term(self) -> int:
        return self.liking_relations + 2 * len(self.traits.columns)

    @property
    def _first_fact(self) -> int:
        return self._first_term + 2 * len(self.terms.columns)


def _values(
    vocabulary: Vocabulary, table: Table, owners: Ints, first_relation: int, first_node: int
) -> Links:
    """An edge (owner, column, value) for each value in the table."""
    return Links.joined(
        Links.of(
            owners[rows],
            first_relation + 2 * column,
            np.where(values == MISSING, MISSING, first_node + values),
        )
        for column, rows, values in vocabulary.find(table)
    )


def _both_ways(links: Links) -> Links:
    return Links.joined([links, links.take(links.tails != MISSING).inverse()])
