"""New and edited items as a catalog, with their sentence vectors as the store keeps them."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog, TextVectors
from newcomer.core.ids import Ids
from newcomer.core.table import Column, Table
from newcomer.data.attributes import edited_rows, warn_of_non_numbers
from newcomer.data.cells import warn_of_lookalikes
from newcomer.data.kinds import kind_of
from newcomer.data.triples import with_graph
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.changes import digest
from newcomer.service.store.database import UnavailableError

# Cells by column, for each item or user.
Rows = Mapping[str, Mapping[str, str]]

_HALF = np.dtype("<f2")
_TEXTS = ("title", "description")


@dataclass(frozen=True)
class Edit:
    """`after` grew from `before`, and has no sentence vectors yet."""

    before: Catalog
    after: Catalog
    changed: Ints

    @classmethod
    def of(cls, catalog: Catalog, given: Rows) -> "Edit":
        """Cells stay as they were sent.

        The readers of files judge a cell by its neighbours, and those differ on each replica.
        """
        items = catalog.items.extended(given)
        warn_of_lookalikes(items, len(catalog), "items")
        columns = _by_column(given, items, catalog.attributes)
        hidden = np.pad(catalog.hidden, (0, len(items) - len(catalog)))
        for item, flag in columns.pop("hidden", {}).items():
            hidden[item] = flag == "true"
        attributes = _overwritten(catalog.attributes, len(items), columns)
        after = replace(catalog, items=items, attributes=attributes, hidden=hidden, text=None)
        if any(name in catalog.entities for name in items.names[len(catalog) :]):
            after, _ = with_graph(after, [], [])
        return cls(catalog, after, edited_rows(catalog.attributes, attributes))

    @cached_property
    def keys(self) -> dict[int, str]:
        """For each item with new text, a digest of it and the text model, or "" for no text."""
        if self.before.text is None:
            return {}
        keys, model = {}, self.before.text.model
        for item in self.changed.tolist():
            texts = self.after.attributes.texts(item)
            if item >= len(self.before) or texts != self.before.attributes.texts(item):
                whole = json.dumps([model, self.after.title(item), texts])
                keys[item] = digest(whole).hex() if texts else ""
        return keys

    def encoded(self, encoder: Encoder, known: Mapping[str, str]) -> dict[str, str]:
        """By key, the vectors that are not `known`."""
        lacking = {key: item for item, key in self.keys.items() if key and key not in known}
        if not lacking or (text := self.before.text) is None:
            return {}
        rows = self.after.attributes.take(np.array([*lacking.values()])).compacted()
        vectors = encoder.vectors(text.model, Catalog(Ids(tuple(lacking)), rows))
        if vectors.shape[1] != text.items.shape[1]:
            raise UnavailableError(f"the text model {text.model!r} has changed since the fit")
        packed = (b64encode(vector.astype(_HALF).tobytes()).decode() for vector in vectors)
        return dict(zip(lacking, packed, strict=True))

    def text(self, vectors: Mapping[str, str]) -> TextVectors | None:
        """For the grown catalog. An item whose vector is not given has none."""
        if (text := self.before.text) is None or not self.keys:
            return text
        items = np.pad(text.items, ((0, len(self.after) - len(self.before)), (0, 0)))
        for item, key in self.keys.items():
            items[item] = np.frombuffer(b64decode(vectors[key]), _HALF) if key in vectors else 0
        return replace(text, items=items)


def _by_column(given: Rows, items: Ids, known: Table) -> dict[str, dict[int, str]]:
    """Each column's cells by item. A column is the same in any letter case."""
    spelling = {name.casefold(): name for name in (*_TEXTS, *known.columns)}
    columns = defaultdict[str, dict[int, str]](dict)
    for item, cells in zip(items.find(given).tolist(), given.values(), strict=True):
        for column, cell in cells.items():
            if column not in known.columns:
                column = spelling.setdefault(column.casefold(), column)
            columns[column][item] = cell
    return columns


def _overwritten(known: Table, size: int, columns: Mapping[str, Mapping[int, str]]) -> Table:
    """A column keeps its kind once it has held something."""
    table = known.grown(size)
    for name, cells in columns.items():
        column = Column.of("category", cells.values())
        if name not in known.columns or not known.columns[name].cells:
            column = replace(column, kind=kind_of(name, column, _TEXTS))
        sent = Table(len(cells), {name: column})
        warn_of_non_numbers("items", sent, known)
        table = table.overwritten(np.array([*cells]), sent)
    return table
