"""The blend on data without times, and in large catalogs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge

from newcomer.core.catalog import Column, Table
from newcomer.core.events import EventBatch
from newcomer.core.profiles import Profiles
from newcomer.models.blend import extractor
from newcomer.models.blend.candidates import best
from newcomer.models.blend.content import ItemFeatures
from newcomer.models.blend.fitted import KernelRidge
from newcomer.models.blend.model import Blend
from newcomer.numeric import topk
from newcomer.numeric.topk import rank, top_k
from planted import cluster_of, planted, planted_catalog

ITEMS = np.arange(60)
DATA = planted()
VISITORS = planted(users=40, likes=8, seed=1).profiles
OWN = cluster_of(range(len(VISITORS)))[:, np.newaxis]


@cache
def fitted():
    return Blend().fit(DATA)


def with_histories(histories):
    profiles = Profiles.liking(histories)
    return replace(planted(users=len(profiles)), profiles=profiles)


def wordy_catalog(count=300):
    words = (200 ** np.random.default_rng(0).random((count, 6))).astype(int)
    titles = Column.of("text", (" ".join(f"w{word}" for word in row) for row in words))
    return replace(planted_catalog(count), attributes=Table(count, {"title": titles}))


def test_small_data_keeps_the_fixed_weights():
    assert Blend().fit(planted(users=40)).ranker.network is None
    assert fitted().ranker.network.last.any()


def test_the_candidates_hold_what_scoring_everything_finds():
    whole = fitted().score(VISITORS, ITEMS)
    whole[VISITORS.people, VISITORS.items] = -np.inf
    _, scores = rank(replace(fitted(), candidates=16), VISITORS, ITEMS, 3)
    np.testing.assert_allclose(scores, top_k(whole, 3)[1], atol=1e-4)


def test_filters_come_before_the_candidates():
    fan, others = Profiles.liking([[0, 4, 8]]), ITEMS[cluster_of(ITEMS) == 1]
    assert set(rank(replace(fitted(), candidates=4), fan, others, 6)[0][0]) < set(others)


def test_a_few_items_are_ranked_for_many_people_in_small_batches_as_for_each_alone(monkeypatch):
    few = ITEMS[::6]
    alone = [rank(fitted(), VISITORS.take(np.array([n])), few, 4)[0][0] for n in range(40)]
    monkeypatch.setattr(topk, "_SCORES_AT_ONCE", 40 * len(few))
    np.testing.assert_array_equal(rank(fitted(), VISITORS, few, 4)[0], alone)


@pytest.mark.parametrize("position", [-1, 60])
def test_a_position_outside_the_catalog_never_reaches_compiled_code(position):
    with pytest.raises(IndexError, match="outside the catalog"):
        fitted().score(VISITORS, np.array([position]))
    with pytest.raises(IndexError, match="outside the catalog"):
        fitted().score(Profiles.liking([[position]]), ITEMS)


@pytest.mark.parametrize("count", [0, 1, 37, 500])
def test_the_best_are_those_of_a_stable_sort(count):
    rng = np.random.default_rng(count)
    for scores in rng.normal(size=400), rng.integers(3, size=400), np.zeros(400):
        allowed = rng.random(400) < 0.7
        order = np.argsort(-scores, kind="stable")
        assert best(scores.astype("f4"), allowed, count).tolist() == sorted(
            order[allowed[order]][:count]
        )


def test_new_items_compete_with_old_ones_in_one_list():
    grown = replace(DATA, catalog=planted_catalog(64))
    scores = fitted().updated(grown, np.arange(60, 64)).score(VISITORS, np.arange(64))
    own = cluster_of(range(64)) == OWN
    assert (scores[:, 60:][own[:, 60:]] > np.where(own, -np.inf, scores).max(axis=1)).all()


def test_the_first_likes_of_an_item_with_no_content_find_it_its_people():
    blank = replace(
        planted_catalog(61),
        attributes=DATA.catalog.attributes.grown(61),
        triples=DATA.catalog.triples,
    )
    fans = Profiles.from_events(Table(120), np.arange(0, 24, 4), np.full(6, 60))
    scorer = fitted().updated(replace(DATA, catalog=blank), np.array([60]))
    scores = scorer.observed(EventBatch.of(replace(DATA, profiles=fans))).score(
        VISITORS, np.array([60])
    )
    assert scores[OWN == 0].mean() > scores[OWN != 0].mean() + 0.1


def test_similar_items_are_not_the_bestsellers():
    likes = DATA.profiles.likes
    histories = [[59, *row[row != 59]] for row in np.split(likes.items, likes.starts[1:-1])]
    similar = Blend().fit(with_histories(histories[:50])).similar(np.array([0]), ITEMS[1:])
    assert (cluster_of(ITEMS[1:][top_k(similar, 5)[0]]) == 0).all()


def test_it_learns_what_people_buy_again():
    rng = np.random.default_rng(0)
    # Each buys one staple again and again, and other things once.
    baskets = [rng.choice(60, 7, replace=False) for _ in range(150)]
    histories = [np.insert(basket[1:], [0, 1, 2, 3, 4, 5, 6], basket[0]) for basket in baskets]
    scorer = Blend().fit(with_histories(histories))
    lists, _ = rank(scorer, Profiles.liking([[3, 9, 3, 20, 3, 41]]), ITEMS, 1, repeats=True)
    assert lists.tolist() == [[3]]


def test_a_large_catalog_gives_the_same_scores_from_fewer_items(monkeypatch):
    monkeypatch.setattr(extractor, "_BESTSELLERS", 5)
    large = replace(fitted(), extractor=replace(fitted().extractor, exact_items=10), candidates=16)
    people = Profiles.stacked([VISITORS, Profiles.liking([[]])])
    found, expected = (each.score(people, ITEMS) for each in (large, fitted()))
    # The typical good item, which all of a person's scores are set against, may differ.
    assert np.ptp(found - expected, axis=1).max() < 1e-3
    assert (cluster_of(rank(large, VISITORS, ITEMS, 5)[0]) == OWN).all()


def test_an_item_s_nearest_are_those_of_all_the_cosines_also_if_it_is_added():
    catalog = wordy_catalog()
    knn = (
        ItemFeatures.fit(catalog.take(np.arange(290)))
        .updated(catalog, np.arange(290, 300))
        .attributes
    )
    squares = ((knn.terms @ knn.terms.T).toarray() ** 2 * (1 - np.eye(300)))[:, :290]
    np.testing.assert_allclose(knn.nearest.data, squares[knn.nearest.nonzero()], atol=1e-5)
    np.testing.assert_allclose(
        knn.nearest.sum(axis=1), np.sort(squares)[:, -100:].sum(axis=1), rtol=1e-3
    )


def test_the_ridge_and_its_left_out_predictions_are_scikit_learn_s():
    content, items = ItemFeatures.fit(wordy_catalog(50)), np.arange(50)
    targets = np.random.default_rng(0).normal(size=(50, 3)).astype("f4")
    ridge, left_out = KernelRidge.fit(content, items, targets - targets.mean(axis=0))
    terms = content.terms(items)
    cosines, shared = ((each @ each.T).toarray() for each in (terms, terms.sign()))
    kernel, centred = (
        cosines * (1 + cosines) + shared / (terms.nnz / 50),
        targets - targets.mean(axis=0),
    )
    reference = ReferenceRidge(0.5, kernel="precomputed")
    np.testing.assert_allclose(
        ridge.predict(content, items), reference.fit(kernel, centred).predict(kernel), atol=1e-3
    )
    np.testing.assert_allclose(
        left_out[:1], reference.fit(kernel[1:, 1:], centred[1:]).predict(kernel[:1, 1:]), atol=1e-3
    )
