import math

import numpy as np
import pytest
import torch
from scipy import stats

from newcomer.federated.engine.messages import TaskRequest, TaskResult
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.update import ClientUpdate, DenseDelta, SparseDelta
from newcomer.federated.privacy.accountant import noise_multiplier
from newcomer.federated.privacy.mechanisms import (
    CentralGaussian,
    Laplace,
    LocalGaussian,
    noisy_count,
)
from newcomer.models.spec import build_model
from planted import planted

# The noise cannot be seeded, so each test of its distribution is wrong once in a billion runs.
UNLUCKY = 1e-9


def update():
    long, short = torch.tensor([[3.0, 0], [0.1, 0]]), torch.tensor([[4.0], [0.2]])
    return ClientUpdate(
        {"prototype.0": DenseDelta(long), "items": DenseDelta(short)}, torch.ones(2) * 9, 0 * short
    )


def silence(clients):
    return TaskResult(
        {name: torch.zeros(20_000) for name in ("prototype.0", "items")}, 5, 7, clients, 3
    )


def gaussian_delta(epsilon, noise):
    """The exact δ of one Gaussian release of sensitivity 1 (Balle and Wang 2018)."""
    cdf, gap = stats.norm.cdf, 1 / (2 * noise)
    return cdf(gap - epsilon * noise) - math.exp(epsilon) * cdf(-gap - epsilon * noise)


def test_gaussian_clipping_takes_the_whole_update_and_ignores_weights():
    scales = CentralGaussian(1.0, 1.0, 2).scales(update())
    assert scales["items"].tolist() == scales["prototype.0"].tolist() == pytest.approx([1 / 5, 1])


@pytest.mark.parametrize(
    ("privacy", "spread"), [(CentralGaussian(1, 2.0, 10), 2 * 1.2**0.5), (LocalGaussian(1, 2.0), 6)]
)
def test_every_number_gets_gaussian_noise(privacy, spread):
    for total in privacy.released(silence(9)).sums.values():
        assert stats.kstest(total / spread, "norm").pvalue > UNLUCKY


def test_a_trusted_server_releases_nothing_of_who_took_part():
    few, many = (CentralGaussian(1, 2.0, 10).released(silence(count)) for count in (0, 25))
    assert (few.weight, few.loss, few.clients, few.bytes) == (10, 0, 10, 10 * 160_000)
    assert (many.weight, many.loss, many.clients, many.bytes) == (10, 0, 10, 10 * 160_000)


def test_secret_sampling_ignores_the_seed():
    privacy, rng = CentralGaussian(1, 1, 1), ClientRng.by_position(0, 10_000)
    one, other = (privacy.sample(TaskRequest("train", {}, 0.2), rng) for _ in range(2))
    assert not np.array_equal(one, other)
    assert stats.binomtest(len(one), 10_000, 0.2).pvalue > UNLUCKY


@pytest.mark.parametrize("share", [0.013, 0.1, 0.37, 1])
def test_no_client_gets_more_turns_than_were_accounted_for(share):
    privacy, rng, turns = LocalGaussian(1, 1), ClientRng.by_position(0, 1000), np.zeros(1000)
    for round in range(200):
        turns[privacy.sample(TaskRequest("train", {}, share, round), rng)] += 1
    assert math.floor(200 * share) <= turns.min() <= turns.max() <= math.ceil(200 * share)


def test_a_count_gets_laplace_noise():
    errors = np.array([noisy_count(10**6, 1e-3) - 10**6 for _ in range(5000)])
    assert stats.kstest(errors * 1e-3, "laplace").pvalue > UNLUCKY


def test_laplace_noise_covers_its_own_parts_alone():
    privacy = Laplace(epsilon=0.5, clip=1.0, prefix="prototype")
    assert privacy.scales(update())["prototype.0"].tolist() == pytest.approx([1 / 3, 1])
    sums = privacy.released(silence(1)).sums
    assert stats.kstest(sums["prototype.0"] / 4, "laplace").pvalue > UNLUCKY
    assert not sums["items"].any()


def test_a_table_with_laplace_noise_is_sent_whole():
    one_row = SparseDelta(100, torch.zeros(2, 1).long(), torch.ones(2, 1, 3))
    sent = ClientUpdate.of_sums(2, {"prototype.0": one_row, "items": one_row})
    assert Laplace(1, 1, "prototype").bytes(sent) == 2 * 4 * (100 * 3 + 1 + 3)


@pytest.mark.parametrize("epsilon", [0.1, 1, 8])
def test_noise_on_clients_is_enough_by_the_closed_form_and_not_much_more(epsilon):
    privacy = build_model(f"fedmf:epsilon={epsilon},trust=nobody,clip=3,share=0.1").privacy(95)
    # A tenth of the rounds is 20 turns, and two updates are two clips apart at most.
    noise = privacy.deviation / (2 * 3) / math.sqrt(20)
    assert gaussian_delta(epsilon, noise) <= 1e-6 < gaussian_delta(epsilon, 0.99 * noise)


def test_sums_with_noise_on_clients_cover_a_user_who_is_replaced():
    """The server sees who answers, and two users' vectors may point opposite ways."""
    model = build_model("private:trust=nobody")
    noise = model.privacy(95).deviation / 2
    assert gaussian_delta(8, noise) <= 1e-6 < gaussian_delta(8, 0.99 * noise)
    assert "adding or removing" not in model.guarantee()
    assert "adding or removing" in build_model("private").guarantee()
    assert model.too_few_users(3_500_000)
    assert not model.too_few_users(4_000_000)


def subsampled_delta(epsilon, chance, noise, count, ours, theirs):
    """By simulating runs in which a user's update is `ours`, against one where it is `theirs`."""
    rng = np.random.default_rng(0)
    seen = rng.normal(0, noise, (100_000, count)) + ours * (rng.random((100_000, count)) < chance)

    def likelihood(update):
        return np.log(1 - chance + chance * np.exp((2 * seen - update) * update / 2 / noise**2))

    losses = (likelihood(ours) - likelihood(theirs)).sum(axis=1)
    return np.maximum(1 - np.exp(epsilon - losses), 0).mean()


def test_noise_on_the_server_covers_a_user_who_is_replaced_added_or_removed():
    terms = 2, 0.2, noise_multiplier(2, 0.01, 0.2, 30), 30
    assert subsampled_delta(*terms, 1, -1) == pytest.approx(0.01, rel=0.1)
    assert max(subsampled_delta(*terms, 1, 0), subsampled_delta(*terms, 0, 1)) < 0.01


def test_a_model_shows_a_noisy_count_of_its_users_and_pays_for_it():
    model, data = build_model("fedmf:rounds=1,share=1,epsilon=2"), planted()
    assert len({model.fit(data).traffic.answers for _ in range(8)}) > 1
    # One release for everyone is one Gaussian, and a replaced user moves it by two clips.
    noise = model.privacy(len(data.users)).deviation / 2
    assert gaussian_delta(2 - 0.04, noise) == pytest.approx(1e-6, rel=0.02)
