"""Export, fit again, and replace the model file under a running service."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import newcomer
from command import rows_in, run
from contents import events_of, rows_of
from newcomer.core.errors import InputError
from newcomer.data.reading import read
from newcomer.service.store import schema
from newcomer.service.store.changes import Event, RowUpdate
from newcomer.service.store.store import Store
from shop import ITEMS, SOUP, SPACE, write_folder, write_shop

ODD = ["'; DROP TABLE newcomer_people; --", 'a,"b"\nc', " spaced ", "007", "NA", "=1+1", "%s 🧦"]


def test_an_export_changes_only_what_the_service_was_told(launch, model, tmp_path):
    shop, out = launch("serve", model), tmp_path / "export"
    edits = [("item", "genre", "hidden"), *((name, "sale", "true") for name in ("c6", "v2.0"))]
    risky = {"title": "=SUM(A1)", "price": "-3", "+size": "'-ish"}
    shop.post("items", items=[{"item": "v2.0", **risky}])
    run("export", "--state", f"{model}.state", "--out", out)
    assert rows_in(out / "items.csv")[1][1:] == ["'=SUM(A1)", "-3", "''-ish"]
    listed = read([out]).catalog
    assert rows_of(listed.items, listed.attributes) == {"v2.0": risky}

    shop.post("items", items=[{"item": "s1", "hidden": True}, {"item": "c6", "hidden": False}])
    shop.post("users", users=[{"user": "a1", "age": 30}, {"user": "new", "team": "B"}])
    shop.post("events", events=[{"user": odd, "item": odd, "id": odd} for odd in ODD])
    shop.tell("timed", "s2", timestamp="2024-01-31T00:00:00.002Z", rating=4.5)
    shop.tell("timed", "s3", timestamp=1706659200001, weight=2)
    shop.tell("nul\0", "s1")
    shop.post("items", items=[{"item": odd} for odd in ODD])
    run("export", "--state", f"{model}.state", "--out", out)

    original = write_shop(tmp_path / "shop")
    data = read([original, write_folder(tmp_path / "edits", items=edits), out])
    catalog = data.catalog
    assert catalog.items.take(catalog.hidden.nonzero()[0]) == ["s1", "v2.0"]
    assert rows_of(catalog.items, catalog.attributes)["c6"]["genre"] == "sale"
    assert rows_of(catalog.items, catalog.attributes)["s1"] == {
        "title": "Space story 1",
        "genre": "scifi",
    }
    users = rows_of(data.users, data.profiles.attributes)
    assert (users["a1"], users["new"]) == ({"team": "A", "age": "30"}, {"team": "B"})
    assert events_of(data)["nul\0"] == ["s1"]
    assert [events_of(data)[odd] for odd in ODD] == [[odd] for odd in ODD]
    assert events_of(data, "ratings", "weights", "times")["timed"] == [
        ("s3", None, 2, 1706659200.001),
        ("s2", 4.5, 1, 1706659200.002),
    ]


def test_a_fit_on_an_export_means_what_the_service_was_told(launch, model, tmp_path):
    shop, out = launch("serve", model), tmp_path / "export"
    shop.post("items", items=[{"item": "s1", "genre": "sale"}, {"item": "s2", "title": "New"}])
    shop.post("items", items=[{"item": "s3", "name": "Three"}])
    shop.tell("critic", "s1", rating=1, list="personal-1")
    shop.tell("typist", "s11", "s11", "s4")
    run("export", "--state", f"{model}.state", "--out", out)
    assert "personal-1" in (out / "interactions.csv").read_text()

    items = [row if row[0] != "s2" else ("s2", "Old", "changed") for row in ITEMS]
    original = write_shop(tmp_path / "shop", items=items)
    fit = ["fit", original, out, "--model", "knn", "--text-model", "none", "--out", model]
    shop.replace_model(lambda: run(*fit))
    fitted = newcomer.load(model)
    rows = rows_of(fitted.dataset.catalog.items, fitted.dataset.catalog.attributes)
    assert rows["s2"] == {"title": "New", "genre": "changed"}
    assert (rows["s1"]["title"], rows["s3"]["title"]) == ("Space story 1", "Space story 3")
    assert "s11" not in rows
    assert list(fitted.recommend(user="critic")) == list(fitted.recommend(disliked=["s1"]))
    shop.tell("critic", "s2", rating=5)
    shop.post("items", items=[{"item": "s11"}])
    assert shop.met("typist") == {"s11", "s4"}


@pytest.mark.parametrize("command", ["fit", "add"])
def test_no_event_is_lost_or_counted_twice(launch, model, shop_folder, tmp_path, command):
    shop, state = launch("serve", model), f"{model}.state"

    def retrain(between=lambda: None):
        run("export", "--state", state, "--out", tmp_path / "export")
        between()
        start = ["fit", shop_folder, "--model", "knn"] if command == "fit" else ["add", model]
        shop.replace_model(lambda: run(*start, tmp_path / "export", "--out", model))

    def while_fitting():
        shop.tell("ann", "s2")
        shop.post("users/merge", **{"from": "anon", "into": "a1"})

    shop.tell("ann", "s1", "s1")
    shop.tell("anon", "c1")
    shop.tell("b1", "s1")
    shop.post("users/forget", user="a2")
    shop.tell("a2", "c2")
    retrain(while_fitting)
    shop.post("users/merge", **{"from": "b1", "into": "bea"})
    users = ("ann", "anon", "a1", "a2", "b1", "bea")
    expected = [["s1", "s1", "s2"], [], [*SPACE[1:], "c1"], ["c2"], [], [*SOUP[1:], "s1"]]
    assert [*map(shop.history, users)] == expected
    retrain()
    assert [sorted(shop.history(user)) for user in users] == [*map(sorted, expected)]
    assert [shop.met(user) for user in users] == [*map(set, expected)]


def test_replacements_fail_no_request_and_a_damaged_one_is_refused(launch, model, shop_folder):
    shop, done = launch("serve", model), threading.Event()
    whole = model.read_bytes()

    def click(name):
        count = 0
        while not done.wait(0.02):
            shop.tell(user := f"{name}{(count := count + 1)}", "s1")
            assert "s1" not in shop.ids(user=user, k=12)
        return count

    with ThreadPoolExecutor(2) as pool:
        clickers = [pool.submit(click, name) for name in "xy"]
        try:
            shop.replace_model(lambda: newcomer.fit(shop_folder, model="popular").save(model))
            for damage in (lambda: model.write_bytes(whole[:-9] + b"different"), model.unlink):
                served = shop.health()["model"]
                damage()
                shop.until(lambda: shop.health()["status"] == "degraded")
                assert shop.health()["model"] == served
                shop.replace_model(lambda: model.write_bytes(whole))
                assert shop.health() == {
                    "status": "ok",
                    "model": "blend",
                    "items": 12,
                    "problems": [],
                }
        finally:
            done.set()
    assert all(clicker.result() for clicker in clickers)
    assert any("checksum" in line.get("cause", "") for line in shop.log())


@pytest.mark.parametrize(
    ("name", "old", "new", "is_same"),
    [
        ("interactions.csv", b"\n", b"\r\n", True),
        ("items.csv", b"item,", b"\xef\xbb\xbfitem,", True),
        ("interactions.csv", b"\n", b"\r", False),
        ("interactions.csv", b"007", b"7", False),
        ("interactions.csv", b"1700000000.25", b"1.7E+09", False),
        ("items.csv", b"true", b"TRUE", False),
    ],
)
def test_an_export_that_was_saved_again_is_the_same_or_refused(tmp_path, name, old, new, is_same):
    with closing(Store(state := str(tmp_path / "state"))) as store, store.writing() as transaction:
        transaction.add_events([Event("1", "s1", "007", timestamp=1_700_000_000.25)])
        transaction.upsert(schema.items, [RowUpdate("s1", {"hidden": "true"}, {})])
    run("export", "--state", state, "--out", live := tmp_path / "live")
    content = (live / name).read_bytes()
    assert old in content
    (live / name).write_bytes(content.replace(old, new))
    if is_same:
        data = read([live])
        assert events_of(data, "times") == {"007": [("s1", 1_700_000_000.25)]}
        assert data.catalog.hidden.all()
    else:
        with pytest.raises(InputError, match=f"{name}: was changed after the export"):
            read([live])


def test_an_export_never_replaces_other_data_or_makes_a_state(shop_folder, tmp_path):
    refusal = run("export", "--state", tmp_path / "none", "--out", tmp_path / "out", status=2)
    assert "holds no service's state" in refusal.err
    assert not any(tmp_path.iterdir())
    refusal = run("export", "--state", tmp_path / "none", "--out", shop_folder, status=2)
    assert "not an earlier export" in refusal.err
