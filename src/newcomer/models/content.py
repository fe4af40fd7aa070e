"""Content-based filtering by TF-IDF and dense vectors, and the ridge that places new items."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.numeric.ridge import kernel_ridge
from newcomer.numeric.threads import factorising
from newcomer.numeric.topk import row_batches
from newcomer.numeric.vocabulary import Vocabulary

_WORDS = 200
# Sentence vectors see that texts are close without a shared word, but blur names and codes.
_TEXT_SHARE, _TEXT_IN_KERNEL = 0.25, 0.1
# In a lookalike, what each kind of vector's cosine counts for.
_LOOKS = {"text": 1, "image": 2, "vector": 2}
# A kind that says nothing of tastes is still all that some new items have.
_AXES, _LEAST_WEIGHT = 96, 0.1
# A ridge holds a square of its old items.
MOST_OLD_ITEMS = 8000


class Content(Model):
    name = "content"
    places_new_items = True
    reads_text = True

    def fit(self, dataset: Dataset) -> Scorer:
        return ContentScorer.of(dataset.catalog)


@dataclass(frozen=True, eq=False)
class TfIdf(Stored):
    """An item's terms are its words, its attribute values, itself and its graph neighbours.

    A term that came later matches nothing. It still counts in an item's length, with the weight
    `unseen`.
    """

    vocabulary: Vocabulary
    ends: Ints
    rarity: Floats
    unseen: float = 0.0

    @classmethod
    def learn(cls, catalog: Catalog) -> "TfIdf":
        vocabulary = Vocabulary.learn(catalog.attributes, words=_WORDS)
        ends = np.unique(catalog.triples[:, ::2])
        unweighted = cls(vocabulary, ends, np.ones(len(vocabulary) + len(ends), np.float32))
        uses = unweighted.uses(catalog, np.arange(len(catalog)))[0].sum(axis=0)
        return cls(vocabulary, ends, (1 + np.log((1 + len(catalog)) / (1 + uses))).astype("f4"))

    def vectors(self, catalog: Catalog, items: Ints) -> sparse.csr_array:
        """Rows of length one at most."""
        known, unknown = self.uses(catalog, items)
        weighted = known * self.rarity
        lengths = np.sqrt(weighted.power(2).sum(axis=1) + self.unseen**2 * unknown)
        return sparse.csr_array(weighted / np.maximum(lengths, 1e-9)[:, np.newaxis], dtype="f4")

    def uses(self, catalog: Catalog, items: Ints) -> tuple[sparse.csr_array, Floats]:
        """Items × known terms, with ones, and how many other terms each item has."""
        heads, tails = catalog.triples[:, 0], catalog.triples[:, 2]
        owners = np.concatenate([heads, tails, heads, tails])
        others = np.concatenate([tails, heads, heads, tails])
        asked = np.isin(owners, items) & (len(self.ends) > 0)
        owners, others = owners[asked], others[asked]
        known = np.isin(others, self.ends)
        cells = (owners[known], np.searchsorted(self.ends, others[known]))
        links = sparse.csr_array(
            (np.ones(known.sum(), bool), cells), (len(catalog), len(self.ends))
        )
        strange = np.unique(np.stack([owners[~known], others[~known]]), axis=1)[0]
        terms, unknown = self.vocabulary.uses(catalog.attributes.take(items))
        unknown += np.bincount(strange, minlength=len(catalog))[items]
        return sparse.hstack([terms, links[items]], "csr", np.float32), unknown.astype(np.float32)


@dataclass(frozen=True, eq=False)
class ContentScorer(Scorer):
    """The mean cosine between an item and the liked items, plus the item's `prior`.

    The last prior stands for all later items too.
    """

    tf_idf: TfIdf
    terms: sparse.csr_array
    vectors: Overlay
    prior: Floats = field(default_factory=lambda: np.zeros(1, np.float32))

    @classmethod
    def of(cls, catalog: Catalog) -> "ContentScorer":
        tf_idf, items = TfIdf.learn(catalog), np.arange(len(catalog))
        return cls(tf_idf, tf_idf.vectors(catalog, items), Overlay(_looks(catalog, items)))

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        likes = profiles.likes
        shares = (1 / likes.lengths[likes.people]).astype(np.float32)
        liked, columns = np.unique(likes.items, return_inverse=True)
        means = likes.with_items(columns).matrix(len(liked), shares)
        by_terms = ((means @ self.terms[liked]) @ self.terms[items].T).toarray()
        by_vectors = self.vectors.dot(means @ self.vectors[liked], items)
        share = _TEXT_SHARE if self.vectors.base.shape[1] else 0
        scores: Floats = (1 - share) * by_terms + share * by_vectors
        return scores + self.prior.take(items, mode="clip")

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        catalog = dataset.catalog
        rows = np.arange(len(catalog))
        rows[changed] = self.terms.shape[0] + np.arange(len(changed))
        terms = sparse.vstack([self.terms, self.tf_idf.vectors(catalog, changed)], "csr")[rows]
        vectors = self.vectors.with_rows(changed, _looks(catalog, changed))
        return replace(self, terms=terms, vectors=vectors)


@dataclass(frozen=True, eq=False)
class PrincipalAxes(Stored):
    """For each kind of vector in a catalog: the mean that all share, the main axes about it, and
    a weight. Pictures may decide what people like in clothes, and say little of films.
    """

    means: dict[str, Floats]
    axes: dict[str, Floats]
    weights: dict[str, float]

    @classmethod
    def fit(cls, catalog: Catalog, profiles: Profiles | None = None) -> "PrincipalAxes":
        """Without `profiles`, the kinds weigh the same."""
        means, axes, kinds = {}, {}, catalog.item_vectors()
        for name, vectors in kinds.items():
            given = unit(vectors[vectors.any(axis=1)].astype(np.float32))
            means[name] = given.sum(axis=0) / max(len(given), 1)
            given -= means[name]
            with factorising(given.shape[1]):
                axes[name] = np.linalg.eigh(given.T @ given)[1][:, -_AXES:].copy()
        even = cls(means, axes, dict.fromkeys(kinds, 1.0))
        if profiles is None or len(kinds) < 2:
            return even
        likes = profiles.likes.matrix(len(catalog))
        found = {name: _discriminant(even._of(name, kinds[name]), likes) for name in kinds}
        if (best := max(found.values())) <= 0:
            return even
        return cls(means, axes, {name: max(found[name] / best, _LEAST_WEIGHT) for name in kinds})

    def project(self, catalog: Catalog, items: Ints) -> Floats:
        """The product of two rows is a weighted sum of cosines, of the kinds that both have."""
        kinds = catalog.item_vectors()
        parts = (
            weight**0.5 * self._of(name, kinds[name][items])
            for name, weight in self.weights.items()
        )
        return np.hstack([np.zeros((len(items), 0), np.float32), *parts])

    def _of(self, name: str, vectors: Floats) -> Floats:
        given = unit(vectors.astype(np.float32))
        projected: Floats = unit((given - self.means[name]) @ self.axes[name])
        projected[~given.any(axis=1)] = 0
        return projected


def _discriminant(vectors: Floats, likes: sparse.csr_array) -> float:
    """Fisher's weight for the cosine that tells two items of one person from any two liked items:
    the difference of the means, over the variance. `vectors` are of length one, or zeros.
    """
    has = vectors.any(axis=1)
    likes = likes[likes @ has > 1][:, has]
    if not likes.nnz:
        return 0.0
    vectors, counts, fans = vectors[has], likes.sum(axis=1), likes.sum(axis=0).astype(np.float64)
    together = (np.square(likes @ vectors).sum(axis=1) - counts) / (counts * (counts - 1))
    at_random = (np.square(fans @ vectors).sum() - fans @ fans) / (fans.sum() ** 2 - fans @ fans)
    return float(
        (together.mean() - at_random) / np.square(vectors.T @ vectors / len(vectors)).sum()
    )


@dataclass(frozen=True, eq=False)
class ItemContent(Stored):
    terms: sparse.csr_array
    text: Floats

    @classmethod
    def of(cls, tf_idf: TfIdf, catalog: Catalog, items: Ints) -> "ItemContent":
        return cls(tf_idf.vectors(catalog, items), _TEXT_IN_KERNEL**0.5 * unit_text(catalog, items))

    def kernel(self, old: "ItemContent", rows: Ints, linear: bool) -> Floats:
        """If `linear`, the cosine of TF-IDF alone. Its square favours near duplicates. The count of
        shared terms sees how fully an item is described, which tells how well known it is.
        """
        terms, typical = self.terms[rows], max(old.terms.nnz / old.terms.shape[0], 1)
        cosines: Floats = (terms @ old.terms.T).toarray()
        if linear:
            return cosines
        shared: Floats = (terms.sign() @ old.terms.sign().T).toarray()
        return cosines * (1 + cosines) + shared / typical + self.text[rows] @ old.text.T


@dataclass(frozen=True, eq=False)
class ContentRidge(Stored):
    """Kernel ridge regression from content to the old items' vectors. `linear` has no intercept."""

    tf_idf: TfIdf
    old: ItemContent
    duals: Floats
    mean: Floats
    linear: bool = False

    @classmethod
    def learn(
        cls,
        catalog: Catalog,
        old: Ints,
        vectors: Floats,
        penalty: float,
        tf_idf: TfIdf | None = None,
        linear: bool = False,
    ) -> tuple["ContentRidge", Floats]:
        """Also gives each old item's vector as the others predict it."""
        tf_idf = tf_idf or TfIdf.learn(catalog)
        content = ItemContent.of(tf_idf, catalog, old)
        kernel = np.empty((len(old), len(old)), np.float32)
        for rows in row_batches(*kernel.shape):
            kernel[rows] = content.kernel(content, rows, linear)
        mean = np.zeros_like(vectors[0]) if linear else vectors.mean(axis=0)
        duals, left_out = kernel_ridge(kernel, vectors, mean, penalty)
        return cls(tf_idf, content, duals, mean, linear), left_out

    def predict(self, catalog: Catalog, items: Ints) -> Floats:
        content = ItemContent.of(self.tf_idf, catalog, items)
        vectors = np.empty((len(items), len(self.mean)), np.float32)
        for rows in row_batches(len(items), len(self.duals)):
            vectors[rows] = self.mean + content.kernel(self.old, rows, self.linear) @ self.duals
        return vectors


def unit_text(catalog: Catalog, items: Ints) -> Floats:
    if catalog.text is None:
        return np.zeros((len(items), 0), np.float32)
    return unit(catalog.text.items[items].astype(np.float32))


def _looks(catalog: Catalog, items: Ints) -> Floats:
    """Every kind of vector, side by side."""
    parts = (
        _LOOKS[name] ** 0.5 * unit(vectors[items].astype(np.float32))
        for name, vectors in catalog.item_vectors().items()
    )
    return np.hstack([np.zeros((len(items), 0), np.float32), *parts])


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return scaled
