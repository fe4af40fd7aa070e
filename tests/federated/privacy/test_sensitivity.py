"""How far one user moves all that is released under a budget, from the files on.

The accountant allows each round one clip for a user who is added or removed, and two for one who
is replaced. The count of clients may move by 1, and nothing else may move at all.
"""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import newcomer
from federated.deployment.loopback import ALONE, LoneNode, config_for
from newcomer.core.errors import NewcomerWarning
from newcomer.federated.deployment.messages import (
    Hello,
    Registration,
    TaskMessage,
    ValidateMessage,
)
from newcomer.federated.engine.messages import as_arrays
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.privacy import noise
from newcomer.federated.privacy.datasets import read_catalogue, read_declared
from newcomer.models import registry
from newcomer.models.spec import build_model
from plain_loop import last_request
from shop import write_folder

FEDERATED = [f"{name}:" for name in registry.BUILT_IN if registry.find(name).federated]
IN_ROUNDS = [spec for spec in FEDERATED if spec != "private:"]
QUICK = [("fr-csu:", "ranking"), ("fr-csu:", "rating"), ("fedmf:", "ranking")]
EVERY = pytest.mark.parametrize(
    ("spec", "task"),
    [
        case if case in QUICK else pytest.param(*case, marks=pytest.mark.slow)
        for case in product([*IN_ROUNDS, "fr-csu:recipe=paper,"], ["ranking", "rating"])
    ],
)
ROUNDS, ROUNDING = 2, 1 / 128


def simulated_user(n):
    """An id, an age, and events of an item, a rating and a time."""
    rng = np.random.default_rng(n)
    items = rng.choice(30, 8 + n % 5, replace=False)
    times = [100 * n + m if m != 2 else "" for m in range(len(items))]
    events = [(f"i{i}", (5, 4, 5, 1)[m % 4], times[m]) for m, i in enumerate(items)]
    return f"u{n}", 20 + n, events


def odd_user(name, age):
    """Would change the columns, the catalogue, the graph, and the order of untimed events."""
    events = [(item, 5, 10**9) for item in ("unlisted", "maker0", *map("i{}".format, range(20)))]
    return name, age, events


USERS = [simulated_user(n) for n in range(20)]
# With the clips that each change is allowed.
NEIGHBOURS = {
    "removed": (USERS[1:], 1),
    "added": ([odd_user("new", "new@example.org"), *USERS], 1),
    "replaced": ([odd_user("u0", "007"), *USERS[1:]], 2),
    "emptied": ([(*USERS[0][:2], []), *USERS[1:]], 2),
    "moved": ([*USERS[1:], USERS[0]], 0),
}


def written(folder, users):
    events = [(name, *event) for name, _, events in users for event in events]
    return write_folder(
        folder,
        interactions=[("user", "item", "rating", "timestamp"), *events],
        users=[("user", "age"), *(user[:2] for user in users)],
        items=[("item", "genre"), *((f"i{n}", f"g{n % 3}") for n in range(30))],
        graph=[("head", "relation", "tail"), *((f"i{n}", "by", f"maker{n % 2}") for n in range(9))],
    )


@pytest.fixture(autouse=True)
def without_chance(monkeypatch):
    """Every secret draw is the median: there is no noise, and a coin picks everyone."""
    monkeypatch.setattr(noise, "uniform", lambda count: np.full(count, 0.5))
    monkeypatch.setattr(noise, "discrete_gaussian", lambda _, count: np.zeros(count, int))
    warnings.simplefilter("ignore", NewcomerWarning)


def distance(sums, others):
    assert {name: s.shape for name, s in sums.items()} == {n: s.shape for n, s in others.items()}
    return np.sqrt(sum(np.square(sums[name] - others[name], dtype="f8").sum() for name in sums))


def assert_within_the_clips(moved):
    """The lower bound shows that there is something to measure."""
    excess = {name: most for name, most in moved.items() if most > NEIGHBOURS[name][1] + ROUNDING}
    assert not excess
    assert moved["replaced"] > 0.1


def fitted(folder, users, model, monkeypatch, earlier=None):
    """The count, the rounds and the file. The server gets the `earlier` count and rounds."""
    counts, rounds, start, ask = [], [], Simulator.__init__, Simulator.ask

    def started(self, *arguments):
        start(self, *arguments)
        counts.append(self.population)
        self.population = earlier[0] if earlier else self.population

    def asked(self, request):
        rounds.append(ask(self, request))
        return (earlier[1] if earlier else rounds)[len(rounds) - 1]

    with monkeypatch.context() as patch:
        patch.setattr(Simulator, "__init__", started)
        patch.setattr(Simulator, "ask", asked)
        newcomer.fit(written(folder, users), model=model, text_model=None).save(folder / "model")
    return counts[0], rounds, (folder / "model").read_bytes()


def check_the_simulator(tmp_path, monkeypatch, model):
    count, rounds, file = first = fitted(tmp_path / "first", USERS, model, monkeypatch)
    assert len(rounds) == ROUNDS
    moved, is_the_same_file = {}, {}
    for name, (users, _) in NEIGHBOURS.items():
        other = fitted(tmp_path / name, users, model, monkeypatch, first)
        assert abs(other[0] - count) <= 1
        assert not any(result.loss for result in other[1])
        pairs = zip(rounds, other[1], strict=True)
        moved[name] = max(distance(as_arrays(a.sums), as_arrays(b.sums)) for a, b in pairs)
        is_the_same_file[name] = other[2] == file
        if model.trust == "nobody" and name not in ("added", "removed"):
            assert [each.clients for each in other[1]] == [each.clients for each in rounds]
    assert_within_the_clips(moved)
    # So the file holds nothing but what follows from the noisy count and the noisy sums.
    assert all(is_the_same_file.values()), is_the_same_file


@EVERY
def test_in_the_simulator(tmp_path, monkeypatch, spec, task):
    model = build_model(f"{spec}rounds={ROUNDS},share=1,epsilon=8", task=task)
    check_the_simulator(tmp_path, monkeypatch, model)


@pytest.mark.parametrize("spec", ["fr-csu:", "fedmf:"])
def test_in_the_simulator_with_nobody_trusted(tmp_path, monkeypatch, spec):
    model = build_model(f"{spec}rounds={ROUNDS},share=0.5,epsilon=8,trust=nobody")
    check_the_simulator(tmp_path, monkeypatch, model)


def messages_of(tmp_path, spec, task, hold_out):
    """What a server sends: a configuration, a round, and a model to validate."""
    model = build_model(f"{spec}rounds={ROUNDS},share=1,epsilon=8", task=task)
    folder = written(tmp_path / "server", USERS)
    data = read_declared([folder])
    assert data.catalog.items.names[:30] == tuple(map("i{}".format, range(30)))
    data = replace(data, catalog=read_catalogue(folder).catalog)
    config = config_for(data, f"{spec}rounds={ROUNDS}", task, epsilon=8)
    shared = as_arrays(last_request(model, data).shared)
    training = TaskMessage("train", shared, 1.0, 0, 0.0, 0, np.arange(0), "")
    return replace(config, hold_out=hold_out), training, ValidateMessage(1, model.fit(data))


def replies(folder, users, config, training, evaluation, name="node"):
    """The count, the sums of each round, and all the rest."""
    local = read_declared([written(folder, users)])
    node = LoneNode(local, folder, 8, name)
    info = node.reply_to(Hello(ALONE).encode())
    count = Registration.decode(node.reply_to(config.encode()))[0].clients
    made = [node.contribution(replace(training, round=n)) for n in range(ROUNDS)]
    sums = [each.sums for each in made]
    per_client = [([tally / count for tally in each.tallies], each.adds) for each in made]
    return count, sums, (info, per_client, node.reply_to(evaluation.encode()))


@EVERY
def test_on_a_node(tmp_path, spec, task):
    messages = messages_of(tmp_path, spec, task, hold_out=0.15)
    count, sums, rest = replies(tmp_path / "first", USERS, *messages)
    moved, is_the_same = {}, {}
    for name, (users, _) in NEIGHBOURS.items():
        other = replies(tmp_path / name, users, *messages)
        assert abs(other[0] - count) <= 1
        moved[name], is_the_same[name] = max(map(distance, sums, other[1])), other[2] == rest
    assert_within_the_clips(moved)
    assert all(is_the_same.values()), is_the_same


@pytest.mark.parametrize("task", ["ranking", "rating"])
def test_each_sum_of_private_on_a_node(tmp_path, monkeypatch, task):
    folder, asked, add_up = written(tmp_path / "server", USERS), [], Simulator.add_up
    data = replace(read_declared([folder]), catalog=read_catalogue(folder).catalog)
    monkeypatch.setattr(Simulator, "add_up", lambda self, r: asked.append(r) or add_up(self, r))
    build_model("private", task=task).fit(data)

    def sums(name, users):
        node = LoneNode(read_declared([written(tmp_path / name, users)]), tmp_path / name, 8)
        node.reply_to(config_for(data, "private", task).encode())
        messages = (
            TaskMessage(r.task, r.given, 1.0, r.round, 0.0, 0, np.arange(0), "") for r in asked
        )
        return [node.contribution(message).sums for message in messages]

    first = sums("first", USERS)
    assert len(first) == 6
    assert all(first)
    assert_within_the_clips(
        {
            name: max(map(distance, first, sums(name, users)))
            for name, (users, _) in NEIGHBOURS.items()
        }
    )


@EVERY
def test_a_user_who_moves_to_another_node_takes_their_own_update_along(tmp_path, spec, task):
    config, training, evaluation = messages_of(tmp_path, spec, task, hold_out=0)

    def both(name, ours, theirs):
        return [
            replies(tmp_path / name / node, users, config, message, evaluation, node)[1][-1]
            for node, users, message in [
                ("a", ours, training),
                ("b", theirs, replace(training, first=len(ours))),
            ]
        ]

    before = both("before", USERS[:6], USERS[6:12])
    after = both("after", USERS[1:6], [*USERS[6:12], USERS[0]])
    assert all(0 < moved <= 1 + ROUNDING for moved in map(distance, before, after))
    totals = ({name: a[name] + b[name] for name in a} for a, b in (before, after))
    assert distance(*totals) <= ROUNDING


@pytest.mark.parametrize("poison", [np.nan, 1e30])
def test_a_poisoned_row_does_not_let_one_long_history_silence_the_others(tmp_path, poison):
    """In a batch, shorter histories would be padded with the first row."""
    config, training, evaluation = messages_of(tmp_path, "fedmf:", "rating", hold_out=0)
    training.shared["item"][0] = poison
    alike = [(f"u{n}", 30, [("i1", 5, 1), ("i2", 5, 2)]) for n in range(20)]
    longer = ("new", 30, [(f"i{n}", 5, n) for n in (1, 2, 3)])
    sums = [
        replies(tmp_path / str(len(users)), users, config, training, evaluation)[1][0]
        for users in (alike, [*alike, longer])
    ]
    assert 0 < distance(*sums) <= 1 + ROUNDING
