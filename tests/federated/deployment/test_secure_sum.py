"""The protocol between real nodes and the real server, in one process, with planted numbers."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from scipy import stats

from federated.deployment.loopback import config_for, keys_for
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.federated.deployment.aggregator import Aggregator, Job
from newcomer.federated.deployment.in_process import DirectLink
from newcomer.federated.deployment.keys import (
    NodeKey,
    certified,
    new_authority,
    new_key,
    new_server,
)
from newcomer.federated.deployment.messages import (
    Contribution,
    Hello,
    NodeFaultError,
    Registration,
    Reply,
    ServerMessage,
    TaskMessage,
)
from newcomer.federated.deployment.node import FederatedNode
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.pool import NodePool
from newcomer.federated.deployment.protocol import (
    MASKED,
    Advert,
    Advertise,
    Confirm,
    Confirmation,
    Contribute,
    Deal,
    Dealing,
    Disclosure,
    Unmask,
    Upload,
)
from newcomer.federated.deployment.status import RunStatus
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.privacy import masks, shamir
from newcomer.federated.privacy.group import Group
from newcomer.federated.privacy.ring import WrongSumError
from planted import planted

DATA, NUMBERS, UNLUCKY = planted(4, 40), 5000, 1e-9
STEPS = [Advertise, Deal, Contribute, Confirm, Unmask]


def planted_numbers(name):
    return np.random.default_rng([*name.encode()]).integers(-80, 80, NUMBERS) / 8


class PlantedPolicy(PrivacyPolicy):
    needs = 0.0

    def quote(self, clients, asked):
        return self.needs, 0.0

    def contribution(self, clients, message):
        return Contribution({"x": planted_numbers(self.folder.name)}, (1, 2, 3, 4), self.needs)


class Nodes:
    """`meddle(name, message, reply)` gives the reply that the server gets."""

    def __init__(self, folder, count, noise=0.0, meddle=lambda name, message, reply: reply):
        self.folder, self.noise, self.meddle, self.nodes = folder, noise, meddle, {}
        self.group, self.keys = keys_for(count)
        self.config = replace(config_for(DATA, "fedmf"), group=self.group)
        for name in self.keys:
            self.start(name)
        self.link = DirectLink(
            {name: lambda sent, n=name: self.relay(n, sent) for name in self.keys}
        )
        self.restart_server()

    def start(self, name):
        (home := self.folder / name).mkdir(exist_ok=True)
        policy = PlantedPolicy(home, Protection(None))
        policy.needs = self.noise
        self.nodes[name] = FederatedNode(DATA, name, self.keys[name], policy, home / "model")
        self.nodes[name].reply_to(self.config.encode())

    def restart_server(self, deadline=0.5):
        pool = NodePool(self.link, RunStatus(), self.group.quorum, deadline)
        self.server = Aggregator(pool, self.config, self.folder / "sum")

    def relay(self, name, sent):
        return self.meddle(name, ServerMessage.decode(sent), self.nodes[name].reply_to(sent))

    def kill(self, name):
        self.link.mailboxes[name].connection = ""

    def masked(self, round=0):
        work = TaskMessage("train", {}, 1.0, round, 0.0, 0, np.arange(0), "")
        job = Job(Advertise("train", round, 1.0), lambda _: work, NUMBERS, UpdateBounds(10, 1), len)
        return self.server.masked(job)

    def error(self, round=0):
        """Who is in the round's sum, and how far that is from the sum of their numbers."""
        masked = self.masked(round)
        tallies, numbers = self.server.unmasked(masked)
        assert tallies == [n * len(masked.uploads) for n in (1, 2, 3, 4)]
        return set(masked.uploads), numbers - sum(map(planted_numbers, masked.uploads))

    def sent(self, step, name):
        """Each message of this step, with the node's reply."""
        pairs = ((ServerMessage.decode(m), r) for node, m, r in self.link.messages if node == name)
        return [(message, reply) for message, reply in pairs if isinstance(message, step)]

    def ask(self, name, message, kind=Reply):
        return kind.decode(self.nodes[name].reply_to(message.encode()))[0]

    def refuses(self, name, message, why):
        with pytest.raises(NodeFaultError, match=why):
            self.ask(name, message)


def test_the_sum_is_exact_and_each_upload_is_uniform_and_new(tmp_path):
    nodes = Nodes(tmp_path, 3)
    for round in (0, 1):
        included, error = nodes.error(round)
        assert (len(included), error.any()) == (3, False)
    first, second = (Upload.decode(r)[1][MASKED] for _, r in nodes.sent(Contribute, "node-1"))
    for octets in (first, second - first):
        assert stats.chisquare(np.bincount(octets, minlength=256)).pvalue > UNLUCKY


def test_all_that_is_disclosed_does_not_unmask_one_upload(tmp_path):
    nodes = Nodes(tmp_path, 3)
    nodes.server.unmasked(masked := nodes.masked())
    replies = [Disclosure.decode(nodes.sent(Unmask, name)[0][1])[0] for name in sorted(nodes.keys)]
    seed = shamir.combine({n: bytes.fromhex(r.shares["node-1"]) for n, r in enumerate(replies)})
    assert masks.digest(seed.hex()) == masked.proofs["node-1"]
    ring, packed = masked.ring, Upload.decode(nodes.sent(Contribute, "node-1")[0][1])[1][MASKED]
    rest = ring.counts(ring.unpacked(packed) - masks.mask(seed, ring.words)) / 2 ** (8 * ring.width)
    assert stats.kstest(rest + 0.5, "uniform").pvalue > UNLUCKY


@pytest.mark.parametrize("step", STEPS)
def test_nodes_that_die_at_any_step_cost_nothing_but_their_own_part(tmp_path, step):
    dead = {"node-2", "node-5"}

    def die(name, message, reply):
        return nodes.kill(name) if name in dead and isinstance(message, step) else reply

    nodes = Nodes(tmp_path, 5, meddle=die)
    included, error = nodes.error()
    assert not error.any()
    assert included == nodes.keys.keys() - (dead if step in STEPS[:3] else set())
    assert len(nodes.sent(Advertise, "node-1")) == 1


@pytest.mark.parametrize(("dead", "variance", "attempts"), [(0, 1.2, 1), (1, 1.1, 1), (2, 1.2, 2)])
def test_twelve_nodes_share_the_noise_and_start_again_past_their_allowance(
    tmp_path, dead, variance, attempts
):
    def die(name, message, reply):
        is_dying = isinstance(message, Contribute) and int(name[5:]) <= dead
        return nodes.kill(name) if is_dying else reply

    nodes = Nodes(tmp_path, 12, noise=3.0, meddle=die)
    _, numbers = nodes.server.unmasked(masked := nodes.masked())
    error = numbers - sum(map(planted_numbers, masked.uploads))
    assert 1 <= masked.deviation / (3 * variance**0.5) < 1.01
    assert stats.kstest(error / masked.deviation, "norm").pvalue > UNLUCKY
    assert np.std(error) == pytest.approx(masked.deviation, rel=0.06)
    assert [len(nodes.sent(step, "node-12")) for step in STEPS] == [attempts] * 3 + [1, 1]


@pytest.mark.filterwarnings("ignore:node-1 is left out", "ignore:The server says")
@pytest.mark.parametrize("step", STEPS)
def test_a_node_that_restarts_after_any_step_loses_no_round_and_masks_anew(tmp_path, step):
    def restart(name, message, reply):
        if name == "node-1" and isinstance(message, step) and not nodes.sent(step, name):
            nodes.start(name)
        return reply

    nodes = Nodes(tmp_path, 3, meddle=restart)
    included, error = nodes.error()
    assert (len(included), error.any()) == (3, False)
    adverts = [reply for _, reply in nodes.sent(Advertise, "node-2")]
    assert len(set(adverts)) == len(adverts) == 1 + (step in STEPS[:2])


def test_the_nodes_that_a_quorum_needs_are_waited_for_past_the_deadline(tmp_path):
    nodes = Nodes(tmp_path, 3)
    nodes.restart_server(deadline=0)
    slow, turns = nodes.link.mailboxes["node-1"], cycle([False] * 5 + [True])
    slow.collect = lambda collect=slow.collect: collect() if next(turns) else None
    assert not nodes.error()[1].any()
    assert len(nodes.sent(Advertise, "node-2")) == 1


def test_everyone_may_restart_while_a_sum_is_unmasked(tmp_path):
    nodes = Nodes(tmp_path, 3, noise=1.0)
    _, first = nodes.error()
    for name in nodes.keys:
        nodes.start(name)
    nodes.restart_server()
    assert np.array_equal(nodes.error()[1], first)
    assert len(nodes.sent(Contribute, "node-1")) == 1


def spoiling(step, kind, spoil):
    """The first such reply of node-1."""
    times = iter([True])

    def meddle(name, message, reply):
        if not (name == "node-1" and isinstance(message, step) and next(times, False)):
            return reply
        parsed, arrays = kind.decode(reply)
        return parsed.model_copy(update=spoil(parsed, arrays) or {}).encode(arrays)

    return meddle


def flipped(texts):
    return {name: f"{text[:-1]}{int(text[-1] == '0')}" for name, text in texts.items()}


@pytest.mark.filterwarnings("ignore:The server says")
@pytest.mark.parametrize(
    ("step", "kind", "spoil", "fault"),
    [
        (Unmask, Disclosure, lambda r, _: {"shares": flipped(r.shares)}, "sent a wrong share"),
        (Deal, Dealing, lambda r, _: {"sealed": flipped(r.sealed)}, "cannot read the shares"),
        (Deal, Dealing, lambda r, _: {"sealed": {}}, "for other nodes"),
        (Contribute, Upload, lambda _, a: a.update(masked=a[MASKED][1:]), "wrong shape"),
        (Confirm, Confirmation, lambda *_: {"signature": "00"}, "signature"),
    ],
)
def test_a_node_that_sends_a_wrong_share_is_named_and_costs_no_round(
    tmp_path, step, kind, spoil, fault
):
    nodes = Nodes(tmp_path, 4, meddle=spoiling(step, kind, spoil))
    with pytest.warns(NewcomerWarning, match=f"node-1 is left out.*{fault}"):
        assert not nodes.error()[1].any()


@pytest.mark.filterwarnings("ignore:node-1 is left out", "ignore:The server says")
@pytest.mark.parametrize(
    ("step", "kind", "spoil", "fault"),
    [
        (Deal, Dealing, lambda *_: {"seed_digest": "00"}, "that node-1 dealt give no secret"),
        (Contribute, Upload, lambda _, a: a.update(masked=np.roll(a[MASKED], 1)), "wrong numbers"),
        (
            Contribute,
            Upload,
            lambda _, a: a.update(masked=a[MASKED] ^ (np.arange(len(a[MASKED])) == 99)),
            "wrong numbers",
        ),
    ],
)
def test_what_cannot_be_mended_costs_one_round_and_gives_no_sum(tmp_path, step, kind, spoil, fault):
    nodes = Nodes(tmp_path, 4, meddle=spoiling(step, kind, spoil))
    with pytest.raises(WrongSumError, match=fault):
        nodes.error()
    assert not nodes.error(round=1)[1].any()


def test_a_node_helps_to_unmask_a_round_once_and_for_enough_peers(tmp_path):
    nodes = Nodes(tmp_path, 5)
    masked = nodes.masked()

    def confirm(*numbers):
        return Confirm(masked.attempt, {f"node-{n}": masked.uploads[f"node-{n}"] for n in numbers})

    def signed(message, *numbers):
        replies = {f"node-{n}": nodes.ask(f"node-{n}", message, Confirmation) for n in numbers}
        return {name: reply.signature for name, reply in replies.items()}

    nodes.refuses("node-1", confirm(1, 2), "no sum over 2 nodes")
    nodes.refuses("node-1", Unmask(masked.attempt, {}), "has not agreed")
    unsigned = confirm(1, 2).uploads | {"node-3": masked.uploads["node-2"]}
    nodes.refuses("node-1", Confirm(masked.attempt, unsigned), "signature")

    ours = nodes.group.certificates
    swapped = Group(ours | {"node-2": ours["node-3"], "node-3": ours["node-2"]}, 3)
    nodes.ask("node-1", replace(nodes.config, group=swapped), Registration)
    renamed = confirm(1).uploads | {
        "node-2": masked.uploads["node-3"],
        "node-4": masked.uploads["node-4"],
    }
    nodes.refuses("node-1", Confirm(masked.attempt, renamed), "signature")
    nodes.start("node-1")

    # Some are told that node-5 is in the sum, and the others that it has dropped out.
    with_it, without = signed(confirm(1, 2, 3, 4, 5), 1, 2, 5), signed(confirm(1, 2, 3, 4), 3, 4)
    nodes.start("node-1")
    nodes.refuses("node-1", confirm(1, 2, 3, 4), "unmask this round before")
    nodes.refuses("node-1", Advertise("train", 0, 1.0), "unmask this round before")
    nodes.refuses("node-3", Unmask(masked.attempt, without), "no sum over 2 nodes")
    nodes.refuses("node-3", Unmask(masked.attempt, with_it | without), "signature")
    assert len(nodes.ask("node-1", Unmask(masked.attempt, with_it), Disclosure).shares) == 5


def test_a_node_with_noise_helps_with_no_sum_that_has_too_little(tmp_path):
    nodes = Nodes(tmp_path, 6, noise=1.0)
    masked = nodes.masked()
    five = dict(list(masked.uploads.items())[:5])
    assert nodes.group.quorum < 5
    nodes.refuses("node-1", Confirm(masked.attempt, five), "over 5 nodes, where 6")


def test_keys_mask_one_upload_and_come_only_from_peers(tmp_path):
    nodes = Nodes(tmp_path, 3)
    nodes.masked()
    for step in (Deal, Contribute):
        nodes.refuses("node-1", nodes.sent(step, "node-1")[0][0], "out of turn")

    old = nodes.sent(Deal, "node-1")[0][0].adverts
    new = {name: nodes.ask(name, Advertise("train", 1, 1.0), Advert).model_dump() for name in old}
    for change in ({"mask_key": old["node-2"]["mask_key"]}, {"needs": 1.0}, old["node-2"]):
        nodes.refuses("node-1", Deal(new | {"node-2": new["node-2"] | change}), "signature")
    nodes.refuses("node-1", Deal({n: new[n] for n in ("node-1", "node-2")}), "over 2 nodes")
    assert nodes.ask("node-1", Deal(new), Dealing)


def node_of(tmp_path, key, **protection):
    policy = PrivacyPolicy(tmp_path, Protection(**{"epsilon": None} | protection))
    return FederatedNode(DATA, "node", key, policy, tmp_path / "model")


def test_the_server_cannot_stand_in_for_a_peer(tmp_path):
    (group, keys), (others, _) = keys_for(3), keys_for(1)
    node, ours = node_of(tmp_path, keys["node-1"]), group.certificates
    for certificate, cause in [
        (others.certificates["node-1"], "has not signed"),
        ("not a certificate", "has not signed"),
        (ours["node-2"], "not sound"),
    ]:
        listed = Group(ours | {"node-3": certificate}, 3)
        for message in (Hello(listed), replace(config_for(DATA), group=listed)):
            with pytest.raises(InputError, match=cause):
                node.reply_to(message.encode())


def test_a_node_does_not_hide_among_a_few_of_many_keys(tmp_path):
    """The other two could be the colluders that 24 keys allow for."""
    group, keys = keys_for(24)
    few = Group({name: group.certificates[name] for name in ("node-1", "node-2", "node-3")}, 3)
    with pytest.raises(InputError, match="quorum is 3 of 3 nodes, and secure aggregation needs 5"):
        node_of(tmp_path, keys["node-1"]).reply_to(replace(config_for(DATA), group=few).encode())
    assert not Protection(8).relies_on(few)


def test_nodes_that_were_shown_different_allowances_take_no_sum_together(tmp_path):
    """Each would count on more noise from the others than they add."""
    authority, private = new_authority(), {f"node-{n}": new_key() for n in range(1, 6)}
    trusted, nodes, adverts = authority.certificate.public_bytes(Encoding.PEM), {}, {}
    for name, key in private.items():
        issued = 24 if name == "node-1" else 5
        signed = {n: certified(authority, each.public_key(), issued) for n, each in private.items()}
        group = Group(
            {n: each.public_bytes(Encoding.PEM).decode() for n, each in signed.items()}, 5
        )
        (home := tmp_path / name).mkdir()
        nodes[name] = node_of(home, NodeKey(key, trusted))
        nodes[name].reply_to(replace(config_for(DATA, "fedmf"), group=group).encode())
        reply = nodes[name].reply_to(Advertise("train", 0, 1.0).encode())
        adverts[name] = Advert.decode(reply)[0].model_dump()
    with pytest.raises(NodeFaultError, match="signature"):
        Dealing.decode(nodes["node-1"].reply_to(Deal(adverts).encode()))


def test_the_server_s_own_certificate_is_no_node_s():
    server = new_server(authority := new_authority(), ["localhost"])
    ours, trusted = (
        each.text().partition(b"END PRIVATE KEY-----\n")[2] for each in (server, authority)
    )
    with pytest.raises(InputError, match="has not signed"):
        Group({"node-1": ours.decode()}).name_of(server.key, trusted)


@pytest.mark.parametrize(("count", "quorum", "fewest"), [(2, 2, 3), (6, 3, 3), (5, 4, 5)])
def test_with_too_few_nodes_one_sends_nothing_unless_it_adds_all_its_noise_or_trusts(
    tmp_path, count, quorum, fewest
):
    group, keys = keys_for(count, quorum)
    config = replace(config_for(DATA, "fedmf"), group=group)
    for message in (Hello(group), config):
        with pytest.raises(InputError, match=r"could read this node's updates.*--trust-server"):
            node_of(tmp_path, keys["node-1"], fewest=fewest).reply_to(message.encode())
    for protection in ({"trusts_server": True}, {"epsilon": 8}):
        assert node_of(tmp_path, keys["node-1"], fewest=fewest, **protection).reply_to(
            Hello(group).encode()
        )
    assert not Protection(8, fewest=fewest).relies_on(group)
