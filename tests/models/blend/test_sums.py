"""The blend's sums over shards, against dense arithmetic and against one shard."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from newcomer.core.events import EventBatch
from newcomer.core.shards import shards_of
from newcomer.core.workers import Workers
from newcomer.models.blend import factorisation, fitting
from newcomer.models.blend.follows import follows
from newcomer.models.blend.likes import ItemTotals, Likes, weighted_likes
from newcomer.models.blend.model import Blend
from newcomer.models.ease import gram
from newcomer.models.live import log
from newcomer.models.live.history import USUAL_STRENGTHS
from newcomer.models.live.whole_log import whole_log
from planted import cluster_of, planted

ITEMS = 60


@pytest.fixture(scope="module")
def dataset():
    """With views, dislikes, and times that tie."""
    data, rng = planted(150, ITEMS, likes=7, rated=True), np.random.default_rng(0)
    events = data.profiles
    times = np.sort(rng.integers(300, size=(len(events), 14))).ravel() * 2000 + 1.7e9
    kinds = rng.integers(2, size=len(times)).astype(np.int8)
    return replace(data, profiles=replace(events, times=times, kinds=kinds))


@pytest.fixture
def workers(tmp_path):
    return Workers(2, tmp_path, events=300)


@pytest.fixture
def likes(dataset, workers):
    shards = shards_of(dataset, workers).map(partial(Likes.of_people, USUAL_STRENGTHS, ITEMS))
    assert len(shards.parts) == 7
    return shards


def dense(dataset):
    likes = weighted_likes(dataset.profiles, USUAL_STRENGTHS)
    return likes.matrix(ITEMS, likes.weights).toarray()


def test_the_gram_matrix_adds_up(dataset, likes):
    total = likes.total(lambda shard: gram(shard.fans))
    np.testing.assert_allclose(total, np.tril(dense(dataset).T @ dense(dataset)), rtol=1e-5)


def test_what_follows_what_adds_up(dataset, likes):
    events, expected = weighted_likes(dataset.profiles, USUAL_STRENGTHS), np.zeros((ITEMS, ITEMS))
    for a, b in zip(*np.nonzero(events.people == events.people[:, np.newaxis]), strict=True):
        share = 0.8 ** abs(b - a) * (1 if b > a else 0.3) * (a != b)
        expected[events.items[a], events.items[b]] += share * events.weights[b]
    counts = np.bincount(events.items, minlength=ITEMS) + 10
    expected *= np.outer(counts**-0.5, counts**-0.25)
    found = follows(likes, likes.total(ItemTotals.of), ITEMS).toarray()
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_an_item_step_nears_the_exact_solution_of_its_normal_equations(dataset, likes, monkeypatch):
    monkeypatch.setattr(factorisation, "_balanced", lambda vectors, _: vectors)
    rng, weights = np.random.default_rng(0), dense(dataset)
    people = likes.map(
        lambda shard: np.random.default_rng(0).random((shard.fans.shape[1], 5), "f4")
    )
    x, vectors = np.concatenate(people.each(np.copy)), rng.random((ITEMS, 5), "f4")
    for _ in range(12):
        vectors = factorisation._item_step(likes.beside(people), vectors, np.eye(5), np.float32(6))
    for item, column in enumerate(weights.T):
        confidence = np.where(column > 0, 6 * column, 1)
        exact = np.linalg.solve(x.T * confidence @ x + np.eye(5), x.T @ (6 * column))
        np.testing.assert_allclose(vectors[item], exact, atol=1e-3)


def test_a_long_log_s_counts_are_those_of_playing_it_all(dataset, workers, monkeypatch):
    played = log.EventLog(USUAL_STRENGTHS).extended(EventBatch.of(dataset))
    monkeypatch.setattr(log, "WINDOW", 400)
    summed, ticks = whole_log(shards_of(dataset, workers), 2100, USUAL_STRENGTHS, ITEMS)
    assert summed.people.tolist() == played.people[-400:].tolist()
    assert summed.items.tolist() == played.items[-400:].tolist()
    assert summed.now == played.now
    # Playing also damps each person's run of events, which are far apart in a real log.
    assert ticks == pytest.approx(played.counts.clock[log.TICKS], rel=0.15)
    everything = np.arange(ITEMS)
    assert summed.count("popularity", everything) == pytest.approx(
        played.count("popularity", everything), rel=0.2
    )
    assert (
        summed.count("people", everything).tolist() == played.count("people", everything).tolist()
    )
    np.testing.assert_allclose(summed.counts.first, played.counts.first, rtol=0.2, atol=3)


def test_shards_on_the_disk_give_the_model_that_one_in_memory_does(dataset, workers):
    in_memory = Blend(fast=True).fit(dataset)
    with workers.in_use():
        sharded = Blend(fast=True).fit(dataset)
    scores = [each.score(dataset.profiles, np.arange(ITEMS)) for each in (sharded, in_memory)]
    assert scores[1].std() > 0.5
    np.testing.assert_allclose(*scores, atol=0.02)


def test_a_ranker_from_a_sample_of_people_serves_everyone(dataset, workers, monkeypatch):
    monkeypatch.setattr(fitting, "SAMPLED_EVENTS", 1400)
    sample = fitting._sample(dataset, shards_of(dataset, workers), 0)
    same = dataset.profiles.take(dataset.users.find(sample.users))
    assert len(sample.users) == 100
    assert sample.profiles.items.tolist() == same.items.tolist()
    with workers.in_use():
        scores = Blend(fast=True).fit(dataset).score(dataset.profiles, np.arange(ITEMS))
    scores[dataset.profiles.people, dataset.profiles.items] = -np.inf
    assert np.mean(cluster_of(scores.argmax(axis=1)) == cluster_of(range(150))) > 0.9
