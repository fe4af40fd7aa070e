"""The engine on a problem with a closed form: each client pulls one number toward its items."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch

from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.client import Clients, Mechanism
from newcomer.federated.engine.gradient import GradientTask, LocalSteps
from newcomer.federated.engine.messages import TRAIN, Traffic
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.server import RoundSchedule, Server
from newcomer.federated.engine.simulator import Simulator, sample_evenly
from newcomer.numeric.padding import padded

HISTORIES = [[1], [2, 3, 4], [8, 9], [0, 5, 6, 7]]


@dataclass(frozen=True)
class Pull(GradientTask):
    def loss(self, clients):
        events = clients.profiles
        values, ones = (
            torch.from_numpy(padded(events.starts, each.astype("f4")))
            for each in (events.items, events.weights)
        )
        return lambda copies: (ones * (copies.whole("x") - values) ** 2).sum(1) / 2


def simulated(steps):
    clients = Clients(Profiles.liking(HISTORIES), ClientRng.by_position(0, len(HISTORIES)))
    return Simulator({TRAIN: Pull(steps)}, clients, Mechanism(), 0, len(clients))


def trained(steps, schedule):
    server = Server(simulated(steps))
    server.publish({"x": np.array([4.0]), "constant": np.array([1e6, 0.0])})
    assert list(server.train(schedule)) == list(range(1, schedule.rounds + 1))
    return server


@pytest.mark.parametrize("share", [1, 0.5])
def test_adam_on_the_server_reaches_the_central_ridge(share):
    server = trained(LocalSteps(), RoundSchedule(600, share, 0.05, {"x": 5.0}))
    assert server.shared["x"][0] == pytest.approx(45 / (10 + 5), abs=0.02)
    assert server.shared["constant"].tolist() == [1e6, 0]


def test_averaging_weighs_each_client_by_its_data():
    server = trained(LocalSteps(1, 0.1, averaging=True), RoundSchedule(1, 1, None))
    # Adam's first step has the rate's length. The clients with 1 and 3 events step down.
    assert server.shared["x"][0] == pytest.approx(4 + 0.1 * (-1 - 3 + 2 + 4) / 10)


def test_bytes_are_counted_both_ways():
    server = trained(LocalSteps(), RoundSchedule(3, 0.5, 0.1))
    assert server.traffic == Traffic(answers=6, downloaded=6 * 12, uploaded=6 * 4)


@pytest.mark.parametrize("rate", [300, 1e30])
def test_a_run_that_diverges_stops(rate):
    with pytest.raises(InputError, match="diverged"):
        trained(LocalSteps(), RoundSchedule(3, 1, rate))


def test_clients_take_turns_evenly():
    turns, rng = np.zeros(37, np.int64), np.random.default_rng(0)
    for _ in range(50):
        turns[sample_evenly(turns, 0.3, rng)] += 1
        assert np.ptp(turns) <= 1
    assert turns.sum() == 50 * 11


def test_a_resumed_server_ends_where_it_would_have():
    schedule = RoundSchedule(6, 1, 0.1)
    simulator = simulated(LocalSteps())
    first = Server(simulator)
    first.publish({"x": np.array([4.0]), "constant": np.array([1e6, 0.0])})
    next(done for done in first.train(schedule) if done == 3)
    second, whole = Server(simulator, first.state), trained(LocalSteps(), schedule)
    assert list(second.train(schedule)) == [3, 4, 5, 6]
    assert (second.shared["x"], second.traffic) == (whole.shared["x"], whole.traffic)
