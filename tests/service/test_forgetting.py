"""A forgotten user is in no list and in no file, and does not come back with old data."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import newcomer
from command import run
from contents import events_of
from newcomer.data.service_export import ServiceExport
from shop import INTERACTIONS, USERS, write_folder, write_shop

ORDERS = [
    ("user", "item", "session", "timestamp"),
    *((user, item, "", "2024-01-01") for user, item in INTERACTIONS[1:]),
    *(("private-ann", item, "", "2024-01-02") for item in ("s1", "s2", "s3")),
    *(("", item, "private-visit", "2024-01-03") for item in ("c1", "c2")),
    ("", "c3", "other-visit", "2024-01-03"),
]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    users = [*USERS, ("private-ann", "private-team")]
    return write_shop(tmp_path_factory.mktemp("original"), interactions=ORDERS, users=users)


@pytest.fixture(scope="module")
def fitted(original, tmp_path_factory):
    newcomer.fit(original, text_model=None).save(path := tmp_path_factory.mktemp("fit") / "model")
    return path


@pytest.fixture
def model(fitted, tmp_path):
    return Path(shutil.copy(fitted, tmp_path))


def traces(folder, word="private-"):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".part")
    return {file.name for file in files if word.encode() in file.read_bytes()}


def test_users_and_guests_leave_every_file_and_stay_out(launch, model, original, tmp_path):
    shop, export = launch("serve", model), ["export", "--state", f"{model}.state", "--out"]
    shop.tell("private-ann", "s4", id="private-id")
    shop.tell("a1", "c1", session="private-visit")
    shop.post("users/merge", **{"from": "other-visit", "into": "private-ann"})
    assert shop.history("private-ann") == ["s1", "s2", "s3", "c3", "s4"]
    run(*export, live := tmp_path / "live")
    run("add", model, live, "--out", tmp_path / "earlier")
    assert traces(tmp_path) >= {"model", "model.state-wal", "interactions.csv", "earlier"}

    for name in ("private-ann", "private-visit"):
        assert shop.post("users/forget", user=name)["warnings"] == []
        assert shop.scores(user=name) == shop.scores()
    assert shop.tell("private-ann", "s4", id="private-id")["counted"] == 0
    run(*export, live)
    shop.until(lambda: traces(tmp_path) == {"earlier"})
    assert "private-" not in shop.log_file.read_text()
    assert newcomer.load(model).recommend(user="a2", k=1)[0].item == "s2"

    fit = ["fit", original, live, "--model", "knn", "--text-model", "none"]
    for start in (fit, ["add", model, original, live], ["add", tmp_path / "earlier", live]):
        run(*start, "--out", tmp_path / "earlier")
        assert traces(tmp_path) | traces(tmp_path, "other-visit") == set()
        assert events_of(newcomer.load(tmp_path / "earlier").dataset)["a1"][-1] == "c1"


def test_someone_who_was_forgotten_can_start_a_new_history(launch, model, original, tmp_path):
    shop = launch("serve", model)
    shop.post("users/forget", user="private-ann")
    shop.tell("private-ann", "c1")
    assert shop.scores(user="private-ann") == shop.scores(liked=["c1"])
    run("export", "--state", f"{model}.state", "--out", live := tmp_path / "live")
    with closing(sqlite3.connect(":memory:")) as clock:
        (later,) = clock.execute("SELECT datetime('now', '+1 minute')").fetchone()
    orders = [*ORDERS, ("private-ann", "c2", "", later)]
    grown = write_shop(tmp_path / "grown", interactions=orders)
    fit = ["fit", grown, live, "--model", "knn", "--text-model", "none", "--out", model]
    shop.replace_model(lambda: run(*fit))
    assert shop.history("private-ann") == ["c2", "c1"]
    order = write_folder(tmp_path / "order", interactions=[("user", "item"), ("private-ann", "c3")])
    shop.replace_model(lambda: run("add", model, order, "--out", model))
    assert shop.met("private-ann") == {"c1", "c2", "c3"}


def test_a_file_that_cannot_be_written_is_a_problem_until_the_next_start(launch, model, tmp_path):
    # The store's files stay below the limit, and the model does not.
    padding = [("item", "note"), *((f"p{n}", f"{n:0200}") for n in range(2000))]
    run("add", model, write_folder(tmp_path / "more", items=padding), "--out", model)
    shop = launch("serve", model)
    with shop.files_limited_to(300_000):
        shop.post("users/forget", user="private-ann")
        shop.until(lambda: shop.health()["status"] == "degraded")
        assert "forgotten" in shop.health()["problems"][0]
        shop.process.kill()
    shop.kill()
    assert traces(tmp_path, "private-ann") == {"model"}
    assert launch("serve", model).health()["status"] == "ok"
    assert traces(tmp_path, "private-ann") == set()


def test_the_store_is_scrubbed_once_another_reader_lets_go(launch, model, tmp_path):
    shop = launch("serve", model)
    shop.tell("secret-bob", "s1")
    with closing(sqlite3.connect(f"{model}.state")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM newcomer_people").fetchall()
        shop.post("users/forget", user="secret-bob")
        shop.until(lambda: shop.health()["status"] == "degraded")
        shop.tell("ann", "s1")
    shop.until(lambda: shop.health()["status"] == "ok")
    assert traces(tmp_path, "secret-") == set()


def test_an_export_under_way_leaves_out_whoever_is_forgotten(shop, tmp_path, monkeypatch):
    shop.tell("secret-cy", "s1")
    write = ServiceExport.write

    def forget_then_write(export, folder):
        monkeypatch.undo()
        shop.post("users/forget", user="secret-cy")
        write(export, folder)

    monkeypatch.setattr(ServiceExport, "write", forget_then_write)
    run("export", "--state", shop.arguments[-1], "--out", tmp_path)
    assert traces(tmp_path, "secret-") == set()


def test_a_retry_does_not_forget_a_guest_of_the_same_name(shop):
    shop.post("events", events=[{"session": "7", "item": "c1"}, {"user": "7", "item": "s1"}])
    for _ in range(2):
        shop.post("users/forget", user="7")
    assert shop.met("7") == {"c1"}


def test_a_copy_under_a_new_name_needs_its_state_named(shop, tmp_path):
    folder = Path(shop.arguments[1]).parent
    copy = shutil.copy(shop.arguments[1], folder / "copy")
    assert f"--state {folder / 'state'}" in run("serve", copy, "--port", 0, status=2).err
    assert not (folder / "copy.state").exists()
