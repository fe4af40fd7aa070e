"""New and edited items as a catalog, with their encoders' vectors as the store keeps them."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog, Column, Ids, TextVectors
from newcomer.core.dataset import digest
from newcomer.data.attributes import edited_rows
from newcomer.data.patches import Rows, patches_of, with_items
from newcomer.data.pictures import is_data_url
from newcomer.data.triples import with_graph
from newcomer.data.vectors import of_pictures, with_own_vectors, with_rows
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.database import UnavailableError

_HALF = np.dtype("<f2")


@dataclass(frozen=True)
class Edit:
    """`after` grew from `before`, and lacks the vectors that take an encoder.

    The store keeps those of an item in one piece: that of its text, then that of its picture.
    """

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
        after = with_own_vectors(catalog, after)
        return cls(catalog, after, edited_rows(catalog.attributes, after.attributes))

    @cached_property
    def keys(self) -> dict[int, str]:
        """For each item with a new text or picture, a digest of both and their models, or ""."""
        keys = {}
        for item in self.changed.tolist() if sum(self._widths) else ():
            inputs = self._inputs(self.after, item)
            if item >= len(self.before) or inputs != self._inputs(self.before, item):
                text_model, *image_model = self.before.encoders()
                whole = json.dumps([text_model, self.after.title(item), *inputs, *image_model])
                keys[item] = digest(whole).hex() if any(inputs) else ""
        return keys

    def encoded(self, encoder: Encoder, known: Mapping[str, str]) -> dict[str, str]:
        """By key, the vectors that are not `known`."""
        lacking = {key: item for item, key in self.keys.items() if key and key not in known}
        items, (text_width, _) = np.array([*lacking.values()], np.int64), self._widths
        vectors = np.zeros((len(items), sum(self._widths)), _HALF)
        written = np.flatnonzero([any(self.after.attributes.texts(item)) for item in items])
        if len(written) and (text := self.before.text):
            vectors[written, :text_width] = self._of_texts(encoder, text, items[written])
        if "image" in self.before.vectors and any(thumbnails := self.after.thumbnails(items)):
            asked = Catalog(
                pictures=Column.of("picture", thumbnails),
                image_model=self.before.image_model,
                vectors={"image": self.before.vectors["image"][:0]},
            )
            vectors[:, text_width:] = encoder.run(of_pictures, asked, np.arange(len(items)))
        packed = (b64encode(vector.tobytes()).decode() for vector in vectors)
        return dict(zip(lacking, packed, strict=True))

    def completed(self, vectors: Mapping[str, str]) -> Catalog:
        """The grown catalog. An item whose vectors are not given has none."""
        items, (text_width, _) = np.array([*self.keys], np.int64), self._widths
        rows = np.zeros((len(items), sum(self._widths)), _HALF)
        for row, key in enumerate(self.keys.values()):
            rows[row] = np.frombuffer(b64decode(vectors[key]), _HALF) if key in vectors else 0
        if (text := self.before.text) and self.keys:
            text = replace(
                text, items=np.pad(text.items, ((0, len(self.after) - len(self.before)), (0, 0)))
            )
            text.items[items] = rows[:, :text_width]
        catalog = replace(self.after, text=text)
        if "image" in catalog.vectors:
            return with_rows(catalog, "image", items, rows[:, text_width:])
        return catalog

    def stored(self, item: int, sent: Mapping[str, str]) -> dict[str, str]:
        """The cells for the store, which keeps a picture's thumbnail alone."""
        (thumbnail,) = self.after.thumbnails(np.array([item]))
        return {
            column: thumbnail if column.casefold() == "image" and is_data_url(cell) else cell
            for column, cell in sent.items()
        }

    @property
    def _widths(self) -> tuple[int, int]:
        """Of a text's vector and of a picture's."""
        widths = {name: each.shape[1] for name, each in self.before.item_vectors().items()}
        return widths.get("text", 0), widths.get("image", 0)

    def _inputs(self, catalog: Catalog, item: int) -> list[object]:
        """What the encoders read of the item."""
        texts = catalog.attributes.texts(item) if self.before.text else []
        return [texts, *catalog.thumbnails(np.array([item])) * ("image" in self.before.vectors)]

    def _of_texts(self, encoder: Encoder, text: TextVectors, items: Ints) -> Floats:
        rows = self.after.attributes.take(items).compacted()
        vectors = encoder.vectors(
            text.model, Catalog(Ids(tuple(self.after.items.take(items))), rows)
        )
        if vectors.shape[1] != text.items.shape[1]:
            raise UnavailableError(f"the text model {text.model!r} has changed since the fit")
        return vectors
