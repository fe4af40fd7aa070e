import math

import numpy as np
import pytest
import torch
from scipy import stats

from newcomer.federated.accountant import calibrated, noise_multiplier
from newcomer.federated.audit import _success
from newcomer.federated.messages import Report
from newcomer.federated.privacy import Laplace, NoiseOnClients, NoiseOnServer
from newcomer.federated.update import Dense, Rows, Update

# The noise cannot be seeded, so each test of its distribution is wrong once in a billion runs.
UNLUCKY = 1e-9


def update():
    long, short = torch.tensor([[3.0, 0], [0.1, 0]]), torch.tensor([[4.0], [0.2]])
    return Update({"prototype.0": Dense(long), "items": Dense(short)}, torch.ones(2) * 9, 0 * short)


def silence(clients):
    return Report(
        {name: torch.zeros(20_000) for name in ("prototype.0", "items")}, 5, 7, clients, 3
    )


def gaussian_delta(epsilon, noise):
    """The exact δ of one Gaussian release of sensitivity 1 (Balle and Wang 2018)."""
    cdf, gap = stats.norm.cdf, 1 / (2 * noise)
    return cdf(gap - epsilon * noise) - math.exp(epsilon) * cdf(-gap - epsilon * noise)


def test_gaussian_clipping_takes_the_whole_update_and_ignores_weights():
    scales = NoiseOnServer(1.0, 1.0, 2).scales(update())
    assert scales["items"].tolist() == scales["prototype.0"].tolist() == pytest.approx([1 / 5, 1])


@pytest.mark.parametrize(
    ("privacy", "spread"), [(NoiseOnServer(1, 2.0, 10), 2), (NoiseOnClients(1, 2.0), 6)]
)
def test_every_number_gets_gaussian_noise(privacy, spread):
    for total in privacy.released(silence(9)).sums.values():
        assert stats.kstest(total / spread, "norm").pvalue > UNLUCKY


def test_a_trusted_server_releases_nothing_of_who_took_part():
    few, many = (NoiseOnServer(1, 2.0, 10).released(silence(count)) for count in (0, 25))
    assert (few.weight, few.loss, few.clients, few.bytes) == (10, 0, 10, 10 * 160_000)
    assert (many.weight, many.loss, many.clients, many.bytes) == (10, 0, 10, 10 * 160_000)


def test_secret_sampling_ignores_the_seed():
    privacy, turns = NoiseOnServer(1, 1, 1), np.zeros(10_000, np.int64)
    one, other = (privacy.sample(turns, 0.2, np.random.default_rng(0)) for _ in range(2))
    assert not np.array_equal(one, other)
    assert stats.binomtest(len(one), 10_000, 0.2).pvalue > UNLUCKY


def test_laplace_noise_covers_its_own_parts_alone():
    privacy = Laplace(epsilon=0.5, clip=1.0, prefix="prototype")
    assert privacy.scales(update())["prototype.0"].tolist() == pytest.approx([1 / 3, 1])
    sums = privacy.released(silence(1)).sums
    assert stats.kstest(sums["prototype.0"] / 4, "laplace").pvalue > UNLUCKY
    assert not sums["items"].any()


def test_a_table_with_laplace_noise_is_sent_whole():
    one_row = Rows(100, torch.zeros(2, 1).long(), torch.ones(2, 1, 3))
    sent = Update.of_counts(2, {"prototype.0": one_row, "items": one_row})
    assert Laplace(1, 1, "prototype").bytes(sent) == 2 * 4 * (100 * 3 + 1 + 3)


@pytest.mark.parametrize("epsilon", [0.1, 1, 8])
def test_noise_on_clients_is_enough_by_the_closed_form_and_not_much_more(epsilon):
    privacy = calibrated(
        epsilon, 1e-6, trust="nobody", clip=3, population=95, share=0.1, rounds=200
    )
    # Ten clients a round is 22 turns at most, and two updates are two clips apart at most.
    noise = privacy.deviation / (2 * 3) / math.sqrt(22)
    assert gaussian_delta(epsilon, noise) <= 1e-6 < gaussian_delta(epsilon, 0.85 * noise)


def test_noise_on_the_server_is_enough_by_a_tighter_accountant():
    import dp_accounting as dp

    release = dp.PoissonSampledDpEvent(0.1, dp.GaussianDpEvent(noise_multiplier(4, 1e-6, 0.1, 200)))
    tight = dp.pld.PLDAccountant(value_discretization_interval=1e-3).compose(release, 200)
    assert 3.4 < tight.get_epsilon(1e-6) <= 4


def test_the_audit_s_auc_is_scikit_learn_s():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    touched = rng.random(200) < 0.2
    guess = rng.normal(size=200) + touched
    assert _success(guess, touched, rng)[0] == pytest.approx(roc_auc_score(touched, guess))
