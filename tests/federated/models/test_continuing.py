"""A run of FR-CSU that continues from an earlier model."""

from dataclasses import replace
from functools import cache

import dp_accounting as dp
import numpy as np
import pytest

import newcomer
from command import run
from newcomer.core.errors import InputError
from newcomer.data.writing import write_folder
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.models.spending import NOTHING_SPENT
from newcomer.federated.privacy.datasets import with_catalog, without_people
from newcomer.models.spec import build_model
from newcomer.numeric.topk import rank
from newcomer.recommender.recommender import Recommender
from planted import cluster_of, planted, planted_catalog
from shop import write_shop

LAST_WEEK = planted(rated=True)
VISITORS = planted(users=8, likes=4, rated=True, seed=1).profiles


@cache
def earlier(spec="fr-csu:rounds=20", task="ranking"):
    model = build_model(spec, task=task)
    return Recommender(model, without_people(LAST_WEEK), model.fit(LAST_WEEK))


def continued(start, dataset, spec="fr-csu"):
    model = build_model(spec).continuing(start)
    return Recommender(model, without_people(dataset), model.fit(dataset, start_from=start))


@pytest.mark.parametrize("task", ["ranking", "rating"])
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_with_no_step_it_scores_as_before_in_a_catalogue_of_another_order(recipe, task):
    start, order = earlier(f"fr-csu:rounds=20,recipe={recipe}", task), np.arange(60)[::-1]
    reordered = with_catalog(LAST_WEEK, LAST_WEEK.catalog.take(order))
    after = continued(start, reordered, "fr-csu:rounds=1,learning_rate=1e-9").scorer
    before, ours = (each.tables for each in (start.scorer, after))
    np.testing.assert_allclose(ours.history.base[order], before.history.base, atol=1e-5)
    # The squared loss's factors may be turned, which changes no product.
    products = [rows @ rows.T for rows in (ours.items.base[order], before.items.base)]
    # Ratings' rows have what their content adds taken out and put back, which is not exact.
    tolerance = 0.03 if (recipe, task) == ("default", "rating") else 1e-4
    assert np.abs(products[0] - products[1]).max() < tolerance * np.ptp(products[1])
    np.testing.assert_allclose(
        *(each.prototype.layers[0] for each in (after, start.scorer)), 0, 1e-5
    )
    usual = (getattr(each.local, "usual", 0) for each in (after, start.scorer))
    np.testing.assert_allclose(*usual, atol=1e-5)


def test_it_starts_from_what_earlier_users_taught_and_places_new_items_by_content():
    # Only the first cluster has users now. Items from 60 on are new, and item 59 is gone.
    grown = planted(users=120, items=80, rated=True, seed=2)
    now = grown.take_users(np.arange(0, 120, 4))
    now = with_catalog(now, planted_catalog(80).take(np.delete(np.arange(80), 59)))
    ids = np.delete(np.arange(80), 59)
    visitors, short = VISITORS.where(VISITORS.items != 59), "fr-csu:rounds=1"

    def in_own_cluster(scorer, among):
        lists, _ = rank(scorer, visitors, among, 3)
        return np.mean(cluster_of(ids[lists]) == cluster_of(range(8))[:, np.newaxis])

    ours, afresh = continued(earlier(), now, short).scorer, build_model(short).fit(now)
    assert in_own_cluster(ours, np.arange(59)) > 0.9 > 0.7 > in_own_cluster(afresh, np.arange(59))
    assert in_own_cluster(ours, np.arange(59, 79)) > 0.9
    assert ours.placing.trained[:79].tolist() == [True] * 59 + [True, False, False, False] * 5


def test_the_settings_carry_over_but_for_those_of_one_run():
    start = earlier("fr-csu:rounds=2,width=3,penalty=2,share=0.5,seed=4", "rating")
    model = build_model("fr-csu:gamma=0.5").continuing(start)
    assert model == build_model("fr-csu:rounds=10,width=3,penalty=2,gamma=0.5", task="rating")


NOISY = "fr-csu:rounds=3,share=0.5,epsilon=4"


@pytest.mark.parametrize(
    ("first", "then", "said"),
    [
        ("fr-csu:rounds=20", "fr-csu:width=8", "has width=64, which cannot become 8"),
        ("fr-csu:rounds=20", "fr-csu:task=rating", "has task=ranking"),
        ("fr-csu:rounds=20", "fr-csu:recipe=paper", "has recipe=default"),
        ("fr-csu:rounds=20", "fr-csu:epsilon=8", "has no privacy budget"),
        ("fedmf:rounds=1", "fr-csu", "cannot continue from a model of fedmf"),
        ("fr-csu:rounds=1,recipe=paper,sends=user", "fr-csu", "sends=user"),
        (NOISY, "fr-csu", "protects its users, with epsilon 4"),
        (NOISY, "fr-csu:epsilon=4", "used up"),
        (NOISY, "fr-csu:epsilon=8,trust=nobody", "not trained with trust=nobody"),
    ],
)
def test_what_cannot_be_continued_is_refused(first, then, said):
    with pytest.raises(InputError, match=said):
        build_model(then).continuing(earlier(first))


def test_another_catalogue_is_refused():
    other = replace(LAST_WEEK, catalog=planted_catalog(120).take(np.arange(60, 120)))
    with pytest.raises(InputError, match="none of the earlier model's items"):
        continued(earlier(), other)


def test_the_noise_of_all_runs_together_keeps_within_the_last_epsilon(monkeypatch, tmp_path):
    events, ask = [], Simulator.ask

    def recorded(simulator, request):
        noise = dp.GaussianDpEvent(simulator._privacy.deviation / simulator._privacy.clip)
        events.append(dp.PoissonSampledDpEvent(request.share, noise))
        return ask(simulator, request)

    monkeypatch.setattr(Simulator, "ask", recorded)
    earlier.__wrapped__(NOISY).save(tmp_path / "model")
    after = continued(newcomer.load(tmp_path / "model"), LAST_WEEK, "fr-csu:rounds=2,epsilon=6")
    accountant = dp.pld.PLDAccountant(dp.NeighboringRelation.REPLACE_ONE, 1e-2)
    of_rounds = accountant.compose(dp.ComposedDpEvent(events)).get_epsilon(1e-6)
    # Each count takes 2% of what is left.
    assert of_rounds + 0.02 * 4 + 0.02 * 2 == pytest.approx(6, abs=0.02)
    assert (after.model.epsilon, after.model.delta) == (6, 1e-6)
    monkeypatch.undo()
    without = continued(after, LAST_WEEK, "fr-csu:rounds=1,epsilon=none")
    assert (without.model.epsilon, without.scorer.spending) == (None, None)


def test_a_federation_s_total_counts_once_and_different_ones_add_up():
    spent = NOTHING_SPENT.after_federation("ours", 4).after_federation("ours", 6)
    assert (spent.epsilon, spent.delta) == (6, 1e-6)
    spent = spent.after_federation("theirs", 3).after_federation("ours", 5)
    assert (spent.epsilon, spent.delta, spent.next_delta) == pytest.approx((9, 2e-6, 3e-6))
    # A fit gets what is left, with a δ of its own.
    alone = NOTHING_SPENT.after_fit(2, 1e-6, 1.0, 1, counted=False).releases[0]
    (release,) = spent.after_fit(11, spent.next_delta, 1.0, 1, counted=False).releases
    assert release.noise == pytest.approx(alone.noise, rel=1e-3)
    with pytest.raises(InputError, match="has spent delta"):
        spent.after_fit(11, 1e-6, 1.0, 1, counted=False)


def test_the_command_continues_a_file_in_place_with_items_that_were_added(tmp_path):
    model, quick = tmp_path / "model", ("--text-model", "none", "--set", "rounds=2")
    write_folder(planted(users=40, items=64, rated=True), tmp_path / "now")
    earlier(task="rating").add(tmp_path / "now" / "items.csv").save(model)
    run("fit", tmp_path / "now", "--from", model, *quick, "--out", model)
    after = newcomer.load(model)
    assert (after.model.name, after.model.task) == ("fr-csu", "rating")
    assert len(after.scorer.tables.items.base) == 64
    with pytest.raises(InputError, match="ease cannot continue"):
        newcomer.fit(write_shop(tmp_path / "shop"), model="ease", start_from=model)
