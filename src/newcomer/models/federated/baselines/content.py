"""A short dense vector of each item's public attributes, text and graph neighbours."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.stored import Stored
from newcomer.models.content import TfIdf
from newcomer.models.content_ridge import ItemContent

CONTENT_WIDTH = 32


@dataclass(frozen=True, eq=False)
class ContentAxes(Stored):
    """The main axes of the catalog's content, scaled so that an item's vector is about 1 long."""

    tf_idf: TfIdf
    axes: Floats

    @classmethod
    def learn(cls, catalog: Catalog) -> "ContentAxes":
        from sklearn.utils.extmath import randomized_svd

        tf_idf = TfIdf.learn(catalog)
        content = _joined(tf_idf, catalog, np.arange(len(catalog)))
        axes = np.zeros((content.shape[1], CONTENT_WIDTH), np.float32)
        if content.count_nonzero():
            _, spreads, found = randomized_svd(content, CONTENT_WIDTH, random_state=0)
            axes[:, : len(found)] = found.T * (len(catalog) / np.square(spreads).sum()) ** 0.5
        return cls(tf_idf, axes)

    def vectors(self, catalog: Catalog, items: Ints) -> Floats:
        vectors: Floats = _joined(self.tf_idf, catalog, items) @ self.axes
        return vectors


def _joined(tf_idf: TfIdf, catalog: Catalog, items: Ints) -> sparse.csr_array:
    content = ItemContent.of(tf_idf, catalog, items)
    return sparse.hstack([content.terms, sparse.csr_array(content.text)], "csr", np.float32)
