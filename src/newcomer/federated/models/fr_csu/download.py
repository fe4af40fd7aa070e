"""What a cold client downloads: the item tables, the prototype network, and rows for new items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Catalog, Table
from newcomer.core.overlay import Overlay
from newcomer.core.stored import Stored
from newcomer.federated.models.inputs import AttributeHashing
from newcomer.federated.models.layers import linear, new_layer, relu
from newcomer.models.content import MOST_OLD_ITEMS, ContentRidge

# The shared parameters that have a row for each item.
ITEM_TABLES = ("items", "history", "factors")


@dataclass(frozen=True, eq=False)
class ItemTables(Stored):
    """`items` is V. `history` says what liking an item adds to u, and may have no columns."""

    items: Overlay
    history: Overlay

    @classmethod
    def of(cls, items: Floats, history: Floats | None = None) -> "ItemTables":
        return cls(Overlay(items), Overlay(items[:, :0] if history is None else history))

    @property
    def width(self) -> int:
        return int(self.items.base.shape[1])

    def with_rows(self, items: Ints, joined: Floats) -> "ItemTables":
        return ItemTables(
            self.items.with_rows(items, joined[:, : self.width]),
            self.history.with_rows(items, joined[:, self.width :]),
        )


# Plain ReLUs die under the pull of equation 5's last term, and P then ignores the attributes.
_LEAK = 0.2


def prototype_of(inputs: Any, rows: Any, layers: Sequence[Any]) -> Any:
    """Equation 3's P. Its first layer is a table, of which each client reads its `rows`."""
    x = inputs[:, None] @ rows
    for layer in layers:
        x = linear(relu(x) - _LEAK * relu(-x), layer)
    return x


def layer_names(count: int) -> list[str]:
    return [f"prototype.{number}" for number in range(count)]


def new_prototype(rng: np.random.Generator, size: int, width: int, count: int) -> dict[str, Floats]:
    """A lone layer starts at zero, so that a value which no client has means nothing."""
    first = rng.normal(0, 0.1 if count > 1 else 0, (size, width))
    others = [new_layer(rng, width, width) for _ in range(1, count)]
    return dict(zip(layer_names(count), [first, *others], strict=True))


@dataclass(frozen=True, eq=False)
class Prototype(Stored):
    """P as a cold client downloads it."""

    hashing: AttributeHashing
    layers: tuple[Floats, ...]

    def __call__(self, people: Table) -> Floats:
        rows, inputs = self.hashing.inputs(people)
        vectors: Floats = prototype_of(inputs, self.layers[0][rows], self.layers[1:])[:, 0]
        return vectors


class RidgeSettings(NamedTuple):
    """For the ridge from items' content to their rows."""

    penalty: float = 0.3
    # L2 pulls the row of an item with this many events halfway to zero. What the other items
    # predict for it is the better thing to be pulled to.
    shrunk_at: float = 0.0
    # For each column, the share of a predicted difference from the mean that is kept.
    shrinkage: Floats | float = 1.0


@dataclass(frozen=True, eq=False)
class NewItemRidge(Stored):
    """Rows for the items that no warm client has, predicted from the public catalog.

    `trained` flags the other items. Its last entry is for all later ones.
    """

    ridge: ContentRidge
    trained: Mask

    @classmethod
    def learn(
        cls, catalog: Catalog, tables: ItemTables, counts: Floats, settings: RidgeSettings
    ) -> tuple["NewItemRidge", ItemTables]:
        """Also gives the tables, with rare items shrunk to it and unseen ones filled in."""
        trained = counts > 0 if counts.any() else np.ones(len(counts), bool)
        old = np.random.default_rng(0).permutation(np.flatnonzero(trained))[:MOST_OLD_ITEMS]
        rows = np.hstack([tables.items.base, tables.history.base])
        ridge, left_out = ContentRidge.learn(catalog, old, rows[old], settings.penalty)
        ridge = replace(ridge, duals=ridge.duals * settings.shrinkage)
        if counts.any():
            half = settings.shrunk_at
            rows[old] += half / (half + counts[old, np.newaxis]) * left_out
        rows[~trained] = ridge.predict(catalog, np.flatnonzero(~trained))
        items, history = map(np.ascontiguousarray, np.hsplit(rows, [tables.width]))
        return cls(ridge, np.append(trained, False)), ItemTables.of(items, history)

    def placed(self, tables: ItemTables, catalog: Catalog, changed: Ints) -> ItemTables:
        new = changed[~self.trained.take(changed, mode="clip")]
        return tables.with_rows(new, self.ridge.predict(catalog, new)) if len(new) else tables
