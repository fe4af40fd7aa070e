"""New and edited items as a catalog, with their sentence vectors as the store keeps them."""

import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog, TextVectors
from newcomer.core.dataset import Dataset
from newcomer.core.ids import Ids
from newcomer.data.frames import from_frames
from newcomer.data.reading import extend
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.changes import digest
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.spelling import surviving

_HALF = np.dtype("<f2")


@dataclass(frozen=True)
class Edit:
    """`after` grew from `before`, and has no sentence vectors yet."""

    before: Catalog
    after: Catalog
    changed: Ints

    @classmethod
    def of(cls, catalog: Catalog, given: Mapping[str, Mapping[str, str]]) -> "Edit":
        """Read as `add` reads them, but with no people, so the time does not grow with events."""
        # An empty cell would clear a value, so each set of columns is a table of its own.
        tables = defaultdict(list)
        for name, cells in given.items():
            tables[tuple(sorted(cells))].append(name)
        sources = []
        for columns, names in tables.items():
            table = {column: [given[name][column] for name in names] for column in columns}
            sources.append(from_frames(items=pl.DataFrame({"item": surviving(names), **table})))
        grown, changed = extend(Dataset(replace(catalog, text=None)), sources)
        return cls(catalog, grown.catalog, changed)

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
