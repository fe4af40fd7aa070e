"""A node before a server that asks for whatever it likes. No network is needed."""

import os
from collections import namedtuple
from dataclasses import replace

import dp_accounting as dp
import numpy as np
import pytest

import newcomer
from federated.deployment.loopback import ALONE, LoneNode, config_for
from newcomer.core.catalog import Ids, Table
from newcomer.core.errors import InputError, NewcomerWarning
from newcomer.core.scale import Scale
from newcomer.data.writing import write_folder
from newcomer.federated.deployment.clients import NodeState, locked
from newcomer.federated.deployment.messages import (
    RELEASE,
    Hello,
    NodeFaultError,
    NodeInfo,
    Registration,
    Reply,
    TaskMessage,
    ValidateMessage,
)
from newcomer.models.spec import build_model
from planted import planted

DATA = planted(30, 40, rated=True)
Claims = namedtuple("Claims", "weight loss clients bytes noise", defaults=[0] * 5)


def started(folder, epsilon=None, data=DATA):
    return LoneNode(data, folder, epsilon)


def joined(folder, config, epsilon=None, data=DATA):
    node = started(folder, epsilon, data)
    node.reply_to(config.encode())
    return node


def asked(node, config, round=0, task="train", share=1.0, fill=0.1, clients=30, **changes):
    shapes = config.shared_shapes
    shared = {name: np.full(shape, fill, "f4") for name, shape in shapes.items()} | changes
    message = TaskMessage(task, shared, share, round, 0.0, 0, np.arange(clients), "")
    made = node.contribution(message)
    return Claims(*made.tallies, made.adds), made.sums


def length(sums):
    return np.sqrt(sum(np.square(values, dtype="f8").sum() for values in sums.values()))


def test_the_budget_holds_over_restarts_more_rounds_and_new_runs(tmp_path):
    config, noises = config_for(DATA, "fedmf:rounds=3"), []
    for round in range(3):
        claims, sums = asked(joined(tmp_path, config, 2), config, round)
        assert np.std(sums["item"]) == pytest.approx(claims.noise, rel=0.15)
        noises.append(claims.noise)
    # A replaced user moves a sum by two clips, and the count of clients has cost 0.04.
    event = dp.ComposedDpEvent([dp.GaussianDpEvent(noise / 2) for noise in noises])
    assert 1.95 < dp.pld.PLDAccountant().compose(event).get_epsilon(1e-6) <= 1.96

    with pytest.warns(NewcomerWarning, match="round 4 gets no update"):
        assert asked(joined(tmp_path, config, 2), config, 3) == (Claims(), {})
    with pytest.raises(InputError, match=r"used up: epsilon 2\.00"):
        joined(tmp_path, replace(config, run="another"), 2)


def test_a_round_that_is_asked_again_gets_the_same_noise_and_costs_nothing(tmp_path):
    config = config_for(DATA, "fedmf:rounds=3")
    first, again = (asked(joined(tmp_path, config, 2), config)[1] for _ in range(2))
    assert np.array_equal(first["item"], again["item"])
    assert NodeState.load(tmp_path).ledger.left == 2


def test_without_noise_a_round_that_is_asked_again_of_others_is_done_again(tmp_path):
    config = config_for(DATA, "fedmf")
    node = joined(tmp_path, config)
    assert [asked(node, config, clients=count)[0].clients for count in (9, 4)] == [9, 4]


def test_the_server_cannot_raise_the_share_that_was_paid_for(tmp_path):
    config = config_for(DATA, "fedmf:rounds=3")
    node = joined(tmp_path, config, 1e4)
    claims = [asked(node, config, n, share=share)[0] for n, share in enumerate([0.2, 1.0])]
    assert [each.weight for each in claims] == [6, 6]


def counted(node, config):
    return Registration.decode(node.reply_to(config.encode()))[0].clients


def test_a_noisy_node_gives_no_item_counts_and_one_noisy_count_for_a_run(tmp_path):
    config, counts = config_for(DATA), set()
    for folder in map(tmp_path.joinpath, "abcdefghijklmnopqrst"):
        folder.mkdir()
        node = started(folder, 8)
        assert NodeInfo.decode(node.reply_to(Hello(ALONE).encode()))[0].users == 0
        counts.add(count := counted(node, config))
        assert counted(started(folder, 8), config) == count
    assert len(counts) > 1
    assert NodeState.load(folder).ledger.spent() == pytest.approx(0.16)
    assert asked(node, config, task="item counts") == (Claims(), {})


@pytest.mark.slow
def test_a_server_that_asks_for_counts_between_rounds_gets_no_more_than_the_budget(tmp_path):
    config = config_for(DATA, "fedmf:rounds=4")
    node = started(tmp_path, 2)
    for round in range(4):
        for run in ("another", config.run):
            counted(node, replace(config, run=run))
        asked(node, config, round)
    ledger = NodeState.load(tmp_path).ledger
    event = dp.ComposedDpEvent([dp.GaussianDpEvent(each.noise / 2) for each in ledger.releases])
    assert ledger.counting > 0.15
    assert 1.99 < ledger.counting + dp.pld.PLDAccountant().compose(event).get_epsilon(1e-6) <= 2


def test_a_noisy_node_does_not_stop_for_what_its_users_did(tmp_path):
    """Else a catalogue of one item, or a scorer that lacks one, would ask whether anyone saw it."""
    untitled = replace(DATA, catalog=replace(DATA.catalog, attributes=Table(40)))
    rare = replace(DATA, catalog=replace(DATA.catalog.take(np.arange(1)), items=Ids(("rare",))))
    with pytest.warns(NewcomerWarning, match="Skipped 480 of 480|Nobody here"):
        node = joined(tmp_path, config := config_for(rare, "fedmf", "rating"), 2, untitled)
    assert asked(node, config)[1]["item"].all()

    node = joined(tmp_path, config_for(DATA, "fedmf", "rating"), 2)
    short = build_model("fedmf:rounds=1", task="rating").fit(planted(4, 8, 1, rated=True))
    assert not any(node.contribution(ValidateMessage(1, short)).tallies)

    fives = replace(DATA, profiles=DATA.profiles.where(DATA.profiles.ratings == 5))
    for data in (DATA, fives):
        with pytest.raises(InputError, match="the rating 1 is outside the server's 2 to 5"):
            joined(tmp_path, config_for(replace(DATA, scale=Scale(2, 5))), 2, data)


def test_a_charge_would_outlast_a_power_cut_before_its_reply_leaves(tmp_path, monkeypatch):
    state, config, synced = tmp_path / "new" / "state", config_for(DATA, "fedmf"), []

    def fsync(descriptor):
        """Notes each folder, and the rounds that the budget's file has paid for by then."""
        for folder in (tmp_path, state.parent, state):
            if os.path.samestat(os.fstat(descriptor), folder.stat()):
                releases = NodeState.load(state).ledger.releases
                synced.append((folder, sum(each.count for each in releases)))

    monkeypatch.setattr(os, "fsync", fsync)
    with locked(state):
        assert {(tmp_path, 0), (state.parent, 0)} <= set(synced)
        node = joined(state, config, 2)
        assert synced[-1] == (state, 0)
        asked(node, config)
        assert synced[-1] == (state, 1)
        monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
        with pytest.raises(InputError, match="cannot be written"):
            asked(node, config, 1)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
def test_a_poisoned_row_does_not_show_through_the_noise_who_saw_it(tmp_path, poison):
    config = config_for(DATA, "fedmf:rounds=1", "rating")
    table = np.full((40, 16), 0.1, "f4")
    table[DATA.profiles.items[0]] = poison
    claims, sums = asked(joined(tmp_path, config, 1e4), config, item=table)
    assert length(sums) <= len(DATA.users) + 40 * claims.noise


def test_a_table_that_is_cut_short_is_refused_before_any_history_is_read(tmp_path):
    config = config_for(DATA, "fedmf")
    with pytest.raises(InputError, match="not this model's"):
        asked(joined(tmp_path, config, 2), config, item=np.zeros((39, 16), "f4"))


def test_without_noise_each_user_is_still_clipped(tmp_path):
    config = config_for(DATA, "fedmf:epochs=1", "rating")
    alone = joined(tmp_path, config, data=DATA.take_users(np.arange(1)))
    assert length(asked(alone, config, fill=1e5)[1]) == pytest.approx(1e4)


def test_private_parameters_follow_their_user_when_the_data_changes(tmp_path):
    config = config_for(DATA, "fedmf")
    _, sums = asked(joined(tmp_path, config), config)
    before = NodeState.load(tmp_path)
    assert before.private["user"].any()
    assert not sums.keys() & before.private.keys()
    node = joined(tmp_path, config, data=DATA.take_users(np.array([7, 2])))
    shared = {name: np.ones(shape, "f4") for name, shape in config.shared_shapes.items()}
    node.contribution(TaskMessage("train", shared, 1.0, 1, 0.0, 0, np.arange(0), ""))
    after = NodeState.load(tmp_path)
    assert np.array_equal(after.private["user"], before.private["user"][[7, 2]])


@pytest.mark.parametrize("spec", ["fr-csu:rounds=2", "fedmvmf:rounds=2"])
def test_a_model_gets_the_same_validation_without_what_places_new_items(tmp_path, spec):
    write_folder(DATA, tmp_path / "data")
    fitted = newcomer.fit(tmp_path / "data", model=spec, text_model=None)
    node = joined(tmp_path, config_for(fitted.dataset, spec))
    whole, light = (ValidateMessage(2, s) for s in (fitted.scorer, fitted.scorer.without_placing()))
    assert len(light.encode()) < len(whole.encode())
    assert node.contribution(light).tallies == node.contribution(whole).tallies
    assert node.contribution(light).tallies[1] > 0


def test_a_server_cannot_ask_for_user_vectors(tmp_path):
    with pytest.raises(InputError, match="only the simulator takes 'sends'"):
        joined(tmp_path, config_for(DATA, "fr-csu:recipe=paper,sends=user"))


def test_items_outside_the_catalogue_are_skipped_with_a_count(tmp_path):
    fewer = replace(DATA, catalog=DATA.catalog.take(np.arange(2, 40)))
    count = np.count_nonzero(DATA.profiles.items < 2)
    with pytest.warns(NewcomerWarning, match=f"Skipped {count} of 480 .* 2 items .*'i0', 'i1'"):
        joined(tmp_path, config_for(fewer))


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (map("x{}".format, range(40)), "none of the items"),
        (DATA.catalog.items.names[::-1], "titles"),
    ],
)
def test_another_catalogue_is_refused(tmp_path, names, cause):
    other = replace(DATA, catalog=replace(DATA.catalog, items=Ids(tuple(names))))
    with pytest.raises(InputError, match=f"another catalogue.*{cause}"):
        joined(tmp_path, config_for(other))


def test_ratings_are_read_on_the_server_s_scale(tmp_path):
    with pytest.warns(NewcomerWarning, match="Nobody here likes"):
        joined(tmp_path, config_for(replace(DATA, scale=Scale(1, 10))))
    with pytest.raises(InputError, match="the rating 5 is outside the server's 0 to 1"):
        joined(tmp_path, config_for(replace(DATA, scale=Scale(0, 1))))
    with pytest.raises(InputError, match="this data has none"):
        joined(tmp_path, config_for(DATA, task="rating"), data=planted(5, 40))


def test_both_sides_name_a_difference_of_releases(tmp_path):
    def older(message):
        return message.replace(RELEASE.encode(), b"newcomer 0.0.1\x1b", 1)

    node = started(tmp_path)
    reply = node.reply_to(older(Hello(ALONE).encode()))
    assert f"the server runs newcomer 0.0.1?, and this node {RELEASE}" in str(node.outcome)
    with pytest.raises(NodeFaultError, match=r"it runs newcomer 0\.0\.1\?, and the server"):
        Reply.decode(older(reply))


def test_a_message_that_names_an_unknown_class_is_refused(tmp_path):
    message = Hello(ALONE).encode().replace(b"message/hello", b"message/other")
    with pytest.raises(InputError, match="cannot be read"):
        started(tmp_path).reply_to(message)


def test_a_damaged_or_shared_ledger_is_never_taken_for_a_fresh_one(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="in use"), locked(tmp_path):
        pass
    NodeState().save(tmp_path)
    (tmp_path / "memory").write_bytes((tmp_path / "memory").read_bytes()[:-1])
    with pytest.raises(InputError, match="forgets the budget"):
        started(tmp_path, 2)
