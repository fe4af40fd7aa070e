import json
import os
import subprocess

import ir_measures
import polars as pl
import pytest

import newcomer
from command import NEWCOMER, run
from newcomer.core.fingerprint import fingerprint
from newcomer.data.writing import write_folder
from planted import planted
from shop import INTERACTIONS, write_shop

FILES = {"json": "out.json", "per-user": "users.csv", "save-split": "split"}


def evaluated(source, folder, *flags):
    run("evaluate", source, *flags, *(f"--{flag}={folder / name}" for flag, name in FILES.items()))
    return json.loads((folder / "out.json").read_text())


def values(record, **wanted):
    return [row["value"] for row in record["results"] if wanted.items() <= row.items()]


def table(path):
    return pl.read_csv(path, infer_schema=False)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("done")
    write_folder(planted(users=150, items=90, likes=12, rated=True), folder / "data")
    flags = ("--model", "knn", "--model", "content", "--text-model", "none", "-k", 5, "-k", 20)
    return folder, evaluated(folder / "data", folder, *flags, "--seed", 3)


def test_the_json_holds_what_a_rerun_needs(done, tmp_path):
    folder, record = done
    assert list(record["results"][0]) == ["model", "group", "metric", "value", "low", "high", "n"]
    assert (record["seed"], record["settings"]["k"]) == (3, [5, 20])
    assert record["models"]["knn"]["settings"]["seed"] == 3
    again = evaluated(folder / "data", tmp_path, "--model", "popular", "--seed", 3)
    assert again["hashes"] == record["hashes"]
    other = evaluated(folder / "data", tmp_path, "--model", "popular", "--seed", 4)["hashes"]
    assert other["data"] == record["hashes"]["data"]
    assert other["split"] != record["hashes"]["split"]


def test_others_get_the_same_figures_from_the_saved_files(done):
    folder, record = done
    for (model, group), rows in table(folder / "users.csv").group_by("model", "group"):
        answers = table(folder / "split" / "groups" / group / "answers.csv")
        qrels = [ir_measures.Qrel(user, item, 1) for user, item in answers["user", "item"].rows()]
        lists = {
            user: {item: -float(place) for place, item in enumerate(json.loads(items))}
            for user, items in rows["user", "list"].rows()
        }
        theirs = (ir_measures.nDCG @ 5).calc_aggregate(qrels, lists)
        assert values(record, model=model, group=group, metric="ndcg@5") == [pytest.approx(theirs)]
        assert rows["ndcg@5"].cast(float).mean() == pytest.approx(theirs)
        offered = len(table(folder / "split" / "groups" / group / "candidates.csv"))
        covered = len(set().union(*lists.values())) / offered
        assert values(record, model=model, group=group, metric="coverage@20") == [covered]


def test_the_other_commands_give_the_same_lists_from_the_saved_split(done, tmp_path):
    folder, model, out = done[0], tmp_path / "model", tmp_path / "lists.csv"
    run("fit", folder / "split" / "train", "--model", "knn", "--seed", 3, "--out", model)
    group = folder / "split" / "groups" / "new-users-3"
    people = ("--users", group / "users.csv", "--histories", group / "histories.csv")
    run("recommend", model, *people, "--among", group / "candidates.csv", "-k", 20, "--out", out)
    ours = table(folder / "users.csv").filter(model="knn", group="new-users-3")
    expected = {user: json.loads(items) for user, items in ours["user", "list"].rows()}
    assert dict(table(out).group_by("user").agg("item").rows()) == expected


def test_rmse_can_be_checked_from_the_saved_split(done, tmp_path):
    record = evaluated(done[0] / "data", tmp_path, "--task", "rating")
    split, model, out = tmp_path / "split", tmp_path / "model", tmp_path / "ratings.csv"
    group = split / "groups" / "new-users-5"
    run("fit", split / "train", "--task", "rating", "--out", model)
    people = ("--users", group / "users.csv", "--histories", group / "histories.csv")
    run("predict", model, "--pairs", group / "answers.csv", *people, "--out", out)
    errors = pl.read_csv(out)["rating"] - pl.read_csv(group / "answers.csv")["rating"]
    ours = values(record, model="als", group="new-users-5")
    assert ours == pytest.approx([(errors**2).mean() ** 0.5, errors.abs().mean()], abs=0.01)


def test_an_empty_group_is_empty_and_not_zero(tmp_path):
    shop = write_shop(tmp_path / "shop")
    record = evaluated(shop, tmp_path, "--model", "knn", "--report", tmp_path / "report.html")
    assert values(record, group="new-users-10", n=0) == [None] * 14
    assert "too few users to tell" in record["verdict"]
    assert "New users, 10 clicks none Empty" in " ".join(
        run("evaluate", shop, "--model", "knn").out.split()
    )


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("it's $(touch x) `a`; é.csv", ("--model", "knn:neighbours=7", "--liked-from", 4.5)),
        ("-a\tb\x1b'\\.csv", ("--task", "rating", "--model", "als:factors=4", "--scale", "0:5")),
    ],
)
def test_the_next_command_runs_in_a_shell_and_fits_what_was_chosen(
    done, tmp_path, monkeypatch, name, flags
):
    monkeypatch.chdir(tmp_path)
    rows = table(done[0] / "data" / "interactions.csv").rename({"user": "who's there"})
    rows.write_csv(tmp_path / name, separator="|")
    flags += ("--column", "user=who's there", "--separator", "|", "--drop-item", "i3", "--seed", 2)
    said = run("evaluate", *flags, "--json=out.json", "--", name).out
    record = json.loads((tmp_path / "out.json").read_text())
    command = record["choice"]["command"]
    assert f"\n  {command}\n" in said
    assert command.isprintable()
    path = f"{NEWCOMER.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "-c", command], check=True, env=os.environ | {"PATH": path})
    assert {file.name for file in tmp_path.iterdir()} == {name, "out.json", "model.newcomer"}
    fitted = newcomer.load("model.newcomer")
    chosen = record["models"][record["choice"]["model"]]
    assert chosen["settings"] == fitted.model.model_dump(mode="json")
    assert fingerprint(fitted.dataset) == record["hashes"]["data"]


def test_with_repeats_buying_again_is_a_hit(tmp_path):
    rows = [(f"u{user}", f"i{user % 40}", day) for user in range(120) for day in range(10)]
    rows += [(f"u{user}", f"i{(user + 1) % 40}", 9) for user in range(120)]
    header = [("user", "item", "timestamp")]
    shop = write_shop(tmp_path / "shop", interactions=header + rows, items=None, users=None)
    flags = ("--model", "content", "--text-model", "none", "--split", "time", "--repeats")
    evaluated(shop, tmp_path, *flags, "-k", 40)
    known = table(tmp_path / "users.csv").filter(group="known-users")
    assert (set(known["wanted"]), set(known["recall@40"])) == ({"2"}, {"1.0"})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--split", "time"], "have no timestamps. Give a timestamp column"),
        (["--split", "random"], "'users' or 'time'"),
        (["--task", "rating"], "no ratings"),
        (["--task", "rating", "--model", "ease"], "These can: als"),
        (["--model", "eaze"], "Did you mean 'ease'?"),
        (["--protocol", "ginrek"], "Did you mean 'ginrec'?"),
        (["--protocol", "ginrec", "--repeats"], "leave out --protocol"),
        (["--cold-share", "20"], "cold-share cannot be 20.0"),
        (["--cold-share", "nan"], "cold-share cannot be nan"),
        (["-k", "0"], "k cannot be 0"),
        (["--seed", "-1"], "seed cannot be -1"),
        (["--report", "out.json"], "same name"),
        (["--report", "nowhere/report.html"], "cannot be written"),
        (["--per-user", "shop/interactions.csv"], "also an input"),
        (["--save-split", "shop"], "holds other files"),
    ],
)
def test_bad_input_says_what_to_do_and_loses_nothing(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    write_shop(tmp_path / "shop")
    (tmp_path / "out.json").write_text("older")
    ended = run("evaluate", "shop", "--json", "out.json", *flags, status=2)
    assert words in ended.err
    assert (ended.out, (tmp_path / "out.json").read_text()) == ("", "older")


@pytest.mark.parametrize("rows", [1, 2, 16])
def test_too_little_data_is_refused(tmp_path, rows):
    shop = write_shop(tmp_path, interactions=INTERACTIONS[:rows])
    assert "too small to split" in run("evaluate", shop, status=2).err


def test_a_saved_split_is_not_replaced_while_it_is_the_source(done):
    split = done[0] / "split"
    assert (
        "would be replaced" in run("evaluate", split / "train", "--save-split", split, status=2).err
    )


def test_nothing_stays_of_an_earlier_split_but_other_files_do(done, tmp_path):
    common = ("evaluate", done[0] / "data", "--model", "popular", "--save-split", tmp_path)
    run(*common, "--json", tmp_path / "out.json")
    run(*common, "--protocol", "ginrec")
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"10%-new-users", "90%-new-users", "split.json", "out.json"}
