"""The knowledge graph by node, which is an item's position or `~position` of an entity."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Flags, Ints
from newcomer.core.catalog import Catalog


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each triple in both directions, by ascending `nodes`."""

    catalog: Catalog
    nodes: Ints
    relations: Ints
    others: Ints

    @classmethod
    def of(cls, catalog: Catalog) -> "Neighbours":
        edges = np.concatenate([catalog.triples, catalog.triples[:, ::-1]])
        nodes, relations, others = edges[np.argsort(edges[:, 0], kind="stable")].T.copy()
        return cls(catalog, nodes, relations, others)

    def around(self, node: int) -> dict[int, int]:
        """Each neighbour, and a relation that leads to it."""
        start, end = np.searchsorted(self.nodes, np.array([node, node + 1], self.nodes.dtype))
        others, relations = self.others[start:end].tolist(), self.relations[start:end].tolist()
        return dict(zip(others, relations, strict=True))

    def degree(self, node: int) -> int:
        start, end = np.searchsorted(self.nodes, np.array([node, node + 1], self.nodes.dtype))
        return int(end - start)

    def items_near(self, nodes: list[int], relation: int | None = None) -> Flags:
        """The items next to the nodes. If there are none, those a step further."""
        edges = np.isin(self.nodes, nodes)
        reached = self.others[edges if relation is None else edges & (self.relations == relation)]
        if not (reached >= 0).any():
            reached = self.others[np.isin(self.nodes, reached)]
        items = np.zeros(len(self.catalog), bool)
        items[reached[reached >= 0]] = True
        return items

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
