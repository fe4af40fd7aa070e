"""The choice, its reason and its range, against the tables and against independent sums."""

import json
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import newcomer
from newcomer.data.writing import write_folder
from newcomer.evaluation.models import UNDESCRIBED, description
from newcomer.evaluation.statistics import Mean, PairedTest
from newcomer.models import registry
from newcomer.models.knn import Knn
from newcomer.models.popular import Popular
from planted import planted


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / "shop"
    write_folder(planted(users=200, items=120, likes=14, rated=True), folder)
    return folder


def saved(found, folder):
    found.save(json=folder / "out.json", per_user=folder / "users.csv")
    return json.loads((folder / "out.json").read_text()), pl.read_csv(folder / "users.csv")


def groups_of(record, key):
    return {group["group"]: group[key] for group in record["groups"]}


class Random(newcomer.Model):
    """Draws each list by lot.

    This line is not shown.
    """

    name = "random"
    places_new_items = True
    tasks = ("ranking", "rating")

    def fit(self, dataset):
        return RandomScorer(np.random.default_rng(self.seed))


class RandomScorer(newcomer.Scorer):
    def __init__(self, rng):
        self.rng = rng

    def score(self, profiles, items):
        return self.rng.uniform(1, 5, (len(profiles), len(items)))


def test_on_movielens_the_reason_is_what_the_table_shows(real_data, tmp_path):
    found = newcomer.evaluate(real_data / "ml-100k", models=["popular", "ease", "knn"])
    record, users = saved(found, tmp_path)
    assert {g: why for g, why in groups_of(record, "not_counted").items() if why} == {
        "new-users-0": "same-lists",
        "new-items": "chance",
        "new-items-vs-old": "chance",
    }
    counted = users.filter(pl.col("group").is_in(record["choice"]["groups"]))
    by_group = counted.group_by("model", "group").agg(pl.col("ndcg@20").mean())
    means = dict(by_group.group_by("model").agg(pl.col("ndcg@20").mean()).rows())
    assert record["choice"]["means"] == pytest.approx(means)
    assert found.choice == record["choice"]["model"] == max(means, key=means.get)
    assert record["verdict"] == found.verdict
    assert "over the 6 groups" in found.verdict
    assert all(f"{mean:.3f}" in found.verdict for mean in means.values())
    assert "The model blend can" in found.verdict
    assert "It is clearly better than popular for" in found.verdict
    assert "The larger lead is less sure" in found.verdict

    names = {title: name for name, title in groups_of(record, "title").items()}
    claims = re.findall(r"(\w+) is clearly better than (\w+) for (“.*?”)\.", found.verdict)
    assert {winner for winner, _, _ in claims} == {"It", "popular", "ease"}
    for winner, loser, titles in claims:
        for title in re.findall("“(.*?)”", titles):
            ours, theirs = (
                users.filter(model=model, group=names[title])["ndcg@20"]
                for model in (found.choice if winner == "It" else winner, loser)
            )
            assert stats.ttest_rel(ours, theirs, alternative="greater").pvalue < 0.025


def test_the_range_is_that_of_drawing_whole_users_again(shop, tmp_path):
    record, users = saved(newcomer.evaluate(shop, models="knn"), tmp_path)
    users = users.filter(pl.col("group").is_in(record["choice"]["groups"]))
    knn, popular = (
        users.filter(model=model).pivot("group", index="user", values="ndcg@20").drop("user")
        for model in ("knn", "popular")
    )
    drawn = np.random.default_rng(0).integers(len(knn), size=(4000, len(knn)))
    ours, theirs = (np.nanmean(t.to_numpy()[drawn], axis=1).mean(axis=1) for t in (knn, popular))
    (lead,) = record["choice"]["leads"]
    # A ratio is skewed, so its two kinds of interval agree less well.
    for key, again, slack in (("difference", ours - theirs, 0.08), ("ratio", ours / theirs, 0.15)):
        low, high = np.quantile(again, [0.025, 0.975])
        ends = [lead[key]["low"], lead[key]["high"]]
        assert ends == pytest.approx([low, high], abs=slack * (high - low))
    low, high = (f"{lead['ratio'][end] - 1:.0%}" for end in ("low", "high"))
    assert f"(likely range: {low} to {high} better), which is too much" in record["verdict"]


def test_for_one_group_it_is_the_paired_t_test():
    rng = np.random.default_rng(0)
    first = rng.random(25)
    second = first + rng.normal(-0.03, 0.1, 25)
    influences = (Mean.of(values).influences() for values in (first, second))
    pair, test = (
        PairedTest(first.mean(), second.mean(), *influences, 24),
        stats.ttest_rel(first, second),
    )
    assert pair.p == pytest.approx(test.pvalue)
    assert pair.difference(0.05)[1:] == pytest.approx(test.confidence_interval())
    for end in pair.ratio(0.05)[1:]:
        assert stats.ttest_rel(first, end * second).pvalue == pytest.approx(0.05)


def test_the_influences_on_an_rmse_give_the_jackknife_s_variance():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 30, 300).astype(float)
    rmse = Mean(rng.chisquare(counts), counts, 0.5)
    without_each = rmse.weighted(1 - np.eye(300))
    assert (rmse.influences() ** 2).sum() == pytest.approx(299 * without_each.var(), rel=0.03)


def test_there_is_no_ratio_to_a_figure_that_may_be_zero():
    first, second = np.linspace(0, 1, 20), np.eye(20)[0]
    pair = PairedTest(0.5, 0.05, Mean.of(first).influences(), Mean.of(second).influences(), 19)
    assert pair.ratio(0.05) == (None, None, None)


@pytest.mark.parametrize("seed", range(4))
def test_random_lists_are_called_chance_and_score_the_chance_level(shop, tmp_path, seed):
    found = newcomer.evaluate(shop, models=Random(), seed=seed, k=5)
    record, users = saved(found, tmp_path)
    assert groups_of(record, "finding")["new-items"].startswith("Nothing clearly beats chance")
    assert groups_of(record, "at_chance")["new-items"] == ["popular"]
    for group, level in groups_of(record, "chance_level").items():
        scores = users.filter(model="random", group=group)["ndcg@5"]
        assert scores.mean() == pytest.approx(level, abs=4 * (level / 2 / len(scores)) ** 0.5)
    assert record["models"]["random"]["description"] == "Draws each list by lot."
    (lead,) = record["choice"]["leads"]
    assert lead["clear"] == (lead["difference"]["low"] >= 0) == ("may be luck" not in found.verdict)


def test_if_the_choice_cannot_place_new_items_one_that_can_is_named(shop):
    found = newcomer.evaluate(shop, models=["knn", Random()])
    assert "knn cannot place an item that nobody has chosen yet. random can." in found.verdict


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_the_model_that_is_named_for_new_items_can_place_them(shop, task):
    found = newcomer.evaluate(shop, models="knn" if task == "ranking" else "als", task=task)
    named = registry.find(re.search(r"The model (\S+) can", found.verdict)[1])
    assert named.places_new_items
    assert task in named.tasks


def test_items_with_nothing_to_go_by_are_chance_for_every_model(shop):
    found = newcomer.evaluate(shop / "interactions.csv", models=["knn", "content"], text_model=None)
    assert "Give items titles, descriptions or attributes." in found.verdict
    assert re.search(r"among themselves( +[\d.]+ chance){3}", str(found))


def test_a_tie_is_called_a_tie(shop):
    found = newcomer.evaluate(shop, models=["knn", Knn(seed=5)])
    assert found.verdict.startswith("Use knn, which ties with knn (2).")
    assert "only because it comes first" in found.verdict


@pytest.mark.parametrize(
    ("models", "headline"),
    [
        ("popular", "Only popular finished, so there is nothing to compare."),
        (Popular(seed=5), "The models cannot be told apart."),
    ],
)
def test_with_nothing_to_compare_nothing_is_chosen(shop, models, headline):
    found = newcomer.evaluate(shop, models=models)
    assert found.choice is None
    assert str(found).startswith(headline)
    assert "model='blend'" in str(found)


def test_a_group_of_a_few_users_does_not_decide(tmp_path):
    write_folder(planted(users=40, likes=12), tmp_path / "shop")
    record, _ = saved(newcomer.evaluate(tmp_path / "shop", models="knn"), tmp_path)
    assert groups_of(record, "n")["new-users-3"] == 8
    assert groups_of(record, "not_counted")["new-users-3"] == "few-users"
    assert record["verdict"].startswith("There are too few users to tell")


def test_for_ratings_the_lowest_error_is_chosen(shop):
    found = newcomer.evaluate(shop, task="rating", models=["als", Random()])
    assert found.verdict.startswith("Use als. als has the lowest mean error (RMSE)")
    assert re.search(r"better than average \(likely range: \d+% to \d+% better\)", found.verdict)


def test_the_baseline_for_ratings_is_never_offered_to_fit(shop):
    found = newcomer.evaluate(shop, task="rating", models=Random())
    assert found.verdict.startswith("No model predicts ratings better than average.")
    assert "cannot be fitted. To fit random:" in str(found)


@pytest.mark.parametrize("model", ["knn:neighbours=7", Random(seed=2)])
def test_the_library_s_next_step_runs_and_fits_what_was_chosen(shop, model):
    task = "ranking" if isinstance(model, str) else "rating"
    found = newcomer.evaluate(shop, models=model, task=task, seed=2, drop_items=["i3"])
    names = {"newcomer": newcomer, "Random": Random}
    exec(re.search("recommender = .*", str(found))[0], names)
    fitted = names["recommender"]
    expected = Knn(neighbours=7, seed=2) if task == "ranking" else Random(seed=2, task=task)
    assert fitted.model == expected
    assert "i3" not in list(fitted.dataset.catalog.items)


def test_every_built_in_model_has_a_line_and_lends_it_to_no_other():
    class Mine(Knn):
        pass

    lines = [description(registry.find(name)()) for name in registry.BUILT_IN]
    assert len(set(lines)) == len(lines)
    assert UNDESCRIBED not in lines
    assert description(Mine()) == UNDESCRIBED
