from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch_geometric.nn import GraphConv

from newcomer.core.catalog import Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models.graph.graphsage import GraphSage
from newcomer.models.graph.layers import LEAK
from newcomer.models.graph.pinsage import PinSage, block_of
from newcomer.models.graph.sage import RandomWalks, SageGraph, SageNetwork, SageWeights
from newcomer.training.tensors import in_numpy, parameter
from planted import cluster_of, planted, planted_catalog

ITEMS, DATA = np.arange(60), planted()


def test_walks_visit_items_as_often_as_the_markov_chain_says():
    data = Dataset(planted_catalog(6), Profiles.liking([[0, 1], [0, 1, 2, 3], [0, 2], [1, 3], [4]]))
    likes = data.profiles.matrix(6).toarray()
    chain = likes.T @ (likes / likes.sum(axis=1, keepdims=True)) * (1 - np.eye(6))
    expected = chain / chain.sum(axis=1, keepdims=True).clip(1e-9)
    found = RandomWalks(20_000, 5, seed=0).neighbours(data, np.arange(6))
    np.testing.assert_allclose(found.toarray(), expected, atol=0.02)
    two = RandomWalks(20_000, 2, seed=0).neighbours(data, np.array([0]))
    np.testing.assert_allclose(two.toarray(), [[0, 0.5, 0.5, 0, 0, 0]], atol=0.02)


def test_training_and_scoring_both_compute_pytorch_geometric_s_convolution():
    rng, near = np.random.default_rng(0), RandomWalks(50, 3, seed=0).neighbours(DATA, ITEMS)
    features = rng.standard_normal((60, 5), np.float32)
    graph = SageGraph(features, block_of(ITEMS, near), lambda heads: block_of(heads, near[heads]))
    shapes, edges = [(5, 8), (2, 2, 8, 8), (8, 8), (0, 8)], near.tocoo()
    weights = SageWeights(*(parameter(rng, *shape, spread=0.3) for shape in shapes))
    first = vectors = torch.tensor(features) @ weights.input
    for own, others in weights.layers.detach():
        layer = GraphConv(8, 8, bias=False)
        layer.lin_root.weight.data, layer.lin_rel.weight.data = own.T, others.T
        ends = torch.tensor(np.stack([edges.col, edges.row])).long()
        summed = layer(vectors, ends, torch.tensor(edges.data))
        vectors = functional.normalize(functional.leaky_relu(summed, LEAK))
    expected, batch = (first + vectors @ weights.output).detach(), np.array([7, 3, 7])
    _, scored = SageNetwork.of(in_numpy(weights), features, graph.whole)
    np.testing.assert_allclose(scored, expected, atol=1e-5)
    np.testing.assert_allclose(
        weights.embed(graph, rng, batch).detach(), expected[batch], atol=1e-5
    )


def test_graphsage_sums_cosines_and_refreshing_an_unchanged_item_keeps_its_vector():
    scorer = GraphSage(steps=10).fit(DATA)
    cosines = scorer.similar(ITEMS, ITEMS)
    np.testing.assert_allclose(cosines.diagonal(), 1, atol=1e-5)
    for same in scorer, scorer.updated(DATA, np.array([2, 30])):
        [scores] = same.score(Profiles.liking([[2, 5]]), ITEMS)
        np.testing.assert_allclose(scores, cosines[2] + cosines[5], atol=1e-4)


@pytest.mark.parametrize("kind", [PinSage, GraphSage])
def test_without_features_a_new_item_is_placed_by_its_first_likes(kind):
    def bare(count):
        catalog = planted_catalog(count)
        return Catalog(catalog.items, Table(count), catalog.hidden)

    scorer = kind(steps=100).fit(replace(DATA, catalog=bare(60)))
    new = np.arange(60, 64)
    events = Profiles.liking([60 + cluster] for cluster in cluster_of(range(40)))
    events = replace(events, attributes=DATA.profiles.attributes.take(np.arange(40)))
    events = events.followed_by(DATA.profiles)
    grown = scorer.updated(replace(DATA, catalog=bare(64), profiles=events), new)
    fans = planted(users=4, seed=1).profiles
    assert list(grown.score(fans, new).argmax(axis=1)) == [0, 1, 2, 3]
