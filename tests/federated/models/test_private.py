"""The model `private`: its sums against their definitions, and what it makes of them."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from newcomer.core.catalog import Table
from newcomer.core.errors import InputError, collected_warnings
from newcomer.federated.engine.messages import NoisySum
from newcomer.federated.engine.server import Server
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.models.private import sums
from newcomer.federated.models.private.model import Private
from newcomer.federated.models.private.training import Estimate
from newcomer.federated.privacy import noise
from newcomer.models.spec import build_model
from newcomer.numeric.topk import rank
from planted import cluster_of, planted
from shop import write_shop

pytestmark = pytest.mark.filterwarnings("ignore:About .* users are too few")
ITEMS = np.arange(60)
DATA = planted(users=80, rated=True)
# Histories of every length from none.
DATA = replace(DATA, profiles=DATA.profiles.where(DATA.profiles.places < DATA.profiles.people % 17))
TASKS = pytest.mark.parametrize("task", ["ranking", "rating"])


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(noise, "secure_words", lambda n: rng.integers(2**64, size=n, dtype="u8"))


@cache
def asked(task):
    """Each sum of a fit, with what it was given, and the events."""
    model, found = Private(task=task, epsilon=None), {}
    public = model.public(DATA)
    simulator, tasks = model.simulator(public, DATA), model.local_tasks(public)

    def add_up(request):
        found[request.task] = tasks[request.task], request.given
        return Simulator.add_up(simulator, request)

    simulator.add_up = add_up
    next(model.train(public, Server(simulator)))
    return found, public.feedback.events(DATA.profiles)


def flat(total):
    return np.concatenate([values.ravel() for values in total.values()])


def vectors(task, given, events):
    return np.array(
        [flat(task.total(given, events.take(np.array([n])))) for n in range(len(events))]
    )


@TASKS
def test_every_sum_is_of_one_vector_for_each_user_of_length_one_at_most(task):
    tasks, events = asked(task)
    events = events.take(np.arange(20))
    assert len(tasks) == 6
    assert sum(each.share for each, _ in tasks.values()) == pytest.approx(1)
    for name, (each, given) in tasks.items():
        own, total = vectors(each, given, events), each.total(given, events)
        # The lower bound shows that little of the budget is wasted.
        assert 0.7 < np.linalg.norm(own, axis=1).max() <= 1 + 1e-5, name
        np.testing.assert_allclose(flat(total), own.sum(axis=0), atol=1e-3, err_msg=name)
        assert each.shapes(given) == {part: values.shape for part, values in total.items()}


def spoiled(given, rng):
    """One array with wild numbers or another shape."""
    for name, values in given.items():
        wild = rng.choice([-1e9, -1, 0, 1e-30, 1e-7, 1, 1e9], values.shape)
        changes = [
            wild,
            0 * values,
            values * 1e-20,
            rng.permutation(values),
            values[1:],
            values[None],
        ]
        yield from (given | {name: change.astype(values.dtype)} for change in changes)
        yield {key: other for key, other in given.items() if key != name}


@TASKS
def test_whatever_a_server_gives_is_refused_or_keeps_the_bound(task):
    (tasks, events), rng, refused = asked(task), np.random.default_rng(0), []
    longest = events.take(np.array([events.lengths.argmax()]))
    for name, (each, sound) in tasks.items():
        for given in spoiled(sound, rng):
            try:
                shapes = each.shapes(given)
            except ValueError:
                refused.append(True)
                continue
            refused.append(False)
            total = each.total(given, longest)
            assert {part: values.shape for part, values in total.items()} == shapes
            assert np.linalg.norm(flat(total)) <= 1 + 1e-5, name
    assert 0.2 < np.mean(refused) < 0.8


def test_the_pairs_are_those_of_the_plain_product():
    tasks, events = asked("ranking")
    task, given = tasks["pairs"]
    likes = events.matrix(len(ITEMS)).toarray()
    both = likes[:, ITEMS.repeat(np.diff(given["starts"]))] * likes[:, given["partners"]]
    expected = (both / np.sqrt(both.sum(axis=1, keepdims=True).clip(1))).sum(axis=0)
    np.testing.assert_allclose(task.total(given, events)["pairs"], expected, rtol=1e-5)


@TASKS
def test_shards_add_up_to_the_whole(task, monkeypatch):
    tasks, events = asked(task)
    monkeypatch.setattr(sums.Workers, "threads", lambda _: sums.Workers(2, events=100))
    for each, given in tasks.values():
        whole = each.statistic(given, events)
        np.testing.assert_allclose(flat(each.total(given, events)), flat(whole), atol=1e-3)


def test_shrinking_comes_close_to_knowing_the_true_variance():
    rng = np.random.default_rng(0)
    truth, spread = rng.normal(size=(4000, 2)) * [0, 2], rng.uniform(0.5, 5, (4000, 1))
    seen = truth + spread * rng.normal(size=truth.shape)
    best = seen * [0, 4] / ([0, 4] + spread**2)
    assert np.abs(Estimate(seen, spread).shrunk() - best).mean() < 0.05


def share_in_own_cluster(scorer, people):
    lists, _ = rank(scorer, people, ITEMS, 5)
    return np.mean(cluster_of(lists) == cluster_of(range(len(people)))[:, np.newaxis])


@TASKS
def test_through_the_noise_it_finds_tastes_that_the_catalogue_does_not_show(task):
    data, visitors = (
        planted(users=1500, rated=True),
        planted(40, likes=3, rated=True, seed=1).profiles,
    )
    bare = replace(data.catalog, attributes=Table(60), triples=data.catalog.triples[:0])
    scorer = Private(task=task).fit(replace(data, catalog=bare))
    nameless = replace(visitors, attributes=Table(40))
    assert share_in_own_cluster(scorer, nameless) > 0.9
    assert share_in_own_cluster(scorer, visitors.where(visitors.items < 0)) > 0.9


@TASKS
@pytest.mark.parametrize("rounds", [1, 3, 10])
def test_fewer_rounds_share_the_whole_budget(task, rounds):
    model = Private(task=task, rounds=rounds)
    shares = [each.share for each in model.local_tasks(model.public(DATA)).values()]
    assert (len(shares), sum(shares)) == (min(rounds, 6), pytest.approx(1))
    assert np.isfinite(model.fit(DATA).score(DATA.profiles, ITEMS)).all()


@TASKS
def test_sums_that_came_back_empty_leave_the_content(task, monkeypatch):
    def empty(self, request, add_up=Simulator.add_up):
        noisy = add_up(self, request)
        return NoisySum(
            {name: 0 * values for name, values in noisy.values.items()}, noisy.deviation
        )

    monkeypatch.setattr(Simulator, "add_up", empty)
    visitors = planted(40, likes=3, rated=True, seed=1).profiles
    assert share_in_own_cluster(Private(task=task).fit(DATA), visitors) > 0.9


@TASKS
@pytest.mark.parametrize("lost", range(1, 6))
def test_whichever_later_sum_is_lost_the_others_still_give_good_lists(task, lost, monkeypatch):
    def losing(self, request, add_up=Simulator.add_up):
        noisy = add_up(self, request)
        zeros = {name: 0 * values for name, values in noisy.values.items()}
        return NoisySum(zeros, np.inf) if request.round == lost else noisy

    monkeypatch.setattr(Simulator, "add_up", losing)
    scorer = Private(task=task).fit(planted(users=300, rated=True))
    visitors = planted(40, likes=3, rated=True, seed=1).profiles
    assert np.isfinite(scorer.score(visitors, ITEMS)).all()
    assert share_in_own_cluster(scorer, visitors) > 0.9


def test_it_says_before_the_first_sum_that_users_are_too_few(monkeypatch):
    monkeypatch.setattr(Simulator, "add_up", lambda *_: 1 / 0)
    with collected_warnings() as said, pytest.raises(ZeroDivisionError):
        Private().fit(DATA)
    assert "users are too few for epsilon 8" in said[0]
    assert Private().too_few_users(5000) is None
    assert Private(epsilon=1).too_few_users(5000)
    assert Private(trust="nobody").too_few_users(5000)
    assert Private(epsilon=None).too_few_users(5) is None


def test_settings_that_would_do_nothing_are_refused():
    with pytest.raises(InputError, match="every user adds"):
        build_model(Private(), settings={"share": 0.5})


FIT = """
import sys, newcomer
shop = newcomer.fit("shop", model="private", text_model=None)
print(*sorted(each.item for each in shop.recommend(liked=["s1", "s2"], k=4)))
assert "torch" not in sys.modules
"""


def test_a_shop_too_small_for_the_sums_gets_lists_by_content_without_pytorch(tmp_path):
    write_shop(tmp_path / "shop")
    ran = subprocess.run([sys.executable, "-c", FIT], cwd=tmp_path, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (0, "s3 s4 s5 s6\n"), ran.stderr
    assert "too few" in ran.stderr
