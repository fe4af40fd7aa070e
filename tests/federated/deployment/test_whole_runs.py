"""Whole runs of the model `private` in one process, with real budgets and checkpoints."""

import shutil
from dataclasses import replace

import dp_accounting as dp
import numpy as np
import pytest

from federated.deployment.loopback import config_for, keys_for
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.federated.audit.transcript import Transcript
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
from newcomer.federated.models.private.training import Training
from newcomer.federated.privacy import noise
from newcomer.federated.privacy.accountant import PrivacyLedger
from newcomer.models.spec import build_model
from planted import planted

pytestmark = pytest.mark.filterwarnings("ignore:About .* users are too few")

DATA, MODEL = planted(60, 40), build_model("private")


def homes(count):
    return np.array_split(np.arange(len(DATA.users)), count)


class Machines:
    """Each `train` starts a server and its nodes from what is on their disks."""

    def __init__(self, folder, epsilons=(8, 8, 8), model=MODEL):
        self.folder, self.epsilons, self.model, self.seen = folder, epsilons, model, []
        self.group, self.keys = keys_for(len(epsilons))
        self.users = [DATA.take_users(users) for users in homes(len(epsilons))]
        self.away, self.sums = set(), {}

    def node(self, name, users, epsilon):
        (home := self.folder / name).mkdir(exist_ok=True)
        policy = PrivacyPolicy(home, Protection(epsilon))
        return FederatedNode(users, name, self.keys[name], policy, home / "model")

    def train(self, meddle=lambda name, message, reply: reply):
        def relay(name, node):
            def reply_to(sent):
                self.seen.append((name, ServerMessage.decode(sent), node.reply_to(sent)))
                return meddle(*self.seen[-1])

            return reply_to

        each = zip(self.keys, self.users, self.epsilons, strict=True)
        self.link = DirectLink({terms[0]: relay(terms[0], self.node(*terms)) for terms in each})
        for name in self.away:
            self.link.mailboxes[name].connection = ""
        run = ServerRun(DATA, RunOptions(self.model, "none"), self.group, self.folder / "model")
        return run.train(self.link, deadline=1, observer=self.sums.__setitem__)

    def of(self, step, name="node-1"):
        return [(m, reply) for node, m, reply in self.seen if node == name and isinstance(m, step)]


def test_the_nodes_together_add_the_noise_of_fit(monkeypatch):
    variances = []

    def recorded(deviation, count):
        variances.append(deviation**2)
        return np.zeros(count, np.int64)

    # The size of a sum depends on the count of users and on earlier sums, so none gets noise.
    monkeypatch.setattr(noise, "discrete_gaussian", recorded)
    monkeypatch.setattr(noise, "uniform", lambda count: np.full(count, 0.5))
    recording = run_in_process(MODEL, DATA, homes(6), 8)
    together, variances[:] = np.reshape(variances, (-1, 6)).sum(axis=1), []
    MODEL.fit(DATA)
    assert together == pytest.approx(list(dict.fromkeys(variances)), rel=0.002)
    assert recording.recommender.model.epsilon == 8
    rounds = [*Transcript(recording).rounds()]
    assert [each.request.task for each in rounds] == [task for task, _ in recording.sums]
    assert [len(each.replies) for each in rounds] == [6] * len(together)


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


@pytest.fixture
def unknown(monkeypatch):
    """The sums that the training takes to say nothing."""
    names, ask = [], Training._sum

    def recorded(self, name, **given):
        total, error = ask(self, name, **given)
        if error > 1e3:
            names.append(name)
        return total, error

    monkeypatch.setattr(Training, "_sum", recorded)
    return names


@pytest.mark.parametrize(("round", "epsilon"), [(1, 8), (2, None), (3, 8), (4, None), (5, 8)])
def test_a_spoilt_sum_is_told_of_and_counts_as_unknown(tmp_path, unknown, round, epsilon):
    task = ["counts", "gram", "factors", "segments", "pairs", "mix"][round]
    with pytest.warns(NewcomerWarning, match=rf"Round {round + 1} \({task}\) is lost: .* wrong"):
        model = Machines(tmp_path, [epsilon] * 3).train(spoiling([round]))
    assert unknown == [task]
    assert np.isfinite(model.scorer.score(DATA.profiles, np.arange(40))).all()


def test_a_lost_sum_is_still_unknown_after_a_restart(tmp_path, unknown):
    machines = Machines(tmp_path)

    def cut(name, message, reply):
        if isinstance(message, Advertise) and message.round == 2:
            raise KeyboardInterrupt
        return spoiling([1])(name, message, reply)

    with pytest.warns(NewcomerWarning, match="is lost"), pytest.raises(KeyboardInterrupt):
        machines.train(cut)
    machines.train()
    assert unknown == ["gram", "gram"]


def test_a_sum_that_all_nodes_decline_is_told_of_and_counts_as_unknown(tmp_path, unknown):
    """With another quorum, the nodes pay twice for round 2, and have too little for one sum."""
    machines = Machines(tmp_path, [8] * 4)

    def cut(name, message, reply):
        if name == "node-4" and isinstance(message, Contribute) and message.work.round == 1:
            raise KeyboardInterrupt
        return reply

    with pytest.raises(KeyboardInterrupt):
        machines.train(cut)
    machines.group = replace(machines.group, quorum=4)
    with pytest.warns(NewcomerWarning) as said:
        machines.train()
    assert unknown == ["pairs"]
    assert "Round 5 (pairs) is lost: no node has budget for it." in [str(w.message) for w in said]


def test_a_run_stops_without_the_counts_that_all_else_rests_on(tmp_path):
    machines = Machines(tmp_path)
    with pytest.raises(InputError, match=r"first sum \(counts\) is lost.*model\.checkpoint"):
        machines.train(spoiling([0]))
    assert len(machines.of(Contribute)) == 1
    assert not (tmp_path / "model").exists()

    # A new run has the rest of the same budget.
    shutil.rmtree(tmp_path / "model.checkpoint")
    assert machines.train().model.epsilon == 8
    assert NodeState.load(tmp_path / "node-1").ledger.spent() == pytest.approx(8, rel=1e-3)


@pytest.mark.filterwarnings("ignore:node-. is left out", "ignore:The server says")
def test_a_first_sum_that_too_few_unmask_is_finished_later(tmp_path):
    """Nearly all its users are on a node that does not come back."""
    machines = Machines(tmp_path, [None] * 4, build_model("private:rounds=1"))
    machines.users[3] = planted(3000, 40)

    def garble(name, message, reply):
        return b"" if isinstance(message, Unmask) and name != "node-1" else reply

    with pytest.raises(InputError, match=r"first sum.* helped to unmask"):
        machines.train(garble)
    machines.away = {"node-4"}
    machines.train()
    assert [message.work.task for message, _ in machines.of(Contribute)].count("counts") == 1
    assert machines.sums["counts"]["items"].sum() > 3000


@pytest.mark.parametrize("epsilon", [1000, None])
def test_a_large_node_that_joins_as_a_sum_begins_is_counted_in_its_bounds(tmp_path, epsilon):
    machines = Machines(tmp_path, [epsilon] * 4, build_model("private:rounds=1"))
    machines.users[3], machines.away = planted(20_000, 40), {"node-4"}

    def join(name, message, reply):
        if isinstance(message, Advertise):
            machines.link.mailboxes["node-4"].connection = "direct"
        return reply

    machines.train(join)
    assert machines.sums["counts"]["items"].sum() > 20_000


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
