"""A dataset as the network reads it in training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.graph.collaborative import LIKED_BY
from newcomer.graph.links import Links
from newcomer.models.ginrec.nodes import Nodes


@dataclass(frozen=True)
class Graph:
    """The links that are heard, and the features and degrees of every node and person."""

    nodes: Nodes
    likes: Profiles
    links: Links
    x: Floats
    degrees: Ints

    @classmethod
    def of(cls, nodes: Nodes, dataset: Dataset, embedded: Floats) -> "Graph":
        schema, catalog, profiles = nodes.schema, dataset.catalog, dataset.profiles
        links = schema.links(catalog, np.arange(len(catalog)), profiles)
        degrees = links.degrees(np.arange(schema.size + len(profiles)), schema.relation_count)
        x = nodes.x(catalog, np.arange(len(degrees)), degrees, embedded)
        return cls(nodes, profiles.likes, nodes.heard(links), x, degrees)

    def __len__(self) -> int:
        return len(self.x)

    def x_without(self, chosen: Ints, arrivals: Ints, like_counts: Ints) -> Floats:
        """The `chosen` nodes' features, were these items in no degree and all liked so often."""
        schema, x = self.nodes.schema, self.x[chosen]
        gone = self._of_catalog.take(np.isin(self._of_catalog.heads, arrivals)).inverse()
        rows = np.flatnonzero(chosen < schema.size)
        # The spare last row takes what is said about all other nodes.
        degrees = self.degrees[np.append(chosen[rows], 0)]
        places = np.full(len(self), MISSING)
        places[chosen[rows]] = np.arange(len(rows))
        np.subtract.at(degrees, (places[gone.heads], gone.relations), 1)
        degrees[places[schema.items], LIKED_BY] = like_counts
        x[rows, : schema.relation_count] = self.nodes.features.of_degrees(degrees[:-1])
        return x

    @cached_property
    def _of_catalog(self) -> Links:
        """The links that touch no person, so that a step's cost does not grow with the likes."""
        size = self.nodes.schema.size
        return self.links.take((self.links.heads < size) & (self.links.tails < size))
