"""New and edited items as a catalog, with their sentence vectors as the store keeps them."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog, Ids, TextVectors
from newcomer.core.dataset import digest
from newcomer.data.attributes import edited_rows
from newcomer.data.patches import Rows, patches_of, with_items
from newcomer.data.triples import with_graph
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.database import UnavailableError

_HALF = np.dtype("<f2")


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
        after = with_items(replace(catalog, text=None), patches_of("items", given))
        if any(name in catalog.entities for name in after.items.names[len(catalog) :]):
            after, _ = with_graph(after, [], [])
        return cls(catalog, after, edited_rows(catalog.attributes, after.attributes))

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
