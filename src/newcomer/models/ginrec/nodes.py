"""All that the network needs to know of the nodes, apart from their edges."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.ids import MISSING
from newcomer.core.stored import Stored
from newcomer.graph.collaborative import Schema
from newcomer.graph.features import Features, text_of
from newcomer.graph.links import Links
from newcomer.models.ginrec.network import SHARED


@dataclass(frozen=True, eq=False)
class Nodes(Stored):
    """`identities` gives each node's row of offsets, and ends in `SHARED` for people.

    A leaf has no text and one neighbour, so it could only tell that neighbour about itself.
    `stems` gives the neighbour that ignores each leaf, and `MISSING` for every other node. A
    leaf with no neighbour at all is its own stem, and everyone ignores it.
    """

    schema: Schema
    features: Features
    identities: Ints
    stems: Ints | None
    blank_people: bool

    def identities_of(self, nodes: Ints) -> Ints:
        return self.identities.take(nodes, mode="clip")

    def heard(self, links: Links) -> Links:
        """The links that carry a message."""
        links = links.take(links.tails != MISSING)
        if self.stems is None:
            return links
        stems = self.stems.take(links.tails, mode="clip")
        return links.take((stems != links.heads) & (stems != links.tails))

    def x(self, catalog: Catalog, nodes: Ints, links: Links, embedded: Floats | None = None) -> Floats:
        """The features of the ascending `nodes`, people last, from all the links that they head."""
        degrees = links.degrees(nodes, self.schema.relation_count)
        things = np.searchsorted(nodes, self.schema.size)
        text = text_of(self.schema, catalog, nodes[:things])
        of_things = self.features.of(degrees[:things], text, embedded)
        return np.concatenate([of_things, self.x_of_people(degrees[things:])])

    def x_of_people(self, degrees: Ints) -> Floats:
        x = self.features.of(degrees)
        return np.zeros_like(x) if self.blank_people else x

    def grown(self, schema: Schema, catalog: Catalog, links: Links) -> "Nodes":
        """With the nodes that `schema` has more, whose links are among these."""
        stems = self.stems
        if stems is not None:
            stems = np.append(stems[:-1], stems_of(schema, catalog, links)[self.schema.size :])
        return replace(self, schema=schema, stems=stems)


def stems_of(schema: Schema, catalog: Catalog, links: Links) -> Ints:
    """`Nodes.stems`, with a last entry that stands for people."""
    size = schema.size
    links = links.take(links.heads < size)
    lowest, highest = np.full(size + 1, np.iinfo(np.int32).max, np.int32), np.full(size + 1, MISSING, np.int32)
    np.minimum.at(lowest, links.heads, links.tails)
    np.maximum.at(highest, links.heads, links.tails)
    alone = np.flatnonzero(highest[:size] == MISSING)
    lowest[alone] = highest[alone] = alone
    leaves: Flags = (lowest == highest) & (highest < size)
    leaves[schema.items] = False
    candidates = np.flatnonzero(leaves)
    leaves[candidates] = ~text_of(schema, catalog, candidates).any(axis=1)
    return np.where(leaves, highest, MISSING)


def identities_of(schema: Schema, like_counts: Ints, links: Links) -> Ints:
    """`Nodes.identities`: liked items come first, then the other nodes that have many edges."""
    from newcomer.models.ginrec.recipes import X
    busy = np.bincount(links.heads, minlength=schema.size)[: schema.size] >= X["id_min"]
    busy[schema.items] = False
    if not X["ent_id"]: busy[len(schema.traits):] = False
    busy[: len(schema.traits)] = True
    owners = np.concatenate([schema.items[like_counts > 0], np.flatnonzero(busy)])
    rows = np.full(schema.size + 1, SHARED, np.int32)
    rows[owners] = SHARED + 1 + np.arange(len(owners))
    return rows
