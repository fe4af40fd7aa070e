"""Unsupervised GraphSAGE (Hamilton, Ying and Leskovec 2017) on the knowledge graph.

Nodes that meet on a short random walk are drawn together, and random nodes pushed apart.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.core.catalog import MISSING
from newcomer.core.dataset import Dataset
from newcomer.core.model import Between
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.models.graph import sage
from newcomer.models.graph.features import NodeFeatures, content_of_nodes
from newcomer.models.graph.layers import Array
from newcomer.models.graph.sampling import Block, NeighbourSampler
from newcomer.models.graph.schema import GraphSchema, Links
from newcomer.training.splits import ValidationSplit

_TEXT_WIDTH, _WALKS = 64, 500


class GraphSage(sage.SageModel):
    name = "graphsage"
    search: ClassVar = {
        "learning_rate": Between(3e-4, 0.03),
        "size": [32, 64, 128],
        "layers": [1, 2],
        "sharpness": Between(1.0, 20.0),
    }

    negatives: float = Field(5, gt=0, description="Random nodes set against each pair")
    sharpness: float = Field(5, gt=0, description="What a cosine is multiplied by in the loss")

    def fit(self, dataset: Dataset) -> Scorer:
        from newcomer.training.losses import batch_size, negative_sampling, products

        catalog, rng = dataset.catalog, np.random.default_rng(self.seed)
        split, items = ValidationSplit.of(dataset, rng), np.arange(len(catalog))
        schema, walks = GraphSchema.learn(replace(dataset, profiles=Profiles.liking([]))), None
        links, nodes = _links(schema, dataset, items, walks), np.arange(schema.size)
        if not len(links.heads):
            walks = sage.RandomWalks(_WALKS, self.neighbours, self.seed)
            links = _links(schema, split.train, items, walks)
        features, embedded = NodeFeatures.learn(schema, catalog, links, rng, _TEXT_WIDTH)
        degrees = links.degrees(nodes, schema.relation_count)
        sampler = NeighbourSampler(links, len(nodes), rng)
        graph = sage.SageGraph(
            features.of(degrees, content_of_nodes(schema, catalog, nodes), embedded),
            Block.of(nodes, links),
            lambda heads: Block.of(heads, sampler.neighbours(heads, self.neighbours)),
        )
        cells = (links.heads, links.tails)
        edges = sparse.csr_array((np.ones(len(links.heads), bool), cells), (len(nodes), len(nodes)))
        edges, linked = edges + edges.T, schema.items[degrees[schema.items].any(axis=1)]
        batch, shares = batch_size(self.batch, len(links.heads)), sage.like_shares(dataset)

        def loss(embed: Callable[[Ints], Array]) -> Array:
            # Only items are ever compared, and two steps lead from an item to another.
            starts = rng.choice(linked, batch)
            ends = sage.random_step(edges, sage.random_step(edges, starts, rng), rng)
            z = sage.normalised(embed(np.concatenate([starts, ends, rng.choice(linked, batch)])))
            # The offset is the log odds of a true pair, which bounded cosines could not supply.
            near, far = (self.sharpness * c - np.log(self.negatives) for c in products(*z.chunk(3)))
            return negative_sampling(near, far, self.negatives)

        def scorer(network: sage.SageNetwork, vectors: Floats) -> Scorer:
            rows = Overlay(sage.normalised(vectors[schema.items]))
            return GraphSageScorer(network, rows, shares, schema, features, walks)

        return self.train(graph, split, rng, loss if len(linked) else None, scorer, ids=bool(walks))


@dataclass(frozen=True, eq=False)
class GraphSageScorer(sage.SageScorer):
    """Vectors have length one. With `walks`, likes stand in for a missing knowledge graph."""

    schema: GraphSchema
    features: NodeFeatures
    walks: sage.RandomWalks | None

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        schema = self.schema.grown(dataset.catalog)
        nodes = np.union1d(schema.items[changed], np.arange(self.schema.size, schema.size))
        links = _links(schema, dataset, changed, self.walks)
        links = links.take(np.isin(links.heads, nodes))
        degrees = links.degrees(nodes, schema.relation_count)
        features = self.features.of(degrees, content_of_nodes(schema, dataset.catalog, nodes))
        block = Block.of(nodes, links.take(links.tails != MISSING))
        network, vectors = self.network.refreshed(features, block)
        rows = sage.normalised(vectors[np.searchsorted(nodes, schema.items[changed])])
        table = self.vectors.with_rows(changed, rows)
        return replace(self, network=network, vectors=table, schema=schema)


def _links(
    schema: GraphSchema, dataset: Dataset, items: Ints, walks: sage.RandomWalks | None
) -> Links:
    """At least all the links that these items head."""
    if walks is None:
        return schema.catalog_links(dataset.catalog, items)
    near = walks.neighbours(dataset, items)
    return Links.of(schema.items[items[rows_of(near.indptr)]], 0, schema.items[near.indices])
