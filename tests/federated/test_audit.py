"""The audit finds nothing in a sound run, and finds masks or noise that are broken on purpose."""

import numpy as np
import pytest
from scipy.stats import norm

from command import run
from newcomer.federated.audit import membership
from newcomer.federated.audit.experiment import audit, budgets
from newcomer.federated.audit.recovery import success
from newcomer.federated.privacy import masks, noise
from newcomer.models.spec import build_model
from planted import planted
from shop import write_shop

pytestmark = pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")
DATA, PLANTED = planted(users=200, rated=True), 300
MODELS = pytest.mark.parametrize(
    ("spec", "task"),
    [
        ("private", "ranking"),
        pytest.param("fr-csu:rounds=3,share=1", "ranking", marks=pytest.mark.slow),
        pytest.param("private", "rating", marks=pytest.mark.slow),
        pytest.param("fr-csu:rounds=3,share=1", "rating", marks=pytest.mark.slow),
        pytest.param("fedmf:rounds=3,share=1", "rating", marks=pytest.mark.slow),
    ],
)


def audited(spec, task, epsilon):
    return audit(build_model(spec, task=task), DATA, epsilon, PLANTED)


def assert_the_traffic_adds_nothing(found):
    """The margins are about four standard errors of a mean over ten users."""
    assert found.unprotected.recovered > 0.8
    assert found.traffic.recovered < found.model.recovered + 0.25
    assert found.traffic.auc < found.model.auc + 0.2


@MODELS
def test_a_sound_run_shows_no_more_than_its_model_and_keeps_its_epsilon(spec, task):
    found = audited(spec, task, 8)
    assert_the_traffic_adds_nothing(found)
    assert found.bound < found.epsilon == 8


@MODELS
def test_without_noise_the_masks_still_hide_a_node_but_no_epsilon_holds(spec, task):
    found = audited(spec, task, None)
    assert_the_traffic_adds_nothing(found)
    assert (found.epsilon, found.breaks_its_claim) == (None, False)
    assert found.bound > 8


@MODELS
def test_noise_that_is_too_small_breaks_the_claim(spec, task, monkeypatch):
    draw = noise.discrete_gaussian
    monkeypatch.setattr(noise, "discrete_gaussian", lambda size, count: draw(size // 20, count))
    found = audited(spec, task, 8)
    assert found.breaks_its_claim
    assert found.bound > 8


@MODELS
def test_without_the_masks_between_nodes_the_traffic_gives_the_items_away(spec, task, monkeypatch):
    monkeypatch.setattr(masks, "pairwise_masks", lambda *given: np.zeros(given[-1], np.uint64))
    found = audited(spec, task, None)
    assert found.traffic.recovered > 0.8 > found.model.recovered + 0.25


@pytest.mark.parametrize("deviation", [0.4, 0.65, 2])
def test_the_bound_is_close_below_the_true_epsilon_of_gaussian_noise(deviation):
    def delta_at(epsilon):  # Balle and Wang (2018), theorem 8.
        half, shift = 1 / (2 * deviation), epsilon * deviation
        return norm.cdf(half - shift) - np.exp(epsilon) * norm.cdf(-half - shift)

    rng, bounds = np.random.default_rng(0), []
    for _ in range(20):
        coins = rng.random(4000) < 0.5
        bounds.append(membership.least_epsilon(rng.normal(coins, deviation), coins, 1e-6, rng))
    assert delta_at(max(bounds)) > 1e-6 > delta_at(np.median(bounds) * 1.6)


def test_the_auc_is_scikit_learn_s():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    touched = rng.random(200) < 0.2
    guess = rng.normal(size=200) + touched
    assert success(guess, touched, rng)[0] == pytest.approx(roc_auc_score(touched, guess))


def test_a_model_s_own_budget_is_tried_unless_others_are_given():
    model = build_model("fr-csu:epsilon=3")
    assert (budgets(model, ()), budgets(model, [1, 2, 1])) == ([None, 3], [None, 1, 2])


def test_the_command_fails_when_the_noise_is_broken(tmp_path, monkeypatch):
    monkeypatch.setattr(noise, "discrete_gaussian", lambda _, count: np.zeros(count, np.int64))
    flags = "--model", "private:rounds=1", "--epsilon", 2
    outcome = run("audit", write_shop(tmp_path / "shop"), *flags, status=1)
    lines, said = outcome.out.splitlines(), outcome.err.splitlines()
    assert [line for line in said if not line.startswith("Warning")] == [
        "Without noise: round 1 of 1.",
        "With epsilon 2: round 1 of 1.",
    ]
    assert "too few" in outcome.err
    assert [line.split()[0] for line in lines[1:7]] == 3 * ["none"] + 3 * ["2"]
    assert ["BREAKS" in line for line in lines[-2:]] == [False, True]


@pytest.mark.parametrize(
    ("flags", "cause"), [("--model ease", "central copy"), ("--epsilon 0", "greater than 0")]
)
def test_what_cannot_be_audited_is_refused(tmp_path, flags, cause):
    assert cause in run("audit", write_shop(tmp_path / "shop"), *flags.split(), status=2).err
