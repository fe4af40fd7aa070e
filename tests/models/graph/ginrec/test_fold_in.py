"""Folding in must give what training saw, and what propagating over the whole graph gives."""

import numpy as np
import pandas as pd
import pytest
import torch

import newcomer
from newcomer.models.graph.ginrec.batches import GraphBatch
from newcomer.models.graph.ginrec.model import GInRec
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.ginrec.scorer import GInRecScorer
from newcomer.models.graph.ginrec.training import Objective, initial_network
from newcomer.models.graph.schema import LIKED_BY
from newcomer.recommender.recommender import Recommender
from newcomer.training.tensors import in_numpy
from planted import cluster_of, planted

DATA, ITEMS, SOME = planted(), np.arange(60), np.array([3, 50])


@pytest.fixture(params=["rehearsal", "paper"])
def untrained(request):
    rng, settings = (
        np.random.default_rng(0),
        GInRec(recipe=request.param, dropout=0, neighbours=999),
    )
    nodes, embedded = Nodes.learn(DATA, settings, rng)
    graph = TrainingGraph(nodes, DATA, embedded)
    network = initial_network(settings, graph, rng)
    scorer = GInRecScorer.of(in_numpy(network), graph)
    return Objective(settings, network, graph, rng), scorer


def test_training_and_scoring_compute_the_same_scores(untrained):
    objective, scorer = untrained
    people, seen = DATA.profiles.take(SOME), []

    def loss(_, of_people, of_items):
        seen.append((of_people @ of_items.T).detach().numpy())
        return torch.zeros(())

    def keep(links):
        return links.heads >= 0

    in_the_graph = objective.graph.nodes.schema.size + SOME
    batch = GraphBatch(people, in_the_graph, ITEMS, loss, keep, ITEMS[:0], DATA.like_counts())
    objective.sampler.next_batch = lambda: batch
    objective(0)
    np.testing.assert_allclose(
        seen[0], np.tile(scorer.score(people, ITEMS), (2, 1)), rtol=1e-3, atol=1e-4
    )


def test_folding_in_an_unchanged_item_changes_nothing(untrained):
    _, scorer = untrained
    np.testing.assert_allclose(
        scorer.updated(DATA, SOME).items[ITEMS], scorer.items[ITEMS], rtol=1e-3, atol=1e-5
    )


def test_a_step_hides_what_it_asks_for(untrained):
    objective, _ = untrained
    batch, links, size = (
        objective.sampler.next_batch(),
        objective.graph.links,
        objective.graph.nodes.schema.size,
    )
    hidden = links.take(~batch.keep(links))
    if len(batch.users):
        assert set(zip(*hidden, strict=True)) == set(zip(*hidden.inverse(), strict=True))
        assert set(hidden.heads[hidden.heads >= size]) == set(batch.users)
    else:
        sending = set(links.take(batch.keep(links)).tails)
        assert not sending & set(batch.cold_items)
        assert len(set(range(size, len(objective.graph))) - sending) >= len(DATA.users) // 4


def test_a_step_s_features_count_only_the_links_that_are_left(untrained):
    graph = untrained[0].graph
    schema, like_counts = graph.nodes.schema, DATA.like_counts() // 2
    cold, links, things = schema.items[::3], graph.links, np.arange(schema.size)
    lost = links.take(np.isin(links.heads, cold) & (links.tails < schema.size)).inverse()
    degrees = graph.degrees[things] - lost.degrees(things, schema.relation_count)
    degrees[schema.items, LIKED_BY] = like_counts
    expected = graph.x.copy()
    expected[things, : schema.relation_count] = graph.nodes.features.of_degrees(degrees)
    chosen = np.random.default_rng(0).permutation(len(graph))[::2]
    np.testing.assert_allclose(graph.x_without(chosen, cold, like_counts), expected[chosen])


@pytest.fixture(scope="module")
def shop():
    model = GInRec(steps=150, batch=256, width=32)
    return Recommender(model, DATA, model.fit(DATA))


def favourites(shop, clusters):
    new = [f"new{cluster}" for cluster in clusters]
    fans = ([f"i{cluster + 4 * n}" for n in range(3)] for cluster in clusters)
    return [shop.recommend(liked=liked, among=new)[0].item for liked in fans] == new


NEW = [f"new{cluster}" for cluster in range(4)]
ONLY = {
    "words": {
        "items": {
            "item": NEW,
            "title": ["Rocket orbit", "Soup kitchen", "Garden flower", "Murder detective"],
        }
    },
    "attributes": {"items": {"item": NEW, "genre": [f"genre{c}" for c in range(4)]}},
    "triples": {
        "items": {"item": NEW},
        "graph": {"head": NEW, "relation": "made by", "tail": [f"maker{c}" for c in range(4)]},
    },
    "likes": {
        "interactions": {
            "user": [f"u{n}" for n in range(12)],
            "item": [NEW[c] for c in cluster_of(range(12))],
        }
    },
}


@pytest.mark.parametrize("evidence", ONLY)
def test_one_kind_of_evidence_is_enough_to_place_a_new_item(shop, evidence):
    frames = {name: pd.DataFrame(columns) for name, columns in ONLY[evidence].items()}
    assert favourites(shop.add(newcomer.from_frames(**frames)), range(4))


def test_a_triple_between_a_new_item_and_an_old_one_moves_no_old_score(shop):
    graph = pd.DataFrame({"head": ["new0"], "relation": "made by", "tail": ["i4"]})
    grown = shop.add(newcomer.from_frames(items=pd.DataFrame({"item": ["new0"]}), graph=graph))
    assert grown.recommend(user="u0", k=60, exclude="new0") == shop.recommend(user="u0", k=60)


def test_a_relation_that_training_never_saw_is_reported(shop):
    graph = pd.DataFrame({"head": ["i0"], "relation": "sold by", "tail": ["someone"]})
    with pytest.warns(newcomer.NewcomerWarning, match="'sold by'"):
        shop.add(newcomer.from_frames(graph=graph))


def test_a_catalog_too_large_for_one_softmax_is_learned_from_samples(monkeypatch):
    monkeypatch.setattr("newcomer.models.graph.ginrec.batches._CANDIDATES", 30)
    model = GInRec(steps=100, batch=128, width=16)
    lists = Recommender(model, DATA, model.fit(DATA)).recommend_many(k=3)
    assert (
        np.mean([int(r.item[1:]) % 4 == int(user[1:]) % 4 for user in lists for r in lists[user]])
        > 0.9
    )


def test_a_column_that_training_never_saw_is_reported(shop):
    with pytest.warns(newcomer.NewcomerWarning, match="'colour'"):
        shop.add(newcomer.from_frames(items=pd.DataFrame({"item": ["i0"], "colour": ["red"]})))


def test_a_sequel_is_expected_to_be_as_popular_as_its_original():
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"item": range(40), "title": [f"name{n}" for n in range(40)]})
    liked = [(user, item) for user in range(80) for item in {7, *rng.integers(40, size=4).tolist()}]
    source = newcomer.from_frames(pd.DataFrame(liked, columns=["user", "item"]), items=items)
    shop = newcomer.fit(source, model="ginrec:steps=60,batch=128,width=16", text_model=None)
    sequels = items.assign(item=items.item + 100, title=items.title + " returns")
    assert shop.add(newcomer.from_frames(items=sequels)).recommend(among=sequels)[0].item == "107"


def test_with_one_like_each_a_stranger_still_gets_the_bestseller():
    likes = pd.DataFrame({"user": range(4), "item": ["a", "b", "b", "c"]})
    with pytest.warns(newcomer.NewcomerWarning, match="Nobody has two likes"):
        shop = newcomer.fit(newcomer.from_frames(likes), model="ginrec", text_model=None)
    assert shop.recommend(k=1)[0].item == "b"
