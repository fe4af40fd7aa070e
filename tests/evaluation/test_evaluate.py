import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import newcomer
from command import run
from newcomer.data.writing import write_folder
from newcomer.models.knn import Knn
from newcomer.models.popular import Popular
from planted import planted

MANUAL = (Path(__file__).parents[2] / "docs" / "evaluation.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "shop"
    write_folder(planted(users=200, items=120, likes=14, rated=True), folder)
    return folder


def value(found, model, group, metric="ndcg@20"):
    return found.table.filter(model=model, group=group, metric=metric)["value"].item()


class Broken(newcomer.Model):
    name = "broken"
    how: str

    def fit(self, dataset):
        if self.how == "fit":
            raise RuntimeError("out of \x1b[31mluck")
        return BrokenScorer(self.how)


class BrokenScorer(newcomer.Scorer):
    def __init__(self, how):
        self.how = how

    def score(self, profiles, items):
        shape = (len(profiles), len(items) + (self.how == "shape"))
        return np.broadcast_to(np.nan if self.how == "nan" else 1, shape)

    def updated(self, dataset, changed):
        raise MemoryError("no room")


def test_the_conclusion_names_who_is_best_for_whom(shop):
    found = newcomer.evaluate(shop, models=["knn", "content"], text_model=None)
    assert str(found).startswith("Use content.\n")
    assert re.search(r"New users, no clicks +40 +Nothing clearly beats popular", str(found))
    assert value(found, "content", "new-items", "precision@20") > 0
    assert value(found, "content", "new-items") > 1.3 * value(found, "knn", "new-items")
    assert value(found, "knn", "new-items-vs-old") == 0
    assert found.table.select("model", "group", "metric").is_unique().all()
    assert found.table.height == 3 * 9 * 7
    assert (found.table["low"] <= found.table["value"]).all()
    assert (found.table["value"] <= found.table["high"]).all()
    tests = found.comparisons.filter(metric="ndcg@20")
    assert tests.height == 3 * 9
    assert tests["p_holm"].min() == pytest.approx(27 * tests["p"].min(), abs=0)


class Contrary(Knn):
    """Good, but for the worst possible lists after exactly one click."""

    name = "contrary"

    def fit(self, dataset):
        return ContraryScorer(super().fit(dataset))


class ContraryScorer(newcomer.Scorer):
    def __init__(self, scorer):
        self.scorer = scorer

    def score(self, profiles, items):
        return self.scorer.score(profiles, items) * np.where(profiles.lengths == 1, -1, 1)[:, None]


def test_the_conclusion_owns_up_to_where_the_best_model_loses(shop):
    found = newcomer.evaluate(shop, models=Contrary())
    assert found.verdict.startswith("Use contrary.")
    assert "popular is clearly better than contrary for “New users, 1 click”." in found.verdict
    assert re.search(r"New users, 1 click +[\d.]+ ±[\d.]+ \+", str(found))


def test_bins_add_up_to_their_group(shop):
    found = newcomer.evaluate(shop, models="knn")
    bins = found.breakdowns.filter(model="knn", group="known-users")
    means = bins.group_by("by").agg((pl.col("value") * pl.col("n")).sum() / pl.col("n").sum())
    assert means["value"].to_list() == pytest.approx([value(found, "knn", "known-users")] * 3)
    assert bins.filter(n=0)["value"].is_null().all(ignore_nulls=False)


def test_a_copy_of_the_baseline_is_no_better(shop):
    found = newcomer.evaluate(shop, models=["popular", Popular(seed=5), Popular(seed=5)])
    assert found.table["model"].unique(maintain_order=True).to_list() == ["popular", "popular (2)"]
    assert found.verdict.startswith("The models cannot be told apart.")


def test_for_ratings_lower_is_better(shop):
    found = newcomer.evaluate(shop, task="rating")
    assert re.search(
        r"10 ratings +40 +als is best, with [\d.]+% less error than average", str(found)
    )
    assert set(found.table["metric"]) == {"rmse", "mae"}
    # Half the ratings are 1 and half are 5, so a mean is wrong by about 2.
    assert value(found, "average", "new-users-5", "rmse") == pytest.approx(2, abs=0.1)


def test_the_seed_decides_the_result(shop):
    first, again, other = (newcomer.evaluate(shop, models="knn", seed=s).table for s in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("how", "error", "groups_left"),
    [
        ("fit", r"RuntimeError: out of \x1b[31mluck", 0),
        ("nan", "NaN", 0),
        ("shape", "shape", 0),
        ("add", "MemoryError: no room", 7),
    ],
)
def test_a_failure_is_reported_and_loses_nothing_else(shop, how, error, groups_left):
    label = f"broken:how={how}"
    with pytest.warns(newcomer.NewcomerWarning, match="failed"):
        found = newcomer.evaluate(shop, models=[Broken(how=how), "knn"])
    assert error in found.failures[label]
    assert f"{label} failed" in str(found)
    assert found.choice == "knn"
    assert found.table.filter(model=label)["group"].n_unique() == groups_left
    assert found.table.filter(model="knn")["value"].count() == 9 * 7


@pytest.mark.parametrize(("refitted", "users"), [(False, [180, 20]), (True, [200, 200])])
def test_only_a_transductive_model_is_fitted_with_the_new_users(shop, refitted, users):
    met = []

    class Counting(Popular):
        name = "counting"
        transductive = refitted

        def fit(self, dataset):
            met.append(len(dataset.users))
            return super().fit(dataset)

    found = newcomer.evaluate(shop, models=Counting(), protocol="ginrec")
    assert met == users
    assert 0.2 < value(found, "counting", "90%-new-users", "i-ndcg (unreliable)") < 0.7


def manual_example():
    (code,) = [block for block in MANUAL.split("```") if "class CoLiked" in block]
    return code.removeprefix("python")


def test_the_example_in_the_manual(shop, monkeypatch):
    monkeypatch.chdir(shop.parent)
    names = {"__name__": "example"}
    exec(manual_example(), names)
    found = names["found"]
    assert not found.failures
    ours, theirs = (value(found, m, "new-users-3") for m in ("co-liked:damping=0.3", "popular"))
    assert ours > 2 * theirs


def test_a_model_by_entry_point_and_one_that_cannot_be_loaded(shop, tmp_path, monkeypatch):
    (tmp_path / "my_package.py").write_text(manual_example().partition("found =")[0], "utf-8")
    info = tmp_path / "my_package-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    points = "[newcomer.models]\nco-liked = my_package:CoLiked\ngone = my_package:Gone\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    ended = run("evaluate", shop, "--model", "co-liked:damping=0.3", "--model", "gone")
    assert ended.out.startswith("Use co-liked:damping=0.3.")
    assert "--model co-liked:damping=0.3 --out" in ended.out
    assert "gone failed and is left out: AttributeError" in ended.out
    assert "popular" in run("evaluate", shop, "--model", "gone", status=1).out


def test_a_saved_split_tells_dislikes_and_views_from_likes(tmp_path):
    kinds = ("view", "purchase", "dislike")
    rows = [(f"u{u}", f"i{(u + 7 * n) % 30}") for u in range(40) for n in range(12)]
    events = pl.DataFrame(rows, ["user", "item"], orient="row")
    events = events.with_columns(event=pl.Series([kinds[n % 3] for n in range(len(rows))]))
    found = newcomer.evaluate(newcomer.from_frames(events), models="popular")
    found.save(split=tmp_path / "split")
    shown = pl.read_csv(tmp_path / "split" / "groups" / "new-users-80%" / "histories.csv")
    assert set(shown["event"]) == set(kinds)
    assert set(shown.rows()) <= set(events.rows())
