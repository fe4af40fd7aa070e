"""PinSAGE (Ying et al. 2018): graph convolutions over the items that are liked together.

A hinge loss puts two items that one person likes closer than a random pair.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.model import Between
from newcomer.core.overlay import Overlay
from newcomer.core.scorer import Scorer
from newcomer.models.graph import sage
from newcomer.models.graph.layers import Array
from newcomer.models.graph.sampling import Block
from newcomer.models.graph.schema import Links
from newcomer.numeric.vocabulary import Vocabulary
from newcomer.training.splits import ValidationSplit

_MARGIN = 1.0
# Features are dense, so an attribute value that fewer of the items have is left out.
_SMALLEST_SHARE = 0.005


class PinSage(sage.SageModel):
    name = "pinsage"
    search: ClassVar = {
        "learning_rate": Between(1e-3, 0.03),
        "size": [32, 64, 128],
        "layers": [1, 2],
        "penalty": Between(1e-4, 0.1),
    }

    walks: int = Field(500, ge=1, le=100_000, description="Random walks from each item")
    penalty: float = Field(0.003, ge=0, description="L2 on the items' vectors")

    def fit(self, dataset: Dataset) -> Scorer:
        from newcomer.training.losses import batch_size, hinge, products

        catalog, rng = dataset.catalog, np.random.default_rng(self.seed)
        split, items = ValidationSplit.of(dataset, rng), np.arange(len(catalog))
        fewest = max(2, int(len(items) * _SMALLEST_SHARE))
        vocabulary = Vocabulary.learn(catalog.attributes, fewest=fewest)
        walks = sage.RandomWalks(self.walks, self.neighbours, self.seed)
        near, likes = walks.neighbours(split.train, items), split.train.profiles.likes
        features, shares = _features(catalog, vocabulary, items), sage.like_shares(dataset)
        graph = sage.SageGraph(features, block_of(items, near), lambda n: block_of(n, near[n]))
        users, batch = np.flatnonzero(likes.lengths >= 2), batch_size(self.batch, len(likes.items))

        def loss(embed: Callable[[Ints], Array]) -> Array:
            people = rng.choice(users, batch)
            lengths = likes.lengths[people]
            first = rng.integers(lengths)
            second = (first + rng.integers(1, lengths)) % lengths
            pairs = (likes.items[likes.starts[people] + places] for places in (first, second))
            vectors = embed(np.concatenate([*pairs, rng.choice(items, batch)]))
            sizes = vectors.square().sum() / batch
            return hinge(*products(*vectors.chunk(3)), _MARGIN) + self.penalty * sizes

        def scorer(network: sage.SageNetwork, vectors: Floats) -> Scorer:
            return PinSageScorer(network, Overlay(vectors), shares, vocabulary, walks)

        return self.train(graph, split, rng, loss if len(users) else None, scorer, ids=True)


@dataclass(frozen=True, eq=False)
class PinSageScorer(sage.SageScorer):
    vocabulary: Vocabulary
    walks: sage.RandomWalks

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        network, vectors = self.network.refreshed(
            _features(dataset.catalog, self.vocabulary, changed),
            block_of(changed, self.walks.neighbours(dataset, changed)),
        )
        return replace(self, network=network, vectors=self.vectors.with_rows(changed, vectors))


def _features(catalog: Catalog, vocabulary: Vocabulary, items: Ints) -> Floats:
    """Each item's attribute values, and its vectors."""
    values = vocabulary.matrix(catalog.attributes.take(items)).toarray()
    vectors = (each[items] for each in catalog.item_vectors().values())
    return np.hstack([values, *vectors], dtype=np.float32)


def block_of(heads: Ints, neighbours: sparse.csr_array) -> Block:
    """Head `heads[n]` takes the weighted mean in row `n` of `neighbours`."""
    block = Block.of(heads, Links.of(heads[rows_of(neighbours.indptr)], 0, neighbours.indices))
    return block._replace(edges=block.edges._replace(shares=neighbours.data))
