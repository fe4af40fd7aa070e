"""The server's checks and choices. No network is needed."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from federated.deployment.loopback import config_for
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.scale import Scale
from newcomer.federated.deployment.federation import ClientSampler, check_sum
from newcomer.federated.deployment.messages import NodeFaultError, NodeInfo
from newcomer.federated.deployment.protocol import MASKED, Upload
from newcomer.federated.deployment.server import RunOptions, ServerCheckpoint
from newcomer.federated.engine.client import UpdateBounds
from newcomer.federated.privacy.datasets import read_catalogue
from newcomer.federated.privacy.ring import Ring, WrongSumError
from newcomer.models.spec import build_model
from newcomer.storage import tensor_file
from planted import planted
from shop import SOUP, SPACE, write_shop

SOUND = np.full(16, 5.0)
OPTIONS = RunOptions(build_model("fr-csu"), "none")


def checked(numbers, weight=2, clients=2, deviation=0.0):
    masked = SimpleNamespace(
        deviation=deviation, uploads="abc", ring=Ring(16, 2**-23, 5), clients=3
    )
    check_sum([weight, 0, clients, 0], numbers, masked, UpdateBounds(10, 1))


@pytest.mark.parametrize(
    ("claims", "numbers", "fault"),
    [
        ({}, SOUND * 1.01, "longer"),
        ({"weight": 1}, SOUND, "longer"),
        ({"weight": 4}, SOUND, "weight"),
        ({"clients": 4}, SOUND, "weight"),
        ({"weight": -2}, SOUND, "weight"),
    ],
)
def test_a_sum_is_checked_before_it_counts(claims, numbers, fault):
    checked(SOUND)
    with pytest.raises(WrongSumError, match=fault):
        checked(numbers, **claims)


def test_noise_may_lengthen_a_sum_by_no_more_than_it_would():
    noise = np.random.default_rng(0).normal(0, 70, 16)
    checked(noise, deviation=70)
    with pytest.raises(WrongSumError, match="longer"):
        checked(10 * noise, deviation=70)


@given(st.data())
def test_a_damaged_reply_is_the_node_s_fault_and_no_crash(data):
    reply = bytearray(Upload(signature="00", lacks=()).encode({MASKED: SOUND}))
    reply[data.draw(st.integers(0, len(reply) - 1))] = data.draw(st.integers(0, 255))
    with pytest.raises(NodeFaultError):
        Upload.decode(bytes(reply[: data.draw(st.integers(0, len(reply) - 1))]))


def test_clients_take_turns_evenly_and_late_ones_do_not_jump_the_queue():
    sampler = ClientSampler.empty(0)
    sampler.register("a", 6, None)
    for _ in range(10):
        sampler.draw(["a"], 0.5)
    sampler.register("b", 4, None)
    for _ in range(2):
        samples = sampler.draw(["a", "b"], 0.5)
    assert [first for first, _ in samples.values()] == [0, 6]
    assert [turns.tolist() for turns in sampler.turns.values()] == [[6] * 6, [6] * 4]


def test_the_nodes_agree_on_columns_a_scale_and_a_recipe():
    nodes = [
        NodeInfo(users=1, columns={"age": "category"}, scale=(0, 1), epsilon=None),
        NodeInfo(users=9, columns={"age": "number"}, scale=(1, 5), epsilon=3),
        NodeInfo(users=2, columns={"job": "category"}, scale=(0.5, 5), epsilon=1),
    ]
    config = OPTIONS.configure(planted(), nodes)
    assert config.public.hashing.columns == {"age": "mixed", "job": "mixed"}
    bare = OPTIONS.configure(
        planted(), [node.model_copy(update={"epsilon": None}) for node in nodes]
    )
    assert bare.public.hashing.columns == {"age": "number", "job": "category"}
    assert (config.dataset.scale, config.model.epsilon) == (Scale(0.5, 5), 3)
    told = replace(OPTIONS, scale=(0, 10), liked_from=8)
    assert told.configure(planted(), nodes).dataset.scale == Scale(0, 10, 8)


def test_the_server_does_not_open_histories_that_lie_beside_the_catalogue(tmp_path):
    shop = write_shop(tmp_path)
    (shop / "interactions.csv").write_bytes(b"\0 not even a table")
    with pytest.warns(NewcomerWarning, match="and not .*'interactions.csv'"):
        dataset = read_catalogue(shop)
    assert (list(dataset.catalog.items), len(dataset.users)) == (SOUP + SPACE, 0)


def test_a_checkpoint_resumes_only_its_own_run(tmp_path, monkeypatch):
    out, data = tmp_path / "model", planted()
    ServerCheckpoint(out, OPTIONS, data).begin(config_for(data))
    assert ServerCheckpoint(out, OPTIONS, planted()).load()[0].run == "a run"
    with pytest.raises(InputError, match=r"another catalogue.*remove .*model\.checkpoint"):
        ServerCheckpoint(out, OPTIONS, planted(items=61)).load()
    with pytest.raises(InputError, match="another task"):
        ServerCheckpoint(out, RunOptions(build_model("fr-csu", task="rating"), "none"), data).load()
    monkeypatch.setattr(tensor_file, "FORMAT", 0)
    with pytest.raises(InputError, match="another release"):
        ServerCheckpoint(out, OPTIONS, data).load()
