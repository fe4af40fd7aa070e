"""What GraphSAGE reads of a node, in training and when one is added."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints, rows_of
from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.core.scorer import Scorer
from newcomer.graph.blocks import Block
from newcomer.graph.collaborative import Schema
from newcomer.graph.features import Features, text_of
from newcomer.graph.links import Links
from newcomer.models.sage.network import unit
from newcomer.models.sage.scorer import SageScorer
from newcomer.models.sage.walks import Walks


@dataclass(frozen=True, eq=False)
class GraphSageScorer(SageScorer):
    """Vectors have length one. With `walks`, likes stand in for a missing knowledge graph."""

    schema: Schema
    features: Features
    walks: Walks | None

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        schema = self.schema.grown(dataset.catalog)
        nodes = np.union1d(schema.items[changed], np.arange(self.schema.size, schema.size))
        links = links_of(schema, dataset, changed, self.walks)
        links = links.take(np.isin(links.heads, nodes))
        degrees = links.degrees(nodes, schema.relation_count)
        features = self.features.of(degrees, text_of(schema, dataset.catalog, nodes))
        block = Block.of(nodes, links.take(links.tails != MISSING), by_relation=False)
        network, vectors = self.network.refreshed(features, block)
        rows: Floats = unit(vectors[np.searchsorted(nodes, schema.items[changed])])
        return replace(
            self, network=network, vectors=self.vectors.with_rows(changed, rows), schema=schema
        )


def links_of(schema: Schema, dataset: Dataset, items: Ints, walks: Walks | None) -> Links:
    """At least all the links that these items head."""
    if walks is None:
        return schema.catalog_links(dataset.catalog, items)
    near = walks.neighbours(dataset, items)
    return Links.of(schema.items[items[rows_of(near.indptr)]], 0, schema.items[near.indices])
