"""A run survives its nodes, and its server."""

import re
import shutil
import signal
import threading

import numpy as np
import pytest

from federated.deployment.loopback import PATIENCE, assert_same_parameters
from newcomer.core.errors import NewcomerWarning
from newcomer.federated.deployment.messages import TaskMessage
from newcomer.federated.deployment.protocol import MASKED, Contribute, Upload

pytestmark = pytest.mark.slow

# Its clients keep private parameters, so a node that forgot or repeated a step would show.
STATEFUL = "fedmf:rounds=60,share=0.5"

SPOILT = {
    "wrong shape": lambda masked: masked[1:],
    "too large": lambda masked: np.ones(2_000_000, "f4"),
}


def is_training(message):
    return isinstance(message, Contribute) and isinstance(message.work, TaskMessage)


def spoiling(spoil, when=lambda: True):
    def meddle(message, reply):
        if not (is_training(message) and when()):
            return reply
        upload, arrays = Upload.decode(reply)
        return upload.encode({MASKED: spoil(arrays[MASKED])})

    return meddle


@pytest.mark.parametrize("fault", SPOILT)
def test_a_bad_update_is_left_out_and_both_sides_are_told_why(loopback, fault):
    federation, spec, times = loopback(), "fedmf:rounds=4", iter([True])
    meddle = spoiling(SPOILT[fault], lambda: next(times, False))
    with pytest.warns(NewcomerWarning) as warned:
        federation.finish(
            federation.server(spec, quorum=2), federation.node(1), federation.node(2, meddle=meddle)
        )
    for side in ("node-2 is left out", "This node was left out"):
        assert any(re.search(f"{side}.*{fault}", str(each.message)) for each in warned)
    # It was asked again, and its sound reply took the bad one's place.
    assert_same_parameters(federation.out, federation.simulated(spec))


def test_a_node_whose_updates_are_all_bad_changes_nothing(loopback):
    federation, spec = loopback(), "fedmf:rounds=8,penalty=0"
    meddle = spoiling(SPOILT["wrong shape"])
    with pytest.warns(NewcomerWarning, match="wrong shape"):
        federation.finish(
            federation.server(spec), federation.node(1), federation.node(2, meddle=meddle)
        )
    # Adam does not mind that the server scales each gradient up to all the clients.
    alone = federation.simulated(spec, sources=[federation.folder / "data-1"])
    assert_same_parameters(federation.out, alone)


def test_rounds_go_on_without_a_slow_node(loopback):
    federation, is_last_round, rounds = loopback(), threading.Event(), []

    def watch(message, reply):
        if is_training(message) and message.work.round == 9:
            is_last_round.set()
        return reply

    def dawdle(message, reply):
        if is_training(message):
            rounds.append(message.work.round)
            is_last_round.wait(PATIENCE)
        return reply

    with pytest.warns(NewcomerWarning, match="node-2 is left out.*missed the deadline"):  # noqa: PT031
        server = federation.server("fedmf:rounds=10", deadline=15)
        federation.finish(
            server, federation.node(1, meddle=watch), federation.node(2, meddle=dawdle)
        )
    assert rounds in ([0], [0, 9])
    assert (federation.folder / "model-2").read_bytes() == federation.out.read_bytes()


def test_a_killed_server_and_a_killed_node_resume_as_if_nothing_had_happened(loopback):
    federation = loopback(3)
    server = federation.server_command(STATEFUL)
    nodes = [federation.node_command(n, "--no-noise") for n in (1, 2, 3)]
    server.says("Round 6 of")
    nodes[1].kill()
    nodes[1] = federation.node_command(2, "--no-noise")
    server.says("Round 12 of")
    nodes[0].signal(signal.SIGINT)
    nodes[0].ends(130)
    assert "The same command rejoins" in nodes[0].said
    nodes[0] = federation.node_command(1, "--no-noise")
    server.says("Round 24 of")
    server.kill()
    nodes[0].says("Lost the server")

    other = federation.server_command("fedmf:rounds=60,share=0.4")
    other.ends(2)
    assert "an unfinished run with another share" in other.said
    server = federation.server_command(STATEFUL)
    for process in (server, *nodes):
        process.ends()
    assert int(re.search(r"Resuming after round (\d+)", server.said)[1]) >= 24
    assert_same_parameters(federation.out, federation.simulated(STATEFUL))


def test_a_run_ends_without_a_killed_node_which_can_fetch_the_model_later(loopback):
    federation = loopback()
    # Once they have joined, the two may be waited for less patiently.
    server = federation.server_command(STATEFUL, "--quorum", 2)
    nodes = [federation.node_command(1, "--no-noise"), federation.node_command(2, "--epsilon", 8)]
    server.says("Round 6 of")
    server.signal(signal.SIGINT)
    server.ends(130)
    server = federation.server_command(STATEFUL, "--quorum", 1, "--deadline", 5)
    server.says("node-2 has joined")
    nodes[1].kill()
    server.ends()
    nodes[0].ends()
    assert "1 of 2 nodes answered" in server.said
    assert "These nodes did not get the model: 'node-2'" in server.said

    shutil.move(federation.out, first := federation.folder / "first")
    server = federation.server_command(STATEFUL)
    again = [federation.node_command(1, "--no-noise"), federation.node_command(2, "--epsilon", 8)]
    for process in (server, *again):
        process.ends()
    assert (federation.folder / "model-2").read_bytes() == first.read_bytes()
    assert 0 < float(re.search(r"Epsilon spent so far: (\d+\.\d+)", again[1].said)[1]) <= 8
