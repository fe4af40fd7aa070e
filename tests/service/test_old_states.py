"""States as releases left them. A file here is never written again: a new format adds its own."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from command import rows_in, run
from newcomer.service.live import writes
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.service import Service
from newcomer.service.store.changes import Event


@pytest.fixture
def first_state(tmp_path):
    """Told to a service of the small shop: "anon" was merged into "zoë", and "a1" forgotten."""
    return str(shutil.copy(Path(__file__).with_name("state-1.sqlite"), tmp_path))


def test_a_state_of_the_first_format_is_served(first_state, model, name_text_model, monkeypatch):
    name_text_model("sentence-transformers/all-MiniLM-L6-v2")
    monkeypatch.delattr(Encoder, "vectors")
    service = Service(model, first_state)
    with closing(service.store):
        retries = [Event("first", "s1", "zoë"), Event("first", "s1", "anon")]
        new = Event("first", "s2", "someone")
        assert writes.add_events(service, [*retries, new]) == ([new], [])
    people, recommender = (state := service.state).people, state.recommender
    catalog = recommender.dataset.catalog

    def history(name):
        return [row["item"] for row in people.events(people.find(name) or name)]

    assert [*map(history, ("zoë", "visit", "anon", "a1"))] == [["s1", "s7"], ["c1"], [], []]
    assert people.cells("zoë") == {"team": "A"}
    assert catalog.items.take(np.flatnonzero(catalog.hidden)) == ["c6"]
    assert catalog.title(12) == "Space story 7"
    assert np.linalg.norm(catalog.text.items[12]) == pytest.approx(1, abs=0.01)


def test_a_state_of_the_first_format_is_exported(first_state, tmp_path):
    run("export", "--state", first_state, "--out", out := tmp_path / "export")
    assert [row[:-1] for row in rows_in(out / "interactions.csv")] == [
        ["user", "item", "rating", "weight", "timestamp", "session"],
        ["zoë", "s1", "4.5", "", "1706659200.0", ""],
        ["", "c1", "", "2.0", "", "visit"],
        ["zoë", "s7", "", "", "", ""],
    ]
    assert rows_in(out / "items.csv") == [
        ["item", "title", "genre", "hidden"],
        ["s7", "Space story 7", "scifi", ""],
        ["c6", "", "", "true"],
    ]
    assert rows_in(out / "users.csv") == [["user", "team"], ["zoë", "A"]]
