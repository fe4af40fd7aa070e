"""Placing an item that nobody has met: kernel ridge from content to the old items' vectors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.stored import Stored
from newcomer.models.content import TfIdf, unit_text
from newcomer.training.ranking import blocks

MOST_OLD_ITEMS = 8000
_TEXT = 0.1


@dataclass(frozen=True, eq=False)
class ItemContent(Stored):
    terms: sparse.csr_array
    text: Floats

    @classmethod
    def of(cls, tf_idf: TfIdf, catalog: Catalog, items: Ints) -> "ItemContent":
        return cls(tf_idf.vectors(catalog, items), _TEXT**0.5 * unit_text(catalog, items))

    def kernel(self, old: "ItemContent", rows: Ints) -> Floats:
        """The cosine of TF-IDF finds kin, and its square near twins. The plain count of shared
        terms also sees how fully an item is described, which tells how well known it is.
        """
        terms, typical = self.terms[rows], max(old.terms.nnz / old.terms.shape[0], 1)
        cosines: Floats = (terms @ old.terms.T).toarray()
        shared: Floats = (terms.sign() @ old.terms.sign().T).toarray()
        return cosines * (1 + cosines) + shared / typical + self.text[rows] @ old.text.T


@dataclass(frozen=True, eq=False)
class ContentRidge(Stored):
    tf_idf: TfIdf
    old: ItemContent
    duals: Floats
    mean: Floats

    @classmethod
    def learn(
        cls,
        catalog: Catalog,
        old: Ints,
        vectors: Floats,
        penalty: float,
        tf_idf: TfIdf | None = None,
    ) -> tuple["ContentRidge", Floats]:
        """Also gives each old item's vector as the others predict it."""
        from scipy.linalg import lapack

        tf_idf = tf_idf or TfIdf.learn(catalog)
        content = ItemContent.of(tf_idf, catalog, old)
        kernel = np.empty((len(old), len(old)), np.float32)
        for rows in blocks(*kernel.shape):
            kernel[rows] = content.kernel(content, rows)
        kernel[np.diag_indices_from(kernel)] += penalty
        mean = vectors.mean(axis=0)
        # With the kernel as UᵀU, its inverse is RRᵀ for R = U⁻¹.
        upper, _ = lapack.spotrf(kernel.T, overwrite_a=True)
        root, _ = lapack.strtri(upper, overwrite_c=True)
        duals = root @ (root.T @ (vectors - mean))
        left_out = vectors - duals / np.einsum("ij,ij->i", root, root)[:, np.newaxis]
        return cls(tf_idf, content, duals, mean), left_out

    def predict(self, catalog: Catalog, items: Ints) -> Floats:
        content = ItemContent.of(self.tf_idf, catalog, items)
        vectors = np.empty((len(items), len(self.mean)), np.float32)
        for rows in blocks(len(items), len(self.duals)):
            vectors[rows] = self.mean + content.kernel(self.old, rows) @ self.duals
        return vectors
