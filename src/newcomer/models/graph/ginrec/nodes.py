"""The nodes as the network reads them, and the whole graph of a dataset."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints, starts_of, take_rows
from newcomer.core.catalog import MISSING, Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.stored import Stored
from newcomer.models.graph.features import NodeFeatures, content_of_nodes
from newcomer.models.graph.ginrec.network import SHARED
from newcomer.models.graph.ginrec.settings import GInRecSettings
from newcomer.models.graph.schema import LIKED_BY, GraphSchema, Links


@dataclass(frozen=True, eq=False)
class Nodes(Stored):
    """`ids` and `parents` have an entry for each node, and a last one for all the rest.

    `ids` are rows of the id embeddings. A leaf has no text and one neighbour, its parent, so it
    could only tell that neighbour about itself. A leaf without even that is its own parent. Other
    nodes have `MISSING`, and without `parents` no node counts as a leaf.
    """

    schema: GraphSchema
    features: NodeFeatures
    ids: Ints
    parents: Ints | None
    blank_people: bool

    @classmethod
    def learn(
        cls, dataset: Dataset, settings: GInRecSettings, rng: np.random.Generator
    ) -> tuple["Nodes", Floats]:
        """The nodes, and their ComplEx vectors."""
        catalog, recipe = dataset.catalog, settings.plan
        schema = GraphSchema.learn(
            dataset, knowledge=settings.knowledge, words=recipe.words, recent=recipe.recent
        )
        links = schema.links(catalog, np.arange(len(catalog)), dataset.profiles)
        features, embedded = NodeFeatures.learn(schema, catalog, links, rng, recipe.text_width)
        ids = _id_rows(schema, dataset.like_counts(), links)
        parents = None if recipe.leaves else _parents(schema, catalog, links)
        return cls(schema, features, ids, parents, recipe.blank_people), embedded

    def grown(self, schema: GraphSchema, catalog: Catalog, links: Links) -> "Nodes":
        """With the nodes that `schema` has more. `links` hold all theirs."""
        if self.parents is None:
            return replace(self, schema=schema)
        more = _parents(schema, catalog, links, first=self.schema.size)
        return replace(self, schema=schema, parents=np.append(self.parents[:-1], more))

    def ids_of(self, nodes: Ints) -> Ints:
        return self.ids.take(nodes, mode="clip")

    def pruned(self, links: Links) -> Links:
        """The links that carry a message."""
        links = links.take(links.tails != MISSING)
        if self.parents is None:
            return links
        parents = self.parents.take(links.tails, mode="clip")
        return links.take((parents != links.heads) & (parents != links.tails))

    def x(
        self, catalog: Catalog, nodes: Ints, degrees: Ints, embedded: Floats | None = None
    ) -> Floats:
        """The features of the ascending `nodes`, of which the last may be people."""
        things = np.searchsorted(nodes, self.schema.size)
        content = content_of_nodes(self.schema, catalog, nodes[:things])
        of_things = self.features.of(degrees[:things], content, embedded)
        return np.concatenate([of_things, self.x_of_people(degrees[things:])])

    def x_of_people(self, degrees: Ints) -> Floats:
        x = self.features.of(degrees)
        return np.zeros_like(x) if self.blank_people else x


class TrainingGraph:
    """The links that carry messages, and the features and degrees of every node and person."""

    def __init__(self, nodes: Nodes, dataset: Dataset, embedded: Floats) -> None:
        schema, catalog, profiles = nodes.schema, dataset.catalog, dataset.profiles
        links = schema.links(catalog, np.arange(len(catalog)), profiles)
        everyone = np.arange(schema.size + len(profiles))
        self.nodes, self.likes, self.links = nodes, profiles.likes, nodes.pruned(links)
        self.degrees = links.degrees(everyone, schema.relation_count)
        self.x = nodes.x(catalog, everyone, self.degrees, embedded)

    def __len__(self) -> int:
        return len(self.x)

    def x_without(self, chosen: Ints, cold: Ints, like_counts: Ints) -> Floats:
        """The `chosen` nodes' features, were these items in no degree and all liked so often."""
        schema, features, x = self.nodes.schema, self.nodes.features, self.x.take(chosen, 0)
        places = np.full(len(self), MISSING)
        places[chosen] = np.arange(len(chosen))
        starts, ends = self._far_ends
        cells, lost = np.unique(ends[take_rows(starts, cold)[1]], return_counts=True)
        nodes, relations = np.divmod(cells, schema.relation_count)
        changes = (
            (nodes, relations, self.degrees[nodes, relations] - lost),
            (schema.items, np.full(len(like_counts), LIKED_BY), like_counts),
        )
        for nodes, relations, degrees in changes:
            read = np.flatnonzero(places[nodes] != MISSING)
            columns = relations[read]
            x[places[nodes[read]], columns] = features.of_degrees(degrees[read], columns)
        return x

    @cached_property
    def _far_ends(self) -> tuple[Ints, Ints]:
        """A ragged row for each node: the cells of `degrees` that count its links from their tails.

        People are left out, so that a step's cost does not grow with the likes.
        """
        schema, links = self.nodes.schema, self.links
        links = links.take((links.heads < schema.size) & (links.tails < schema.size))
        cells = links.tails.astype(np.int64) * schema.relation_count + (links.relations ^ 1)
        starts = starts_of(np.bincount(links.heads, minlength=schema.size))
        return starts, cells[np.argsort(links.heads)]


def _id_rows(schema: GraphSchema, like_counts: Ints, links: Links) -> Ints:
    """The liked items have the first rows, and the other nodes with several edges the rest."""
    busy = np.bincount(links.heads, minlength=schema.size)[: schema.size] > 1
    busy[schema.items] = False
    owners = np.concatenate([schema.items[like_counts > 0], np.flatnonzero(busy)])
    rows = np.full(schema.size + 1, SHARED, np.int32)
    rows[owners] = SHARED + 1 + np.arange(len(owners))
    return rows


def _parents(schema: GraphSchema, catalog: Catalog, links: Links, first: int = 0) -> Ints:
    """`Nodes.parents`, from the node `first` on."""
    nodes = np.arange(first, schema.size, dtype=np.int32)
    links = links.take((links.heads >= first) & (links.heads < schema.size))
    places, parents = links.heads - first, nodes.copy()
    parents[places] = links.tails
    parents[places[parents[places] != links.tails]] = MISSING
    has_content = content_of_nodes(schema, catalog, nodes).any(axis=1)
    parents[np.isin(nodes, schema.items) | has_content] = MISSING
    return np.append(parents, np.int32(MISSING))
