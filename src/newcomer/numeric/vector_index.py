"""Finding the rows of a large table with the greatest products, by Faiss's inverted lists."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.stored import Stored

# There are about √n clusters, each found from so many rows. A search reads so many of them.
_ROWS_A_CLUSTER, _PROBES = 40, 24
# The fewer rows are allowed, the more clusters are read, up to this many times as many.
_WIDEST_SEARCH = 8
# A long row scores well far from its own cluster, so this many are always read.
_LONGEST = 3000


@dataclass(frozen=True, eq=False)
class VectorIndex(Stored):
    packed: Ints
    longest: Ints
    long_rows: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "VectorIndex":
        import faiss

        clusters = max(min(int(len(vectors) ** 0.5), len(vectors) // _ROWS_A_CLUSTER), 1)
        layout = f"IVF{clusters},SQfp16"
        index = faiss.index_factory(vectors.shape[1], layout, faiss.METRIC_INNER_PRODUCT)
        index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = _ROWS_A_CLUSTER, 1
        index.train(vectors)
        index.add(vectors)
        longest = np.argsort(-np.vecdot(vectors, vectors))[:_LONGEST]
        return cls(faiss.serialize_index(index), longest, vectors[longest])

    def nearest(self, query: Floats, count: int, allowed: Mask | None = None) -> Ints:
        """Up to twice `count` rows, which hold most of the true best `count`."""
        import faiss

        search = faiss.SearchParametersIVF(nprobe=_PROBES)
        if allowed is not None:
            share = max(np.count_nonzero(allowed) / len(allowed), 1 / _WIDEST_SEARCH)
            # Faiss holds only pointers to these.
            bits = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(bits)
            search = faiss.SearchParametersIVF(nprobe=int(_PROBES / share), sel=selector)
        rows = self._index.search(query[np.newaxis], count, params=search)[1][0]
        products = self.long_rows @ query
        if allowed is not None:
            products[~allowed[self.longest]] = -np.inf
        places = np.argpartition(products, -min(count, len(products)))[-count:]
        return np.append(rows[rows >= 0], self.longest[places[products[places] > -np.inf]])

    def __len__(self) -> int:
        return int(self._index.ntotal)

    @cached_property
    def _index(self) -> Any:
        import faiss

        return faiss.deserialize_index(self.packed)
