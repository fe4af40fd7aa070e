"""All that the network needs to know of the nodes, apart from their edges."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.core.stored import Stored
from newcomer.graph.collaborative import Schema
from newcomer.graph.features import Features, text_of
from newcomer.graph.links import Links
from newcomer.models.ginrec.network import SHARED
from newcomer.models.ginrec.recipes import Recipe


@dataclass(frozen=True, eq=False)
class Nodes(Stored):
    """`identities` and `stems` have an entry for each node, and a last one for all the rest.

    `identities` are rows of the network's offsets. A leaf has no text and one neighbour, its
    stem, so it could only tell that neighbour about itself. A leaf without even that is its own
    stem. Other nodes have `MISSING`, and without `stems` no node counts as a leaf.
    """

    schema: Schema
    features: Features
    identities: Ints
    stems: Ints | None
    blank_people: bool

    @classmethod
    def learn(
        cls, dataset: Dataset, recipe: Recipe, knowledge: bool, rng: np.random.Generator
    ) -> tuple["Nodes", Floats]:
        """The nodes, and their ComplEx vectors."""
        catalog = dataset.catalog
        schema = Schema.learn(
            dataset, knowledge=knowledge, words=recipe.words, recent=recipe.recent
        )
        links = schema.links(catalog, np.arange(len(catalog)), dataset.profiles)
        features, embedded = Features.learn(
            schema, catalog, links, rng, text_width=recipe.text_width
        )
        identities = _identities(schema, dataset.like_counts(), links)
        stems = None if recipe.leaves else _stems(schema, catalog, links)
        return cls(schema, features, identities, stems, recipe.blank_people), embedded

    def grown(self, schema: Schema, catalog: Catalog, links: Links) -> "Nodes":
        """With the nodes that `schema` has more. `links` hold all theirs."""
        if self.stems is None:
            return replace(self, schema=schema)
        more = _stems(schema, catalog, links, first=self.schema.size)
        return replace(self, schema=schema, stems=np.append(self.stems[:-1], more))

    def identities_of(self, nodes: Ints) -> Ints:
        return self.identities.take(nodes, mode="clip")

    def heard(self, links: Links) -> Links:
        """The links that carry a message."""
        links = links.take(links.tails != MISSING)
        if self.stems is None:
            return links
        stems = self.stems.take(links.tails, mode="clip")
        return links.take((stems != links.heads) & (stems != links.tails))

    def x(
        self, catalog: Catalog, nodes: Ints, degrees: Ints, embedded: Floats | None = None
    ) -> Floats:
        """The features of the ascending `nodes`, of which the last may be people."""
        things = np.searchsorted(nodes, self.schema.size)
        text = text_of(self.schema, catalog, nodes[:things])
        of_things = self.features.of(degrees[:things], text, embedded)
        return np.concatenate([of_things, self.x_of_people(degrees[things:])])

    def x_of_people(self, degrees: Ints) -> Floats:
        x = self.features.of(degrees)
        return np.zeros_like(x) if self.blank_people else x


def _identities(schema: Schema, like_counts: Ints, links: Links) -> Ints:
    """The liked items have the first rows, and the other nodes with several edges the rest."""
    busy = np.bincount(links.heads, minlength=schema.size)[: schema.size] > 1
    busy[schema.items] = False
    owners = np.concatenate([schema.items[like_counts > 0], np.flatnonzero(busy)])
    rows = np.full(schema.size + 1, SHARED, np.int32)
    rows[owners] = SHARED + 1 + np.arange(len(owners))
    return rows


def _stems(schema: Schema, catalog: Catalog, links: Links, first: int = 0) -> Ints:
    """`Nodes.stems`, from the node `first` on."""
    nodes = np.arange(first, schema.size, dtype=np.int32)
    links = links.take((links.heads >= first) & (links.heads < schema.size))
    places, stems = links.heads - first, nodes.copy()
    stems[places] = links.tails
    stems[places[stems[places] != links.tails]] = MISSING
    stems[np.isin(nodes, schema.items) | text_of(schema, catalog, nodes).any(axis=1)] = MISSING
    return np.append(stems, np.int32(MISSING))
