"""Nodes that meet on a short random walk are drawn together, and random nodes pushed apart."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from torch import Tensor

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.graph.blocks import Block
from newcomer.graph.collaborative import Schema
from newcomer.graph.features import Features, text_of
from newcomer.graph.sampling import Sampler
from newcomer.models.graphsage.model import GraphSage
from newcomer.models.graphsage.scorer import GraphSageScorer, links_of
from newcomer.models.sage.learner import Learner
from newcomer.models.sage.network import unit
from newcomer.models.sage.scorer import SageNetwork, like_shares
from newcomer.models.sage.walks import Walks, step
from newcomer.training import losses
from newcomer.training.lesson import Lesson
from newcomer.training.tensors import batch_size, products

_TEXT_WIDTH, _WALKS = 64, 500


def fit(settings: GraphSage, dataset: Dataset) -> Scorer:
    lesson, catalog = Lesson.of(dataset, settings.seed), dataset.catalog
    rng, items = lesson.rng, np.arange(len(catalog))
    schema, walks = Schema.learn(replace(dataset, profiles=Profiles.liking([]))), None
    links = links_of(schema, dataset, items, walks)
    if not len(links.heads):
        walks = Walks(_WALKS, settings.neighbours, settings.seed)
        links = links_of(schema, lesson.dataset, items, walks)
    nodes = np.arange(schema.size)
    features, embedded = Features.learn(schema, catalog, links, rng, text_width=_TEXT_WIDTH)
    degrees = links.degrees(nodes, schema.relation_count)
    inputs = features.of(degrees, text_of(schema, catalog, nodes), embedded)
    sampler = Sampler.of(links, len(nodes), rng, by_relation=False)

    def sampled(heads: Ints) -> Block:
        return Block.of(heads, sampler.neighbours(heads, settings.neighbours), by_relation=False)

    learner = Learner.of(settings, inputs, sampled, rng, identities=walks is not None)
    everything, shares = (
        Block.of(nodes, links, by_relation=False),
        like_shares(dataset.like_counts()),
    )
    cells = (links.heads, links.tails)
    graph = sparse.csr_array((np.ones(len(links.heads), bool), cells), (len(nodes), len(nodes)))
    graph = graph + graph.T
    linked = schema.items[degrees[schema.items].any(axis=1)]
    batch = batch_size(settings.batch, len(links.heads))

    def loss() -> Tensor:
        # Only items are ever compared, and two steps lead from an item to another.
        starts = rng.choice(linked, batch)
        ends = step(graph, step(graph, starts, rng), rng)
        vectors = unit(learner.vectors(np.concatenate([starts, ends, rng.choice(linked, batch)])))
        near, far = (settings.sharpness * cosines for cosines in products(*vectors.chunk(3)))
        # The offset is the log odds of a true pair, which bounded cosines could not supply.
        offset = np.log(settings.negatives)
        return losses.negative_sampling(near - offset, far - offset, settings.negatives)

    def scorer() -> Scorer:
        network, vectors = SageNetwork.of(learner.learned(), inputs, everything)
        rows = Overlay(unit(vectors[schema.items]))
        return GraphSageScorer(network, rows, shares, schema, features, walks)

    if len(linked):
        lesson.train(settings, learner.parameters, loss, scorer)
    return scorer()
