"""Live statistics are the same in a running service, after a restart, and after `add`."""

import random
from contextlib import contextmanager

import numpy as np
import pytest

import newcomer
from command import run
from newcomer.service.live import writes
from newcomer.service.live.people import LiveProfiles
from newcomer.service.live.service import Service
from newcomer.service.store.changes import Event
from shop import SOUP, SPACE


@pytest.fixture
def model(shop_folder, tmp_path):
    newcomer.fit(shop_folder, model="session-knn").save(tmp_path / "model")
    return tmp_path / "model"


@contextmanager
def serving(model):
    with (service := Service(model, None)).following():
        yield service


def add_item(service, name):
    rows = {name: {"genre": "scifi"}}
    writes.upsert_items(service, rows, writes.validate_items(service, rows), {})


def scores_of(recommender):
    lists = (recommender.recommend(liked=liked, k=99) for liked in ([], ["s1"], ["c2", "late"]))
    return [{result.item: pytest.approx(result.score) for result in each} for each in lists]


def play(service, seed):
    rng, people = random.Random(seed), ["a1", "b2", *(f"visitor{n}" for n in range(12))]
    for turn in range(60):
        person, items = rng.choice(people), rng.sample([*SPACE, *SOUP, "late", "later"], 2)
        writes.add_events(service, [Event("", item, person) for item in items])
        if turn % 10 == 3:
            writes.merge(service, person, rng.choice(people))
        if turn % 20 == 7:
            writes.forget(service, rng.choice(people))
        if turn in (30, 40):
            add_item(service, "late" if turn == 30 else "later")
    # An edit moves the item to the end of its journal.
    add_item(service, "late")


@pytest.mark.parametrize("seed", range(3))
def test_a_restart_and_add_reach_the_same_statistics(model, tmp_path, seed):
    fitted = newcomer.load(model)
    with serving(model) as service:
        play(service, seed)
        service.state.model.reassign()
        running = scores_of(service.state.recommender)
    assert running[0]["late"].expected > 0
    with serving(model) as service:
        assert scores_of(service.state.recommender) == running
    run("export", "--state", f"{model}.state", "--out", tmp_path / "live")
    assert scores_of(fitted.add(tmp_path / "live")) == running


def test_a_start_from_a_snapshot_reads_only_the_latest_entries(model, monkeypatch):
    monkeypatch.setattr("newcomer.service.live.state.RECENT_ENTRIES", 10)
    with serving(model) as service:
        play(service, 0)
        service.state.model.reassign()
        running = scores_of(service.state.recommender)
    read, apply = [], LiveProfiles.apply
    monkeypatch.setattr(
        LiveProfiles, "apply", lambda *given: read.extend(given[1]) or apply(*given)
    )
    with serving(model) as service:
        assert scores_of(service.state.recommender) == running
    assert 0 < len(read) < 20


def test_forgetting_takes_a_person_out_of_the_statistics(model):
    with serving(model) as service:
        before = service.state.recommender.scorer.log.counts.table.copy()
        writes.add_events(service, [Event("", "s1", "passer-by")])
        assert not np.array_equal(service.state.recommender.scorer.log.counts.table, before)
        writes.forget(service, "passer-by")
        assert np.array_equal(service.state.recommender.scorer.log.counts.table, before)
