"""Input that would otherwise be misread in silence, or refused with the wrong cure."""

from importlib.metadata import version

import pytest

from command import run
from shop import ARRIVALS, USERS, write_folder, write_shop


@pytest.fixture
def model(tmp_path):
    users = [("user", "age"), *((user, 20 + n) for n, (user, _) in enumerate(USERS[1:]))]
    shop = write_shop(tmp_path / "shop", users=users)
    run("fit", shop, "--model", "popular", "--out", tmp_path / "model")
    return tmp_path / "model"


def test_the_version():
    assert run("--version").out == f"newcomer {version('newcomer')}\n"


def test_a_table_of_titled_items_is_taken_for_one(model, tmp_path):
    table = write_folder(tmp_path, new=ARRIVALS) / "new.csv"
    assert "New items: 2, users: 0" in run("add", model, table, "--out", model).out


@pytest.mark.parametrize(
    ("rows", "name"), [([("who", "item"), ("a1", "s1")], "items.csv"), (USERS, "users.csv")]
)
def test_a_table_that_is_taken_for_interactions_is_told_its_name(model, tmp_path, rows, name):
    table = write_folder(tmp_path, new=rows) / "new.csv"
    assert f"give it as {name}" in run("add", model, table, "--out", model, status=2).err


@pytest.mark.parametrize("flag", ["--users", "--histories"])
def test_a_known_user_with_a_stray_space_is_pointed_out(model, tmp_path, flag):
    table = write_folder(tmp_path, who=[("user", "item"), ("a1 ", "s1")]) / "who.csv"
    assert "'a1 ' and 'a1'" in run("recommend", model, flag, table).err


def test_a_later_cell_that_is_no_number_is_pointed_out(model, tmp_path):
    rows = [("user", "age"), ("x", "thirty"), ("y", "n/a"), ("z", "30")]
    table = write_folder(tmp_path, users=rows) / "users.csv"
    assert "missing: 'thirty'." in run("recommend", model, "--users", table).err
    assert "missing: 'thirty'." in run("add", model, table, "--out", model).err


def test_hiding_a_mistyped_item_is_pointed_out(model, tmp_path):
    rows = [("item", "hidden"), ("s1", "true"), ("S2", "true")]
    said = run("add", model, write_folder(tmp_path / "hide", items=rows), "--out", model).err
    assert "were unknown, and are added: 'S2'." in said


def test_an_unknown_model_in_a_settings_file_is_laid_at_its_door(tmp_path):
    (settings := tmp_path / "best.json").write_text('{"version": 1, "model": "eas"}')
    said = run("fit", tmp_path, "--settings", settings, "--out", tmp_path / "m", status=2).err
    assert f"{settings}: there is no model named 'eas'" in said
