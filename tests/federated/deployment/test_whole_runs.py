"""Whole runs of the model `private` in one process, with real budgets and checkpoints."""

from dataclasses import replace

import dp_accounting as dp
import numpy as np
import pytest

from federated.deployment.loopback import config_for, keys_for
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.federated.deployment.clients import NodeState
from newcomer.federated.deployment.in_process import DirectLink, run_in_process
from newcomer.federated.deployment.messages import ServerMessage
from newcomer.federated.deployment.node import FederatedNode
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.protocol import (
    MASKED,
    Advert,
    Advertise,
    Confirm,
    Contribute,
    Deal,
    Unmask,
    Upload,
)
from newcomer.federated.deployment.server import RunOptions, ServerRun
from newcomer.federated.privacy import noise
from newcomer.federated.privacy.accountant import PrivacyLedger
from newcomer.models.spec import build_model
from planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:About .* users are too few")

DATA, MODEL = planted(60, 40), build_model("private")


def homes(count):
    return np.array_split(np.arange(len(DATA.users)), count)


class Machines:
    """Each `train` starts a server and three nodes from what is on their disks."""

    def __init__(self, folder, epsilons=(8, 8, 8)):
        self.folder, self.epsilons, self.seen = folder, epsilons, []
        self.group, self.keys = keys_for(3)

    def node(self, name, users, epsilon):
        (home := self.folder / name).mkdir(exist_ok=True)
        policy = PrivacyPolicy(home, Protection(epsilon))
        return FederatedNode(DATA.take_users(users), name, self.keys[name], policy, home / "model")

    def train(self, meddle=lambda name, message, reply: reply):
        def relay(name, node):
            def reply_to(sent):
                self.seen.append((name, ServerMessage.decode(sent), node.reply_to(sent)))
                return meddle(*self.seen[-1])

            return reply_to

        each = zip(self.keys, homes(3), self.epsilons, strict=True)
        link = DirectLink({terms[0]: relay(terms[0], self.node(*terms)) for terms in each})
        run = ServerRun(DATA, RunOptions(MODEL, "none"), self.group, self.folder / "model")
        return run.train(link, deadline=1)

    def of(self, step, name="node-1"):
        return [(m, reply) for node, m, reply in self.seen if node == name and isinstance(m, step)]


def test_the_nodes_together_add_the_noise_of_fit(monkeypatch):
    variances, draw = [], noise.discrete_gaussian

    def recorded(deviation, count):
        variances.append(deviation**2)
        return draw(deviation, count)

    monkeypatch.setattr(noise, "discrete_gaussian", recorded)
    # The size of a sum may depend on the count of users.
    monkeypatch.setattr(noise, "uniform", lambda count: np.full(count, 0.5))
    recording = run_in_process(MODEL, DATA, homes(6), 8)
    together, variances[:] = np.reshape(variances, (-1, 6)).sum(axis=1), []
    MODEL.fit(DATA)
    assert together == pytest.approx(list(dict.fromkeys(variances)), rel=0.002)
    assert recording.recommender.model.epsilon == 8
    assert [each.task for each in recording.requests] == [task for task, _ in recording.sums]
    assert len([*recording.uploads]) == 6 * len(recording.sums) == 6 * len(together)


def test_without_noise_the_nodes_reach_the_model_of_fit():
    plain = MODEL.model_copy(update={"epsilon": None})
    real = run_in_process(plain, DATA, homes(3), None).recommender
    asked = DATA.profiles, np.arange(40)
    assert real.model.epsilon is None
    np.testing.assert_allclose(real.scorer.score(*asked), plain.fit(DATA).score(*asked), atol=2e-3)


@pytest.mark.parametrize("step", [Advertise, Deal, Contribute, Confirm, Unmask])
def test_a_power_cut_at_any_step_loses_no_round_and_spends_no_budget_twice(tmp_path, step):
    machines = Machines(tmp_path)

    def cut(name, message, reply):
        if name == "node-2" and len(machines.of(step, name)) == 2:
            raise KeyboardInterrupt
        return reply

    with pytest.raises(KeyboardInterrupt):
        machines.train(cut)
    model = machines.train()
    assert len({message.attempt for message, _ in machines.of(Unmask)}) == 6
    uploads = [Upload.decode(reply)[1][MASKED].tobytes() for _, reply in machines.of(Contribute)]
    assert len(set(uploads)) == len(uploads) == 6 + (step is Contribute)

    needs = {m.task: Advert.decode(reply)[0].needs for m, reply in machines.of(Advertise)}
    event = dp.ComposedDpEvent([dp.GaussianDpEvent(each) for each in needs.values()])
    assert (
        7.8
        < dp.pld.PLDAccountant(value_discretization_interval=2e-3).compose(event).get_epsilon(1e-6)
        <= 7.841
    )
    ledger = NodeState.load(tmp_path / "node-1").ledger
    assert (ledger.used, ledger.spent()) == pytest.approx((1, 8), rel=1e-3)
    assert model.model.epsilon == 8


def test_the_strictest_budget_sets_the_noise_and_one_node_without_voids_the_claim(tmp_path):
    machines = Machines(tmp_path, (8, 2, None))
    assert machines.train().model.epsilon is None
    adverts = machines.of(Deal)[0][0].adverts
    assert (
        adverts["node-2"]["needs"]
        > 3 * adverts["node-1"]["needs"]
        > adverts["node-3"]["needs"]
        == 0
    )


def spoiling(rounds):
    def meddle(name, message, reply):
        if name == "node-1" and isinstance(message, Contribute) and message.work.round in rounds:
            upload, arrays = Upload.decode(reply)
            return upload.encode({MASKED: ~arrays[MASKED]})
        return reply

    return meddle


def test_a_spoilt_sum_is_told_of_and_the_run_goes_on(tmp_path):
    with pytest.warns(NewcomerWarning, match=r"Round 3 \(.*\) is lost: .* wrong numbers"):
        model = Machines(tmp_path).train(spoiling([2]))
    assert np.isfinite(model.scorer.score(DATA.profiles, np.arange(40))).all()


@pytest.mark.filterwarnings("ignore:Round . .* is lost")
def test_a_run_stops_when_one_sum_after_another_is_spoilt(tmp_path):
    with pytest.raises(InputError, match="3 rounds in a row"):
        Machines(tmp_path).train(spoiling([1, 2, 3]))
    assert not (tmp_path / "model").exists()


def test_a_ledger_pays_for_no_more_sums_than_its_budget_and_then_for_no_round():
    ledger = PrivacyLedger().registered(8, "run", 10)
    once, first = ledger.charged_for_sum(0.64)
    assert once.charged_for_sum(0.64) is None
    assert once.charged(1.0, 5) is None
    assert ledger.charged(1.0, 5).charged_for_sum(0.1) is None
    assert once.charged_for_sum(0.16)[1] == pytest.approx(2 * first)
    assert once.spent() < 8


def test_another_group_pays_again_for_the_same_round(tmp_path):
    """It could unmask that round once more, with other noise on the same users."""
    group, keys = keys_for(4)
    policy = PrivacyPolicy(tmp_path, Protection(8))
    node, used = FederatedNode(DATA, "node", keys["node-1"], policy, tmp_path / "model"), []
    first = Machines(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        first.train(interrupt_at_an_upload)
    work = first.of(Contribute)[0][0].work
    for quorum in (3, 3, 4):
        config = replace(config_for(DATA, "private"), group=replace(group, quorum=quorum))
        node.reply_to(config.encode())
        node._work(node._joined[0], work)
        used.append(policy.state.ledger.used)
    assert used == [used[0], used[0], 2 * used[0]]


def interrupt_at_an_upload(name, message, reply):
    if isinstance(message, Contribute):
        raise KeyboardInterrupt
    return reply
