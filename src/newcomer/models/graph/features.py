"""What a node starts from, X: its degrees, and its content's vectors or a ComplEx vector."""

from dataclasses import dataclass
from itertools import pairwise
from types import EllipsisType

import numpy as np
from scipy.linalg import block_diag

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Catalog
from newcomer.core.stored import Stored
from newcomer.models.graph.schema import GraphSchema, Links

_COMPLEX_WIDTH, _COMPLEX_RATE, _BATCH, _NEGATIVES = 32, 0.3, 2048, 128
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 5, 30, 2000
# Without a floor, the degree of a rare relation would dwarf every other feature.
_LEAST_DEGREE_SPREAD = 0.5


@dataclass(frozen=True, eq=False)
class NodeFeatures(Stored):
    """Standardised columns: the log degree for each relation, then content, then ComplEx.

    Content is text, a picture and the owner's vector, which lie between the `content_starts`. A
    node has zeros, which is the mean, for what it lacks.
    """

    degree_mean: Floats
    degree_spread: Floats
    content_starts: tuple[int, ...]
    content_mean: Floats
    content_axes: Floats
    complex_width: int

    @classmethod
    def learn(
        cls,
        schema: GraphSchema,
        catalog: Catalog,
        links: Links,
        rng: np.random.Generator,
        text_width: int | None,
    ) -> tuple["NodeFeatures", Floats]:
        """The features, and each node's ComplEx vector. PCA shrinks each kind to `text_width`."""
        nodes = np.arange(schema.size)
        degrees = links.take(links.heads < schema.size).degrees(nodes, schema.relation_count)
        logs = np.log1p(degrees, dtype=np.float32)
        content = content_of_nodes(schema, catalog, nodes)
        without_content = np.count_nonzero(content, axis=1) == 0
        without_content[schema.items] = False  # A new item could not get a ComplEx vector.
        embedded = _complex(links, without_content, rng)
        spread = np.maximum(logs.std(axis=0), _LEAST_DEGREE_SPREAD)
        ends = np.cumsum([each.shape[1] for each in catalog.item_vectors().values()] or [0])
        kinds = (each[each.any(axis=1)] for each in np.hsplit(content, ends[:-1]))
        means, axes = zip(*(_standardising(each, text_width) for each in kinds), strict=True)
        standard = (0, *ends.tolist()), np.concatenate(means), block_diag(*axes)
        return cls(logs.mean(axis=0), spread, *standard, embedded.shape[1]), embedded

    @property
    def width(self) -> int:
        return len(self.degree_mean) + len(self.content_axes.T) + self.complex_width

    def of(
        self, degrees: Ints, content: Floats | None = None, embedded: Floats | None = None
    ) -> Floats:
        """Nodes × columns. People have degrees alone."""
        x = np.zeros((len(degrees), self.width), np.float32)
        first_content, first_complex = len(self.degree_mean), self.width - self.complex_width
        x[:, :first_content] = self.of_degrees(degrees)
        if content is not None and self.content_axes.size:
            rows = np.flatnonzero(content.any(axis=1))
            centred = (given := content[rows]) - self.content_mean
            for start, end in pairwise(self.content_starts):
                centred[~given[:, start:end].any(axis=1), start:end] = 0
            x[rows, first_content:first_complex] = centred @ self.content_axes
        if embedded is not None:
            x[:, first_complex:] = embedded
        return x

    def of_degrees(self, degrees: Ints, relations: Ints | EllipsisType = ...) -> Floats:
        logs = np.log1p(degrees, dtype=np.float32)
        columns: Floats = (logs - self.degree_mean[relations]) / self.degree_spread[relations]
        return columns


def content_of_nodes(schema: GraphSchema, catalog: Catalog, nodes: Ints) -> Floats:
    """Each node's vectors side by side, or zeros. An entity can have only the first, of text."""
    if not (kinds := [*catalog.item_vectors().values()]):
        return np.zeros((len(nodes), 0), np.float32)
    content = np.zeros((len(nodes), sum(each.shape[1] for each in kinds)), kinds[0].dtype)
    owned = np.isin(nodes, schema.items)
    items = np.searchsorted(schema.items, nodes[owned])
    content[owned] = np.hstack([vectors[items] for vectors in kinds])
    if catalog.text is not None:
        owned = np.isin(nodes, schema.entities)
        entities = np.searchsorted(schema.entities, nodes[owned])
        content[owned, : kinds[0].shape[1]] = catalog.text.entities[entities]
    return content


def _standardising(vectors: Floats, width: int | None) -> tuple[Floats, Floats]:
    """The mean, and the matrix that gives each column or leading principal axis variance one."""
    if len(vectors) < 2:
        return np.zeros(vectors.shape[1], np.float32), np.zeros((vectors.shape[1], 0), np.float32)
    mean = vectors.mean(axis=0, dtype=np.float32)
    centred = vectors - mean
    covariance = (centred.T @ centred).astype(np.float64) / len(vectors)
    if width is None:
        variances, axes = covariance.diagonal(), np.eye(len(mean))
    else:
        variances, axes = (each[..., ::-1][..., :width] for each in np.linalg.eigh(covariance))
    # A few texts span few directions. The others are rounding noise, and must not be blown up.
    varied = variances > 1e-3 * variances.max(initial=0) + 1e-9
    return mean, (axes[:, varied] / np.sqrt(variances[varied])).astype(np.float32)


def _complex(links: Links, wanted: Mask, rng: np.random.Generator) -> Floats:
    """Standardised ComplEx vectors of the `wanted` nodes, from the links that involve no person."""
    size = len(wanted)
    facts = links.take((links.heads < size) & (links.tails < size) & (links.tails != MISSING))
    rows = np.flatnonzero(wanted & (np.bincount(facts.heads, minlength=size) > 0))
    if len(rows) < 2:
        return np.zeros((size, 0), np.float32)
    vectors = complex_vectors(facts, size, _COMPLEX_WIDTH, rng)[rows]
    embedded = np.zeros((size, _COMPLEX_WIDTH), np.float32)
    embedded[rows] = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0).clip(1e-6)
    return embedded


def complex_vectors(links: Links, size: int, width: int, rng: np.random.Generator) -> Floats:
    """ComplEx (Trouillon et al. 2016): real parts, then imaginary, with Re⟨h, r, t̄⟩ high."""
    import torch

    from newcomer.training.loop import minimise
    from newcomer.training.tensors import gather, parameter

    nodes, count = parameter(rng, size, width, spread=0.1), len(links.heads)
    relations = parameter(rng, links.relations.max() + 1, width, spread=1)

    def loss(_: int) -> torch.Tensor:
        heads, kinds, tails = links.take(rng.integers(count, size=min(_BATCH, count)))
        chosen = np.concatenate([heads, tails, links.tails[rng.integers(count, size=_NEGATIVES)]])
        rows = torch.embedding(nodes, torch.from_numpy(chosen), sparse=True)
        h, t, negatives = rows.split([len(heads), len(tails), _NEGATIVES])
        (h_re, h_im), (r_re, r_im) = h.chunk(2, 1), gather(relations, kinds).chunk(2, 1)
        query = torch.cat([h_re * r_re - h_im * r_im, h_re * r_im + h_im * r_re], 1)
        logits = torch.cat([(query * t).sum(1, keepdim=True), query @ negatives.T], 1)
        return -logits.log_softmax(1)[:, 0].sum()

    optimiser = torch.optim.Adagrad([nodes, relations], _COMPLEX_RATE)
    steps = int(np.clip(_EPOCHS * count // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    with torch.sparse.check_sparse_tensor_invariants(False):
        minimise(optimiser, loss, range(steps), "Embedding the graph")
    return nodes.detach().numpy()
