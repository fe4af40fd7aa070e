"""The commands that make and use a model file."""

import os
import signal
import subprocess
import sys

import pytest

import newcomer
from command import NEWCOMER, rows_in, run, run_apart
from newcomer.core.scale import Scale
from newcomer.models.spec import build_model, write_settings
from shop import ARRIVALS, INTERACTIONS, ITEMS, SPACE, write_folder, write_shop

RATED = [("user", "item", "rating"), *((*row, 5) for row in INTERACTIONS[1:]), ("a1", "c1", 1)]


@pytest.fixture(autouse=True)
def _in_a_shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "shop")
    fit("shop", "model")


def fit(folder, out, *more, model="content"):
    return run("fit", folder, "--out", out, "--model", model, "--text-model", "none", *more)


def written(*arguments):
    outcome = run(*arguments, "--out", "out.csv")
    assert outcome.out == ""
    return rows_in("out.csv")


def test_fit_passes_on_every_flag(tmp_path):
    write_folder(tmp_path / "own", interactions=[("who", "item", "rating"), *RATED[1:]])
    write_settings(build_model("ease", seed=3), "tuned", {})
    flags = ["--column", "user=who", "--scale", "0:10", "--liked-from", "4"]
    outcome = run("fit", "own", "--out", "model", "--settings", "tuned", *flags)
    fitted = newcomer.load("model")
    assert (fitted.model, fitted.dataset.scale) == (build_model("ease", seed=3), Scale(0, 10, 4))
    assert "Items: 12, users: 12, interactions: 61" in outcome.out
    for flags in (["--seed", 5], ["--set", "seed=5"]):
        fit("shop", "model", *flags)
        assert newcomer.load("model").model.seed == 5


def test_an_item_that_the_model_cannot_place_has_no_number_in_a_table(tmp_path):
    write_folder(tmp_path / "more", items=[("item", "title"), ("x", "Arrival")])
    fit("shop", "model", model="ease")
    run("add", "model", "more", "--out", "model")
    last_row = run("recommend", "model", "--liked", "s1", "-k", 99).out.splitlines()[-1]
    assert last_row.split() == ["12", "x", "last", "Arrival"]


def test_a_person_gets_a_table_with_titles():
    assert run("recommend", "model", "--user", "a1", "-k", 1).out.split() == [
        *("For", "a1", "rank", "item", "score", "title"),
        *("1", "s1", f"{newcomer.load('model').recommend(user='a1')[0].score:.3f}"),
        *("Space", "story", "1"),
    ]
    assert run("recommend", "model", "--all", "-k", 1).out.count("Soup book") == 6
    assert "Like Space story 1 (s1), by taste" in run("similar", "model", "s1").out
    assert run("similar", "model", "--all", "-k", 1).out.count("Like ") == 12
    assert run("audience", "model", "s1", "-k", 1).out.splitlines()[-1].startswith("a1 ")


@pytest.mark.parametrize(
    ("arguments", "header", "first", "count"),
    [
        ("recommend model --user a1 -k 2", "user,item,rank,score,title", "a1,s1,1", 2),
        ("recommend model --liked c1 --exclude c2 -k 1", "user,item,rank,score,title", ",c3,1", 1),
        ("recommend model --all -k 100", "user,item,rank,score,title", "a1,s1,1", 12 * 7),
        (
            "recommend model --users shop/users.csv -k 1",
            "user,item,rank,score,title",
            "a1,s1,1",
            12,
        ),
        ("similar model s1 --by content -k 3", "source,item,rank,score,title", "s1,s2,1", 3),
        ("similar model --all -k 100", "source,item,rank,score,title", "s1,s2,1", 12 * 11),
        ("audience model s1", "user,rank,score", "a1,1", 7),
    ],
)
def test_files_have_the_promised_columns(arguments, header, first, count):
    columns, *rows = written(*arguments.split())
    *start, score = rows[0][: first.count(",") + 2]
    assert (",".join(columns), ",".join(start), len(rows)) == (header, first, count)
    assert float(score) > 0


def test_among_and_histories_are_read_from_files(tmp_path):
    write_folder(
        tmp_path, among=[("item",), ("c2",), ("s2",)], seen=[("user", "item"), ("x", "s1")]
    )
    rows = written("recommend", "model", "--histories", "seen.csv", "--among", "among.csv")
    assert [row[:3] for row in rows[1:]] == [["x", "s2", "1"], ["x", "c2", "2"]]


@pytest.mark.parametrize("who", [["--user", "a1"], ["--all"]])
def test_an_empty_list_has_a_header_and_a_note(tmp_path, who):
    write_folder(tmp_path, among=[("item",)])
    outcome = run("recommend", "model", *who, "--among", "among.csv", "--out", "out.csv")
    assert rows_in("out.csv") == [["user", "item", "rank", "score", "title"]]
    assert "no item is left" in outcome.err
    assert "(none)" in run("recommend", "model", *who, "--among", "among.csv").out


def test_lists_in_a_file_that_are_not_personal_get_a_note(tmp_path):
    write_folder(tmp_path, people=[("user",), ("a1",), ("new",)])
    outcome = run("recommend", "model", "--users", "people.csv", "--out", "out.csv")
    assert "1 of 2 people ('new')" in outcome.err
    assert "not personal" in run("recommend", "model", "--out", "out.csv").err
    assert run("recommend", "model", "--all", "--out", "out.csv").err == ""


def test_add_may_replace_its_own_model(tmp_path):
    write_folder(tmp_path / "new", items=ARRIVALS)
    assert "New items: 2," in run("add", "model", "new", "--out", "model").out
    assert {row[1] for row in written("similar", "model", "s7", "-k", 6)[1:]} == set(SPACE)


def test_predict_writes_or_prints_a_rating_for_each_pair(tmp_path):
    fit(
        write_shop(tmp_path / "rated", interactions=RATED), "rater", "--task", "rating", model="als"
    )
    write_folder(tmp_path, pairs=[("user", "item"), ("b1", "c1"), ("a1", "s1")])
    header, *rows = written("predict", "rater", "--pairs", "pairs.csv")
    assert (header, [row[0] for row in rows]) == (["user", "item", "rating"], ["b1", "a1"])
    assert all(4 < float(row[2]) <= 5 for row in rows)
    assert "Soup book 1" in run("predict", "rater", "--pairs", "pairs.csv").out


def test_odd_ids_and_titles_stay_text(tmp_path):
    odd = ['a,"b"', "=1+1", "[bold]x", "naïve 日本", "two\nlines"]
    items = [ITEMS[0], *((item, "\x1b[2J[red]Title\u202e", "g") for item in odd)]
    fit(write_shop(tmp_path / "odd", items=items, interactions=[("user", "item"), ("u", "i")]), "m")
    assert [row[1] for row in written("recommend", "m", "--user", "u")[1:]] == odd
    printed = run("recommend", "m", "--user", "u").out
    assert printed.count(r"\x1b[2J[red]Title\u202e") == len(odd) == len(printed.splitlines()) - 2
    assert "[bold]x" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit nowhere", "nowhere"),
        ("fit shop --model eese", "Did you mean 'ease'"),
        ("fit shop --set width", "--set NAME=VALUE"),
        ("fit shop --scale 5:1", "--scale 1:5"),
        ("fit shop --scale stars", "--scale 1:5"),
        ("fit shop --model content --text-model ./nowhere", "--text-model none"),
        ("add model nowhere", "nowhere"),
        ("recommend shop/items.csv", "items.csv: is not a newcomer model file"),
        ("recommend model --all --liked s1", "different people"),
        ("recommend model --user a1 --users shop/users.csv", "different people"),
        ("recommend model --attribute team", "--attribute NAME=VALUE"),
        ("recommend model --among shop/users.csv", "users.csv"),
        ("recommend model -k 0", "k cannot be 0"),
        ("predict model --pairs shop/interactions.csv", "--task rating"),
        ("similar model", "either an item or --all"),
        ("similar model s1 --all", "either an item or --all"),
        ("audience model zz", "no item 'zz'"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_old_output(tmp_path, arguments, message):
    (tmp_path / "old").write_text("whole")
    outcome = run(*arguments.split(), "--out", "old", status=2)
    assert message in outcome.err
    assert (outcome.out, outcome.err.count("\n")) == ("", 1)
    assert (tmp_path / "old").read_text() == "whole"
    assert {path.name for path in tmp_path.iterdir()} == {"model", "old", "shop"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit unread --out nowhere/model", "nowhere/model: cannot be written"),
        ("fit unread --out shop", "shop: is a folder"),
        ("fit shop --out shop/items.csv", "is also an input"),
        ("add unread unread --out model/model", "model/model: cannot be written"),
        ("recommend model --out ./model", "is also an input"),
        ("audience model s1 --out model", "is also an input"),
    ],
)
def test_a_bad_output_is_refused_before_any_work(arguments, message):
    assert message in run(*arguments.split(), status=2).err


def test_a_file_can_be_sent_down_a_pipe():
    outcome = run_apart("recommend", "model", "--user", "a1", "--out", "/dev/stdout")
    assert outcome.out.startswith("user,item,rank,score,title\na1,s1,1,")


@pytest.mark.parametrize("more", [[], ["--out", "/dev/stdout"]])
def test_a_closed_pipe_is_no_error_worth_a_word(more):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        command = [NEWCOMER, "recommend", "model", "--all", *more]
        assert subprocess.run(command, stdout=closed, stderr=subprocess.PIPE).stderr == b""


STOPPED_WHILE_WRITING = """
import os, signal, sys
from newcomer.cli.app import main
stop = int(sys.argv.pop(1))
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda file: signal.raise_signal(stop)
main()
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_the_old_file_and_nothing_else(tmp_path, stop):
    before = (tmp_path / "model").read_bytes()
    arguments = [str(stop.value), "fit", "shop", "--model", "popular", "--out", "model"]
    command = [sys.executable, "-c", STOPPED_WHILE_WRITING, *arguments]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 130
    assert "Traceback" not in ended.stderr
    assert (tmp_path / "model").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"model", "shop"}


def test_help_shows_no_markup():
    assert "SOURCE  [required]" in run("convert", "--help").out


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        ("--help", {"numpy", "pydantic"}),
        ("recommend model --user a1", {"polars", "torch"}),
    ],
)
def test_quick_commands_import_nothing_heavy(arguments, spared):
    outcome = run_apart(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
    assert "typer" in imported
    assert not imported & spared
