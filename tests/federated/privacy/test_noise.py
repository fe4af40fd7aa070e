"""Discrete noise against its definition, and sums against the closed form of their budget."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from federated.privacy.test_mechanisms import UNLUCKY, gaussian_delta
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.client import Clients
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.server import Server
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.privacy.mechanisms import for_sums
from newcomer.federated.privacy.noise import Grid, discrete_gaussian


@pytest.mark.parametrize("deviation", [1, 3, 10])
def test_each_whole_number_has_its_chance(deviation):
    values, edge = np.arange(-40 * deviation, 40 * deviation + 1), 3 * deviation
    chances = np.bincount(values.clip(-edge, edge) + edge, np.exp(-(values**2) / 2 / deviation**2))
    found = np.bincount(discrete_gaussian(deviation, 400_000).clip(-edge, edge) + edge)
    assert stats.chisquare(found, chances / chances.sum() * 400_000).pvalue > UNLUCKY


def test_wide_noise_is_normal_and_has_no_gaps():
    """A float that was scaled up and rounded would be a multiple of 8 here, or nearly always."""
    draws = discrete_gaussian(deviation := 2**57 + 1, 50_000)
    assert stats.kstest(draws / deviation, "norm").pvalue > UNLUCKY
    assert stats.chisquare(np.bincount(draws % 8)).pvalue > UNLUCKY


@pytest.mark.parametrize("numbers", [1, 1000, 10**6])
def test_the_noise_covers_the_worst_rounding_for_under_a_hundredth_more(numbers):
    grid = Grid.for_noise(numbers, 1.0)
    # Every number lies just short of being rounded up, and the user tips them all.
    before = np.full(numbers, 0.499999 * grid.step)
    user = np.full(numbers, (math.ceil(1 / math.sqrt(numbers) / grid.step) - 0.99) * grid.step)
    moved = np.linalg.norm(grid.rounded(before + user) - grid.rounded(before))
    assert np.linalg.norm(user) <= 1 <= moved * grid.step
    assert 5 * moved <= grid.deviation(5, 1.0) < 5.05 / grid.step


@dataclass(frozen=True)
class Likes(SumTask):
    def shapes(self, given):
        return {"likes": (20_000,)}

    def total(self, given, profiles):
        weights = profiles.lengths[profiles.people] ** -0.5
        return {"likes": np.bincount(profiles.items, weights, 20_000)}


def test_sums_share_out_the_budget_and_a_resumed_server_asks_for_none_again():
    clients = Clients(Profiles.liking([[0]] * 500), ClientRng.identical(500))
    tasks, saved = {"a": Likes(0.1), "b": Likes(0.9)}, []
    simulator = Simulator(tasks, clients, for_sums(8, 1e-6, "server", 500), 0, 500)
    first = Server(simulator, save=saved.append).sum("a")
    server = Server(simulator, saved[-1])
    sums = [server.sum(name) for name in tasks]
    assert np.array_equal(first.values["likes"], sums[0].values["likes"])
    assert (server.done, server.traffic.answers) == (2, 1000)
    for noisy in sums:
        assert noisy.values["likes"][0] == pytest.approx(500, abs=7 * noisy.deviation)
        assert stats.kstest(noisy.values["likes"][1:] / noisy.deviation, "norm").pvalue > UNLUCKY
    # Five sixths of the noise are enough, after the count has had 2% of ε.
    whole = sum(1.2 / noisy.deviation**2 for noisy in sums) ** -0.5
    assert gaussian_delta(7.84, whole) <= 1e-6 < gaussian_delta(7.84, 0.99 * whole)
