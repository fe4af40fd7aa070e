from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from command import run_apart
from newcomer.core.catalog import Column, Table
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.models.blend import scorer as blend_scorer
from newcomer.models.blend.fitting import Study
from newcomer.models.blend.folds import folds
from newcomer.models.blend.model import Blend
from newcomer.models.blend.panel import CONTEXT, UNPLACED, Layout
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.rehearsals import Rehearsals
from newcomer.models.blend.signals import registry
from newcomer.models.blend.teaching import taught
from newcomer.models.knn import Knn
from newcomer.models.spec import build_model
from newcomer.numeric.topk import rank, top_k
from newcomer.recommender.recommender import Recommender, load
from newcomer.training.splits import Episodes
from planted import cluster_of, planted, planted_catalog

ITEMS = np.arange(60)
DATA = planted()
VISITORS = planted(users=40, likes=8, seed=1).profiles


@cache
def fitted():
    return Blend().fit(DATA)


def with_histories(histories, items=60):
    profiles = Profiles.liking(histories)
    return replace(planted(users=len(profiles), items=items), profiles=profiles)


def test_the_ranker_learns_when_to_trust_which():
    rng = np.random.default_rng(0)
    layout = Layout(
        ("for few", "for many"), (UNPLACED,), np.array([1, 1, 0], "f4"), np.zeros(2, bool)
    )
    features = rng.normal(size=(2000, 30, 3)).astype("f4") * np.array([1, 1, 0], "f4")
    many = np.arange(2000) % 2
    context = np.ones((2000, len(CONTEXT)), "f4")
    context[:, 1] = 0.3 + 2 * many
    wanted = features[np.arange(2000), :, many].argmax(axis=1)
    lessons = Rehearsals(
        features, context, np.eye(30, dtype="f4")[wanted], np.ones((2000, 30), bool)
    )
    fixed = Ranker.fixed(layout, rng)
    ranker = taught(fixed, layout, Rehearsals(*(part[:1500] for part in lessons)), 400, rng)
    found = [np.mean((r(features, context).argmax(1) == wanted)[1500:]) for r in (fixed, ranker)]
    assert found[0] < 0.5 < 0.9 < found[1]


def test_no_fold_s_signals_see_its_people_or_its_arrivals():
    parts = folds(DATA, np.random.default_rng(0))
    assert sorted(np.concatenate([fold.people for fold in parts])) == list(range(120))
    for fold in parts:
        before, later = fold.before(DATA), fold.later(DATA, np.random.default_rng(0))
        assert len(fold.arrivals)
        assert not before.like_counts()[fold.arrivals].any()
        assert not set(DATA.users.take(fold.people)) & {*before.users, *later.users}


def test_small_data_keeps_the_fixed_weights():
    small = Blend().fit(planted(users=40))
    assert not small.ranker.last.any()
    assert np.array_equal(small.ranker.weights[0], small.panel.layout.trust)
    assert fitted().ranker.last.any()


def test_the_shortlist_finds_what_scoring_everything_finds(monkeypatch):
    monkeypatch.setattr(blend_scorer, "_SHORTLIST", 16)
    whole = fitted().score(VISITORS, ITEMS)
    whole[VISITORS.people, VISITORS.items] = -np.inf
    lists, scores = rank(fitted(), VISITORS, ITEMS, 3)
    np.testing.assert_allclose(scores, top_k(whole, 3)[1], atol=1e-4)
    np.testing.assert_allclose(scores, np.take_along_axis(whole, lists, 1), atol=1e-4)


def test_filters_come_before_the_shortlist(monkeypatch):
    monkeypatch.setattr(blend_scorer, "_SHORTLIST", 8)
    fan, others = Profiles.liking([[0, 4, 8]]), ITEMS[cluster_of(ITEMS) == 1]
    assert set(rank(fitted(), fan, others, 2)[0][0]) < set(others)
    assert sorted(rank(fitted(), fan, ITEMS, 60)[0][0, :57]) == sorted(set(ITEMS) - {0, 4, 8})


def test_new_items_compete_with_old_ones_in_one_list():
    grown = replace(DATA, catalog=planted_catalog(64))
    scores = fitted().updated(grown, np.arange(60, 64)).score(VISITORS, np.arange(64))
    own = cluster_of(range(64)) == cluster_of(range(len(VISITORS)))[:, np.newaxis]
    own_new = scores[:, 60:][own[:, 60:]]
    assert (own_new > np.where(own, -np.inf, scores).max(axis=1)).all()


@pytest.mark.parametrize("users", [40, 120])
def test_the_first_likes_of_an_item_with_no_content_find_it_its_people(users):
    data = planted(users=users)
    data = replace(
        data, catalog=replace(data.catalog, attributes=Table(60), triples=data.catalog.triples[:0])
    )
    blank = replace(
        data.catalog,
        items=planted_catalog(61).items,
        attributes=Table(61),
        hidden=np.zeros(61, bool),
    )
    fans = Profiles.from_events(Table(users), np.arange(0, 24, 4), np.full(6, 60))
    grown = replace(data, catalog=blank, profiles=data.profiles.followed_by(fans))
    scores = Blend().fit(data).updated(grown, np.array([60])).score(VISITORS, np.array([60]))[:, 0]
    own = cluster_of(range(len(VISITORS))) == 0
    assert scores[own].mean() > scores[~own].mean() + 0.1


def test_an_added_item_is_described_as_if_it_had_been_there():
    whole = planted_catalog(61)
    there = Blend().fit(replace(planted(users=40), catalog=whole)).panel
    data = planted(users=40)
    added = Blend().fit(data).updated(replace(data, catalog=whole), np.array([60])).panel
    for name in ("attributes", "graph"):
        for trait, values in there.signals[name].traits().items():
            assert added.signals[name].traits()[trait][60] == pytest.approx(values[60], rel=0.05)


@pytest.mark.parametrize("liked", [[], [0, 1]])
def test_a_dislike_pushes_its_own_kind_down_most(liked):
    items = np.array([5, *liked])
    opinions = np.where(items == 5, DISLIKE, LIKE)
    person = Profiles.from_events(Table(1), 0 * items, items, opinions=opinions)
    falls = (fitted().score(Profiles.liking([liked]), ITEMS) - fitted().score(person, ITEMS))[0]
    alike = cluster_of(ITEMS) == cluster_of(5)
    assert falls[alike].min() > max(falls[~alike].max(), 0) + 0.2
    unmoved = build_model("blend:aversion=0").adjusted(fitted()).score(person, ITEMS)
    assert np.ptp(unmoved - fitted().score(Profiles.liking([liked]), ITEMS)) < 1e-4


@pytest.mark.parametrize("kind", ["constant", "random", "missing"])
def test_useless_attributes_leave_lists_as_good_as_none(kind):
    def table(size):
        values = np.random.default_rng(size).integers(1 if kind == "constant" else 6, size=size)
        cells = [None] * size if kind == "missing" else map(str, values)
        return Table(size, {"colour": Column.of("category", cells)})

    def quality(table):
        catalog = replace(DATA.catalog, attributes=table(60), triples=DATA.catalog.triples[:0])
        data = replace(
            DATA, catalog=catalog, profiles=replace(DATA.profiles, attributes=table(120))
        )
        people = planted(users=400, seed=2).profiles
        people = replace(people, attributes=table(400))
        return Episodes.of(people, people.places < 2, ITEMS).ndcg(Blend().fit(data)).mean()

    assert quality(table) > 0.98 * quality(Table)


def test_similar_items_are_not_the_bestsellers():
    likes = DATA.profiles.likes
    histories = [[59, *row[row != 59]] for row in np.split(likes.items, likes.starts[1:-1])]
    similar = Blend().fit(with_histories(histories)).similar(np.array([0]), ITEMS[1:])
    assert (cluster_of(ITEMS[1:][top_k(similar, 5)[0]]) == 0).all()


def test_it_learns_what_people_buy_again():
    rng = np.random.default_rng(0)
    # Each buys one staple again and again, and other things once.
    baskets = [rng.choice(60, 7, replace=False) for _ in range(150)]
    histories = [np.insert(basket[1:], [0, 1, 2, 3, 4, 5, 6], basket[0]) for basket in baskets]
    scorer = Blend().fit(with_histories(histories))
    lists, _ = rank(scorer, Profiles.liking([[3, 9, 3, 20, 3, 41]]), ITEMS, 1, repeats=True)
    assert lists.tolist() == [[3]]


def test_a_slow_model_is_borrowed_on_request(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.SLOW_MODELS, "ginrec", registry.Slow(Knn(), 100))
    data = planted(users=500)
    assert "ginrec" not in Study(registry.SOURCES, data, 0).panel.signals
    assert "ginrec" not in Study(registry.NAMES, planted(users=500, items=120), 0).panel.signals
    model = build_model("blend:fast=true,also=ginrec")
    Recommender(model, data, model.fit(data)).save(tmp_path / "model")
    scorer = load(tmp_path / "model").scorer
    assert "sequel" in fitted().panel.signals.keys() - scorer.panel.signals.keys()
    assert scorer.ranker.weights[0, scorer.panel.layout.names.index("knn")] != 0


@pytest.mark.slow
def test_ginrec_is_a_signal_that_saves_and_takes_new_items(tmp_path):
    data, model = planted(users=500), Blend(also=["ginrec"])
    Recommender(model, data, model.fit(data)).save(tmp_path / "model")
    run_apart("recommend", tmp_path / "model", "--liked", "i1")
    scorer = load(tmp_path / "model").scorer
    assert "ginrec" in scorer.panel.layout.names
    grown = scorer.updated(replace(data, catalog=planted_catalog(64)), np.arange(60, 64))
    lists, _ = rank(grown, Profiles.liking([[60], [1, 5]]), np.arange(64), 5)
    assert cluster_of(lists).tolist() == [[0] * 5, [1] * 5]


@pytest.mark.parametrize("name", registry.SOURCES)
def test_any_signal_can_be_left_out_or_stand_alone(name):
    data = planted(users=40)
    for without in ([name], sorted(set(registry.NAMES) - {name})):
        scorer = build_model(f"blend:without={','.join(without)}").fit(data)
        assert not scorer.panel.signals.keys() & set(without)
        assert np.isfinite(scorer.score(VISITORS, ITEMS)).all()


def test_an_unknown_signal_names_those_that_exist():
    with pytest.raises(InputError, match=r"Did you mean 'order'\? Choose from: popularity"):
        build_model("blend:without=ease,odrer")
