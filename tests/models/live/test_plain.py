"""`trending` and `session-knn`, and what `add` tells a live model."""

import numpy as np
import pytest

import newcomer
from newcomer.core.profiles import EventKind
from shop import write_folder
from store import NOW, write_store

HEADER = ("user", "item", "timestamp")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write_store(tmp_path_factory.mktemp("store"))


def ids(results):
    return [result.item for result in results]


def test_trending_follows_added_events_also_through_a_file(store, tmp_path):
    shop = newcomer.fit(store, model="trending:half_life=100")
    rush = [HEADER, *((f"v{n}", "a19", NOW + n) for n in range(20))]
    shop.add(write_folder(tmp_path / "rush", interactions=rush)).save(tmp_path / "model")
    assert ids(newcomer.load(tmp_path / "model").recommend(k=1)) == ["a19"]
    assert "a19" not in ids(shop.recommend(k=30))


def test_session_knn_learns_a_new_pair(store, tmp_path):
    shop = newcomer.fit(store, model="session-knn")
    pairs = [(f"v{n}", item, NOW + n) for n in range(30) for item in ("a19", "b19")]
    grown = shop.add(write_folder(tmp_path, interactions=[HEADER, *pairs]))
    assert {item[0] for item in ids(shop.recommend(liked="a19", k=5))} == {"a"}
    assert ids(grown.recommend(liked="a19", k=1)) == ["b19"]


def test_added_rows_count_in_the_order_of_their_times_and_only_once(store, tmp_path):
    shop = newcomer.fit(store, model="trending:half_life=100")
    rows = [(f"v{n}", f"a{n % 20}", NOW + 4000 * n) for n in range(40)]
    forwards, backwards = (
        write_folder(tmp_path / str(step), interactions=[HEADER, *rows[::step]]) for step in (1, -1)
    )
    expected = shop.add(forwards).recommend(k=120)
    assert shop.add(backwards).recommend(k=120) == expected
    with pytest.warns(newcomer.NewcomerWarning):
        assert shop.add(forwards).add(backwards).recommend(k=120) == expected


def test_kinds_of_event_and_listing_times_are_kept(tmp_path):
    events = [("user", "item", "event"), ("u", "x", "view"), ("u", "y", "purchase")]
    items = [("item", "listed_at"), ("x", "2024-01-02"), ("y", "")]
    shop = newcomer.fit(
        write_folder(tmp_path / "a", interactions=events, items=items), model="trending"
    )
    later = [("item", "listed_at"), ("z", "1704153601000")]
    shop.add(write_folder(tmp_path / "b", items=later)).save(tmp_path / "model")
    dataset = newcomer.load(tmp_path / "model").dataset
    assert dataset.profiles.kinds.tolist() == [EventKind.VIEW, EventKind.PURCHASE]
    np.testing.assert_equal(dataset.catalog.listing_times(), [1704153600, np.nan, 1704153601])
    assert not dataset.catalog.attributes.columns
    assert ids(shop.recommend(k=2)) == ["y", "x"]
