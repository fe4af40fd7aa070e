"""What can be recommended, and all that is known about it apart from who liked it."""

from dataclasses import dataclass, field, replace

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.ids import MISSING, Ids
from newcomer.core.stored import Stored
from newcomer.core.table import Table


@dataclass(frozen=True, eq=False)
class TextVectors(Stored):
    """A vector for each item and entity from the encoder `model`, or zeros where it has no text."""

    model: str
    items: Floats
    entities: Floats


@dataclass(frozen=True, eq=False)
class Catalog(Stored):
    """An item can be edited or hidden, but its position never changes.

    `triples` has a row (head, relation, tail) for each distinct fact. An end is an item's
    position, or `~position` of an entity, so that either list can grow.
    """

    items: Ids = field(default_factory=Ids)
    attributes: Table = field(default_factory=Table)
    hidden: Flags = field(default_factory=lambda: np.zeros(0, bool))
    entities: Ids = field(default_factory=Ids)
    entity_texts: Table = field(default_factory=Table)
    relations: Ids = field(default_factory=Ids)
    triples: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int32))
    text: TextVectors | None = None

    def __len__(self) -> int:
        return len(self.items)

    def title(self, item: int) -> str:
        titles = self.attributes.columns.get("title")
        return titles.cell(item) if titles else ""

    def titles(self, items: Ints) -> list[str]:
        titles = self.attributes.columns.get("title")
        return titles.cells_at(items) if titles else [""] * len(items)

    def take(self, items: Ints) -> "Catalog":
        """These items alone, renumbered in the given order, without the others' triples."""
        position = np.full(len(self), MISSING, np.int32)
        position[items] = np.arange(len(items))
        ends = self.triples[:, ::2]
        is_item = ends >= 0
        triples = self.triples.copy()
        triples[:, ::2][is_item] = position[ends[is_item]]
        lost = (is_item & (triples[:, ::2] == MISSING)).any(axis=1)
        return replace(
            self,
            items=Ids(tuple(self.items.take(items))),
            attributes=self.attributes.take(items),
            hidden=self.hidden[items],
            triples=triples[~lost],
            text=self.text and replace(self.text, items=self.text.items[items]),
        )
