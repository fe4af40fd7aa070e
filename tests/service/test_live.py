"""Live statistics are the same in a running service, after a restart, and after `add`."""

import random
import weakref
from contextlib import closing, contextmanager

import numpy as np
import pytest

import newcomer
from command import run
from newcomer.models.live.log import EventLog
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
    with closing((service := Service(model, None)).store):
        play(service, 0)
        service.state.save_snapshot()
        writes.add_events(service, [Event("", "s1", "latest")])
        running = scores_of(service.state.recommender)
    read, apply = [], LiveProfiles.apply
    monkeypatch.setattr(
        LiveProfiles, "apply", lambda *given: read.extend(given[1]) or apply(*given)
    )
    with serving(model) as service:
        assert scores_of(service.state.recommender) == running
    assert len(read) == 1


def test_forgetting_takes_a_person_out_of_the_statistics(model):
    with serving(model) as service:
        before = service.state.recommender.scorer.log.counts.table.copy()
        writes.add_events(service, [Event("", "s1", "passer-by")])
        assert not np.array_equal(service.state.recommender.scorer.log.counts.table, before)
        writes.forget(service, "passer-by")
        assert np.array_equal(service.state.recommender.scorer.log.counts.table, before)


@pytest.mark.parametrize("seed", range(3))
def test_a_large_log_reaches_the_same_statistics_with_no_write_waiting(model, monkeypatch, seed):
    with monkeypatch.context() as patch, closing((service := Service(model, None)).store):
        patch.setattr("newcomer.service.live.model._SMALL_LOG", 0)
        reassigned, calls = EventLog.reassigned, []

        def beside_writes(log, heirs):
            """Were the writes to wait for this, they would wait for ever."""
            if not calls:
                calls.append(heirs)
                writes.add_events(service, [Event("", "c1", "leaver"), Event("", "s3", "heir")])
                writes.merge(service, "heir", "b2")
            return reassigned(log, heirs)

        patch.setattr(EventLog, "reassigned", beside_writes)
        writes.add_events(service, [Event("", "s1", "leaver"), Event("", "s2", "visit")])
        writes.merge(service, "visit", "heir")
        writes.forget(service, "leaver")
        writes.add_events(service, [Event("", "c2", "leaver")])
        assert not calls
        service.state.model.reassign()
        assert len(calls[0]) == 3
        play(service, seed)
        service.state.model.reassign()
        running = scores_of(service.state.recommender)
    with serving(model) as service:
        assert scores_of(service.state.recommender) == running


@pytest.mark.parametrize("exported", [0, 30])
def test_a_new_model_gets_all_the_events_that_it_lacks(model, tmp_path, monkeypatch, exported):
    monkeypatch.setattr("newcomer.service.live.state.RECENT_ENTRIES", 10)
    monkeypatch.setattr("newcomer.service.store.store._PAGE", 4)
    fitted, rng = newcomer.load(model), random.Random(0)
    events = [Event("", rng.choice([*SPACE, *SOUP]), f"visitor{n // 2}") for n in range(80)]
    with closing((writer := Service(model, None)).store):
        writes.add_events(writer, events[:exported])
        run("export", "--state", f"{model}.state", "--out", tmp_path / "live")
        writes.add_events(writer, events[exported:])
        writes.merge(writer, "visitor20", "a1")
        writes.add_events(writer, events[:12])
        expected = scores_of(writer.state.recommender)
    fitted.add(tmp_path / "live").save(model)
    first, second = (Service(model, None).served["a"] for _ in range(2))
    read, numbers = [], LiveProfiles.numbers
    monkeypatch.setattr(LiveProfiles, "numbers", lambda *a: read.extend(a[1]) or numbers(*a))
    for served, count in ((first, 93 - exported), (second, 0)):
        assert scores_of(served.state.recommender) != expected
        read.clear()
        served.complete_statistics()
        served.follow_statistics()
        assert scores_of(served.state.recommender) == expected
        assert count <= len(read) <= count + 4


def test_hiding_an_item_keeps_the_scorer_and_an_edit_does_not(shop_model, tmp_path):
    with closing((service := Service(shop_model, str(tmp_path / "state"))).store):

        def send(**cells):
            before, rows = service.state.recommender, {"s1": cells}
            writes.upsert_items(service, rows, writes.validate_items(service, rows), {})
            after = service.state.recommender
            is_kept = after.scorer.extractor.content is before.scorer.extractor.content
            return is_kept, [
                r.item for r in after.recommend(among=["s1"], where={"genre": "cooking"})
            ]

        assert send(genre="cooking") == (False, ["s1"])
        assert send(hidden="true") == (True, [])
        assert send(hidden="false", genre="cooking") == (True, ["s1"])
        assert send(hidden="false", genre="") == (False, [])


def test_a_replaced_model_leaves_the_memory(model):
    with closing((service := Service(model, None)).store):
        writes.add_events(service, [Event("", "s1", "ann")])
        old = weakref.ref(service.state.model), weakref.ref(service.state.recommender.dataset)
        newcomer.load(model).save(model)
        service.served["a"].follow_file()
        assert [each() for each in old] == [None, None]
