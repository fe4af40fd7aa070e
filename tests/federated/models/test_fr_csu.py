from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from newcomer.core.catalog import Column, Table
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.messages import TRAIN, size_of
from newcomer.federated.engine.server import Server
from newcomer.federated.models.fr_csu import clicks
from newcomer.federated.models.fr_csu.compression import compressed, restored
from newcomer.federated.models.inputs import AttributeHashing
from newcomer.models.spec import build_model
from newcomer.numeric.topk import rank
from plain_loop import last_request
from planted import cluster_of, planted, planted_catalog

ITEMS = np.arange(60)
DATA = planted(rated=True)
VISITORS = planted(users=8, likes=4, rated=True, seed=1).profiles
EVERY = pytest.mark.parametrize(
    ("recipe", "task"), [(r, t) for r in ("default", "paper") for t in ("ranking", "rating")]
)


@cache
def fitted(recipe, task):
    model = build_model("fr-csu", task=task, settings={"recipe": recipe, "rounds": 40, "share": 1})
    return model, model.fit(DATA)


def scores(recipe, task, people=VISITORS, **settings):
    model, scorer = fitted(recipe, task)
    return build_model(model, settings=settings).adjusted(scorer).score(people, ITEMS)


def share_in_own_cluster(scorer, people):
    lists, _ = rank(scorer, people, ITEMS, 5)
    return np.mean(cluster_of(lists) == cluster_of(range(len(people)))[:, np.newaxis])


@EVERY
def test_the_cold_client_is_equation_8_with_the_whole_matrix_m(recipe, task):
    _, client = fitted(recipe, task)
    events, gamma = client.feedback.events(VISITORS.take(np.array([2]))), 0.7
    prototype = client.prototype(events.attributes)
    own = client.local.fit(replace(client, gamma=gamma), events, prototype)
    (identity, penalty), shared = client.local.mapping_prior, client.tables.items.base
    downloaded, ridge = own.downloaded[0], penalty * np.eye(shared.shape[1])
    m = np.linalg.solve(
        downloaded.T @ downloaded + ridge, downloaded.T @ own.table[0] + identity * ridge
    )
    f1 = shared @ m @ own.slope[0] + own.offset
    expected = own.f2[0] @ [shared @ own.user[0], gamma * f1, np.ones(len(shared))]
    found = replace(client, gamma=gamma).predict(events, ITEMS)[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


@EVERY
@pytest.mark.parametrize("setting", [{"gamma": 0.5}, {"mapping": False}, {"prototype": False}])
def test_each_cold_setting_changes_the_scores(recipe, task, setting):
    assert not np.array_equal(scores(recipe, task, **setting), scores(recipe, task))


@EVERY
@pytest.mark.parametrize("setting", [{"gamma": 0}, {"prototype": False}])
def test_attributes_count_only_through_gamma_and_p(recipe, task, setting):
    nameless = replace(VISITORS, attributes=Table(len(VISITORS)))
    assert not np.allclose(scores(recipe, task, nameless), scores(recipe, task))
    assert np.allclose(scores(recipe, task, nameless, **setting), scores(recipe, task, **setting))


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_the_published_recipe_finds_the_clusters(task):
    # Chance gives a quarter.
    assert share_in_own_cluster(fitted("paper", task)[1], VISITORS) > 0.6


@EVERY
def test_odd_people_get_finite_scores(recipe, task):
    teams = Table(4, {"team": Column.of("category", ["", "never seen", "t0|t1", "\ud800"])})
    one = np.array([1])
    people = Profiles.from_events(teams, one, one, ratings=np.array([5.0]))
    assert np.isfinite(scores(recipe, task, people)).all()


def test_an_item_that_nobody_has_seen_is_placed_by_its_content_at_fit():
    scorer = build_model("fr-csu:rounds=40").fit(replace(DATA, catalog=planted_catalog(64)))
    assert scorer.score(VISITORS, np.arange(60, 64)).argmax(axis=1).tolist() == [0, 1, 2, 3] * 2


def test_validators_sit_out_until_they_have_weighed_the_losses():
    data, results = planted(users=400), []
    model = build_model("fr-csu:rounds=10,share=1")
    public = model.public(data)
    simulator = model.simulator(public, data)

    class Listener:
        population = simulator.population

        def ask(self, request):
            results.append((request.task, simulator.ask(request)))
            return results[-1][1]

    *_, snapshot = model.train(public, Server(Listener()))
    (result,) = (result for task, result in results if task == clicks.MIX_VALIDATION)
    trained = [result.clients for task, result in results if task == TRAIN]
    assert 30 < result.clients < 90
    assert trained == [400 - result.clients] * 6 + [400] * 4
    assert np.array_equal(
        snapshot().local.mix, clicks.best_mix(result.sums[clicks.MIX_VALIDATION].numpy())
    )


def test_the_mix_follows_the_validation_where_there_is_one():
    rising = np.arange(9.0)
    mix = clicks.best_mix(np.array([rising, 0 * rising, 0 * rising, 0 * rising]))
    assert mix.tolist() == [128, 128, *clicks.USUAL_MIX[2:]]
    assert clicks.best_mix(np.tile(-rising, (4, 1))).tolist() == [0.5] * 4


def test_near_numbers_share_inputs_and_far_ones_do_not():
    ages = Table(4, {"age": Column.of("number", ["30", "33.0", "70", "old"])})
    inputs = AttributeHashing.of(ages).dense(ages)[:, 0]
    assert (inputs @ inputs[0]).tolist() == [3, 1, 0, 0]


def test_in_a_mixed_column_each_cell_is_read_by_itself():
    ages = Table(4, {"age": Column.of("category", ["30", "33.0", "old", "old"])})
    inputs = AttributeHashing.of(ages, mixed=True).dense(ages)[:, 0]
    assert (inputs @ inputs[[0, 2]].T).T.tolist() == [[3, 1, 0, 0], [0, 0, 1, 1]]


@pytest.mark.parametrize(
    "noise",
    ["epsilon=5", "epsilon=5,trust=nobody", "laplace=1", "laplace=1,recipe=paper,sends=user"],
)
def test_noise_never_comes_from_the_seed(noise):
    model = build_model(f"fr-csu:rounds=3,{noise}", task="rating", seed=1)
    one, other = (model.fit(DATA).score(VISITORS, ITEMS) for _ in range(2))
    assert np.isfinite(one).all()
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_within_a_budget_nothing_is_asked_but_the_rounds(task):
    model = build_model("fr-csu:rounds=4,share=0.5,epsilon=5,trust=nobody", task=task)
    assert model.fit(planted(users=400, rated=True)).traffic.answers == 4 * 200


def test_enough_clients_learn_within_a_budget():
    scorer = build_model("fr-csu:rounds=40,share=0.5,epsilon=10").fit(planted(users=1000))
    assert share_in_own_cluster(scorer, VISITORS) > 0.8


def test_new_items_do_not_flood_a_list_when_the_squared_loss_counts_little(monkeypatch):
    monkeypatch.setattr(clicks, "USUAL_MIX", np.full(4, 0.5, np.float32))
    scorer = build_model("fr-csu:rounds=40").fit(replace(DATA, catalog=planted_catalog(120)))
    lists, _ = rank(scorer, VISITORS, np.arange(120), 5)
    assert (lists < 60).all()


def test_the_paper_s_recipe_keeps_its_rounds_its_share_and_its_32_bits():
    model = build_model("fr-csu:recipe=paper")
    assert (model.rounds, model.share_of(5000)) == (200, 0.1)
    sent = last_request(build_model(model, settings={"rounds": 1}), DATA).shared
    assert {values.dtype for values in sent.values()} == {torch.float32}


def test_the_default_recipe_s_tables_go_down_in_8_bits():
    sent = last_request(build_model("fr-csu:rounds=2"), DATA).shared
    assert size_of(sent.values()) < 0.28 * size_of(restored(sent).values())


def test_each_row_is_rounded_by_its_own_length():
    rows = torch.tensor([[100.0, -30.3], [1e-4, 0.303e-4], [0, 0]])
    errors = (restored(compressed({"items": rows}))["items"] - rows).abs().amax(1)
    assert (errors <= torch.tensor([100, 1e-4, 0]) / 254).all()
