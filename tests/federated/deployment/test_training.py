"""Whole runs over real connections."""

import re
import threading
from itertools import cycle, product

import pytest

import newcomer
from command import rows_in, run
from federated.deployment.loopback import PATIENCE, assert_same_parameters
from newcomer.core.errors import InputError
from newcomer.data.reading import read
from newcomer.federated.deployment.clients import NodeState
from newcomer.federated.deployment.protocol import Advert, Advertise, Contribute
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.models.fr_csu import clicks, recipe
from newcomer.models import registry
from shop import INTERACTIONS, ITEMS, SOUP, write_folder, write_shop

FEDERATED = [name for name in registry.BUILT_IN if registry.find(name).federated]
TASKS = ("rating", "ranking")
QUICK = [("fr-csu:", "rating")]
# The baselines share their code for the two tasks, and so take them in turn.
ALL = [
    *product(["fr-csu:", "fr-csu:recipe=paper,"], TASKS),
    *zip((f"{name}:" for name in FEDERATED if name not in ("fr-csu", "private")), cycle(TASKS)),
]


@pytest.mark.parametrize(
    ("spec", "task"),
    [case if case in QUICK else pytest.param(*case, marks=pytest.mark.slow) for case in ALL],
)
def test_the_parameters_equal_the_simulator_s(loopback, monkeypatch, spec, task):
    # Tables that are rounded for their journey would magnify the least difference.
    monkeypatch.setattr(recipe, "compressed", dict)
    monkeypatch.setattr(clicks, "compressed", dict)
    monkeypatch.setattr(recipe, "GRADIENT_BOUNDS", UpdateBounds(1e4, 1))
    # With this many users, fr-csu also validates its mix.
    federation = loopback(3, users=210 if spec == "fr-csu:" else 48)
    spec += "rounds=5,share=0.5,seed=3"
    federation.finish(federation.server(spec, task), *map(federation.node, (1, 2, 3)))
    assert_same_parameters(federation.out, federation.simulated(spec, task))
    for n in (1, 2, 3):
        assert (federation.folder / f"model-{n}").read_bytes() == federation.out.read_bytes()
    assert not list(federation.folder.glob("*.checkpoint"))


def test_an_owner_and_an_outsider_each_make_a_private_copy(loopback, tmp_path, capsys):
    federation = loopback(dataset=read([write_shop(tmp_path / "shop")]))
    federation.finish(federation.server("fr-csu:rounds=20"), federation.node(1), federation.node(2))
    line = r"Round 20 of 20: 2 of 2 nodes answered, [\d.]+ MB sent, [\d.]+ MB received, validation"
    assert len(re.findall(line + r" NDCG@20 0.\d+ on training", capsys.readouterr().err)) == 3
    assert not any(trace in federation.out.read_bytes() for trace in (b'"a1"', b'"b1"'))

    outsider = write_folder(tmp_path / "me", interactions=[("user", "item"), ("me", "c1")])
    mine, listed = tmp_path / "mine", tmp_path / "list.csv"
    for model, data, user, wanted in [
        (tmp_path / "model-1", tmp_path / "data-1", "a2", ["s2"]),
        (federation.out, outsider, "me", SOUP[1:]),
    ]:
        assert "Keep it private" in run("add", model, data, "--out", mine).err
        run("recommend", mine, "--user", user, "-k", len(wanted), "--out", listed)
        assert sorted(row[1] for row in rows_in(listed)[1:]) == wanted


@pytest.mark.slow
def test_each_side_reads_its_files_as_its_flags_say(loopback, tmp_path):
    federation, spec = loopback(1, dataset=read([write_shop(tmp_path / "shop")])), "fedmf:rounds=3"
    write_folder(
        tmp_path / "catalogue", items=[("ref", *ITEMS[0][1:]), *ITEMS[1:], ("post", "", "")]
    )
    log = [("reader", "item"), ("crawler", "s1"), *INTERACTIONS[1:]]
    write_folder(tmp_path / "data-1", interactions=log, users=None)
    server = federation.server_command(spec, "--column", "item=ref", "--drop-item", "post")
    flags = "--no-noise", "--column", "user=reader", "--drop-user", "crawler"
    federation.node_command(1, *flags).ends()
    server.ends()
    assert_same_parameters(federation.out, federation.simulated(spec))


@pytest.mark.slow
def test_one_of_two_nodes_without_noise_stops_unless_it_trusts_the_server(loopback):
    federation = loopback()
    federation.server_command("fedmf").says("Secure aggregation needs a quorum of 3")
    places = "--key", federation.keys / "node-1.key", "--out", federation.folder / "model-1"
    server = "--server", f"https://localhost:{federation.port}", "--no-noise"
    node = federation.command("node", federation.folder / "data-1", *places, *server)
    node.ends(2)
    assert "the server could read this node's updates" in node.said


@pytest.mark.slow
def test_noisy_nodes_spend_their_budget_once(loopback):
    federation, replies = loopback(), []

    def note(message, reply):
        replies.append((message, reply))
        return reply

    running = federation.server("fr-csu:rounds=3"), federation.node(1, 8, note)
    model, *spent = federation.finish(*running, federation.node(2, 4))
    assert spent == pytest.approx([8, 4], rel=0.002)
    assert model.model.epsilon == newcomer.load(federation.folder / "model-2").model.epsilon == 8
    adverts = [
        Advert.decode(reply)[0] for message, reply in replies if isinstance(message, Advertise)
    ]
    # Two nodes are too few to share their noise.
    assert [(each.needs, each.adds > 0) for each in adverts] == [(0, True)] * 3

    # A new run, of a new server, does not refill the budget.
    server = federation.server("fr-csu:rounds=1", deadline=0.1)
    with pytest.raises(InputError, match=r"used up: epsilon 8\.00"):
        federation.node(1, 8).result(PATIENCE)
    assert federation.finish(server, federation.node(1, 12))[1] == pytest.approx(12, rel=0.002)


@pytest.mark.slow
def test_a_model_claims_no_budget_if_one_node_added_no_noise(loopback):
    federation = loopback()
    running = federation.server("fr-csu:rounds=3"), federation.node(1, 8), federation.node(2)
    assert federation.finish(*running)[0].model.epsilon is None
    assert NodeState.load(federation.folder / "state-2").ledger.has_leaked


@pytest.mark.slow
def test_held_out_users_validate_and_do_not_train(loopback, capsys):
    federation = loopback(nodes=1, users=100)
    server = federation.server("fr-csu:rounds=2", "rating", hold_out=0.3)
    answers = federation.finish(server, federation.node(1))[0].scorer.traffic.answers
    # The item counts and two rounds each asked everyone who trains.
    assert 55 < answers / 3 < 85
    assert re.search(r"validation RMSE \d\.\d+ on held-out users", capsys.readouterr().err)


@pytest.mark.slow
def test_a_node_of_one_user_may_join_a_run_that_is_under_way(loopback):
    federation, has_begun, has_joined = loopback(users=2), threading.Event(), threading.Event()

    def dawdle(message, reply):
        if isinstance(message, Contribute) and message.work.round == 1:
            has_begun.set()
            has_joined.wait(PATIENCE)
        return reply

    server = federation.server("fedmf:rounds=30", deadline=3)
    early = federation.node(1, meddle=dawdle)
    assert has_begun.wait(PATIENCE)
    late = federation.node(2, meddle=lambda _, reply: has_joined.set() or reply)
    model, *_ = federation.finish(server, early, late)
    assert 30 < model.scorer.traffic.answers < 60
    assert NodeState.load(federation.folder / "state-2").private["user"].any()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:node-1 is left out", "ignore:The server says")
@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("fedmf:learning_rate=1e9", "diverged"),
        ("fr-csu:recipe=paper,learning_rate=1e30,share=1", "no node gives a sound reply"),
    ],
)
def test_a_run_that_diverges_stops_on_both_sides(loopback, spec, cause):
    federation = loopback(nodes=1)
    for side in (federation.server(spec), federation.node(1)):
        with pytest.raises(InputError, match=cause):
            side.result(PATIENCE)
    assert not federation.out.exists()
