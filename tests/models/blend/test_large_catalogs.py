"""A blend that hears a pool of items, beside the same signals heard in full."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE
from newcomer.models.blend import fitting, pooling
from newcomer.models.blend.model import Blend
from newcomer.models.blend.signals import lookalikes
from newcomer.numeric.topk import rank
from newcomer.recommender.recommender import Recommender, load
from planted import cluster_of, planted, planted_catalog

ITEMS = np.arange(800)
DATA = planted(users=400, items=len(ITEMS), likes=12)
DATA = replace(DATA, profiles=replace(DATA.profiles, times=np.arange(4800.0)))
VISITORS = planted(users=20, items=len(ITEMS), likes=5, seed=1).profiles


@pytest.fixture(autouse=True)
def _small_pools(monkeypatch):
    sizes = {"_NOMINEES": 20, "_BESTSELLERS": 30, "_SAMPLE": 100, "_FEW_ITEMS": 20, "_LATEST": 2}
    for name, size in sizes.items():
        monkeypatch.setattr(pooling, name, size)
    monkeypatch.setattr(fitting, "_TURNS", (1, 1))


@cache
def fitted():
    return Blend(exact_items=100).fit(DATA)


def in_full(scorer):
    return replace(scorer, panel=replace(scorer.panel, large=False))


def test_each_signal_says_of_a_pool_what_it_says_of_all_items():
    person = replace(VISITORS.take(np.array([3])), times=np.full(5, 100.0))
    pooled, full = fitted().panel.hear(person), in_full(fitted()).panel.hear(person)
    assert len(pooled.columns) < len(ITEMS) / 2
    assert full.values.any(axis=(0, 2)).all()
    np.testing.assert_allclose(pooled.values, full.values[..., pooled.columns.pool], atol=1e-4)


def test_a_pool_tells_the_spread_of_all_items():
    person = VISITORS.take(np.array([3]))
    pooled, full = fitted().panel.hear(person), in_full(fitted()).panel.hear(person)
    assert pooled.shares.sum() == pytest.approx(1)
    assert np.median(pooled.scales / full.scales) == pytest.approx(1, abs=0.1)


def test_a_history_finds_its_cluster():
    lists, _ = rank(fitted(), VISITORS, ITEMS, 10)
    assert np.mean(cluster_of(lists) == cluster_of(range(len(VISITORS)))[:, np.newaxis]) > 0.9


@pytest.mark.parametrize("offered", [ITEMS, ITEMS[::3], ITEMS[5::80]], ids=len)
def test_a_score_does_not_depend_on_what_else_is_offered(offered):
    people = replace(VISITORS, opinions=np.where(VISITORS.places, VISITORS.opinions, DISLIKE))
    lists, scores = rank(fitted(), people, offered, 5)
    expected = np.take_along_axis(fitted().score(people, ITEMS), lists, axis=1)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize("k", [10, 700])
def test_k_items_come_back_whenever_k_qualify(k):
    offered = ITEMS[cluster_of(ITEMS) == 1]
    for person in (Profiles.liking([[]]), Profiles.liking([offered[:150]]), VISITORS):
        lists, _ = rank(fitted(), person, offered, k)
        assert np.count_nonzero(lists[0] >= 0) == min(
            k, len(np.setdiff1d(offered, person.take(np.array([0])).items))
        )
    assert rank(fitted(), VISITORS, ITEMS[:0], k)[0].size == 0


def test_added_items_are_found_and_change_no_other_score():
    grown, new = replace(DATA, catalog=planted_catalog(900)), np.arange(800, 900)
    scorer = fitted().updated(grown, new)
    np.testing.assert_allclose(
        scorer.score(VISITORS, ITEMS), fitted().score(VISITORS, ITEMS), atol=1e-3
    )
    lists, _ = rank(scorer, VISITORS, new, 5)
    assert np.mean(cluster_of(lists) == cluster_of(range(len(VISITORS)))[:, np.newaxis]) > 0.9


def test_a_saved_model_lists_explains_and_finds_similar_items(tmp_path):
    shop = Recommender(Blend(exact_items=100), DATA, fitted())
    shop.save(tmp_path / "model")
    opened, asked = load(tmp_path / "model"), {"liked": ["i1", "i5"], "k": 3, "explain": True}
    assert opened.recommend(**asked) == shop.recommend(**asked)
    assert {int(each.item[1:]) % 4 for each in opened.similar("i2", k=5)} == {2}


def test_a_rough_search_finds_lookalikes_nearly_as_close_and_gives_true_cosines(monkeypatch):
    monkeypatch.setattr(lookalikes, "_HOLDERS", 100)
    rng, items = np.random.default_rng(0), np.arange(3000)
    words = (2000 ** rng.random((len(items), 8))).astype(int)
    uses = sparse.csr_array((np.ones(words.size), (items.repeat(8), words.ravel()))).sign()
    terms = sparse.csr_array(normalize(uses * np.log(3000 / uses.sum(axis=0).clip(1))), dtype="f4")
    true = (terms @ terms.T).toarray() ** 2 * (1 - np.eye(len(items)))
    exact, rough = (lookalikes.lookalikes(terms, items, 3000, roughly=r) for r in (False, True))
    np.testing.assert_allclose(exact.sum(axis=1), np.sort(true)[:, -100:].sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(rough.data, true[rough.nonzero()], atol=1e-5)
    assert 0.9 < rough.sum() / exact.sum() < 1
