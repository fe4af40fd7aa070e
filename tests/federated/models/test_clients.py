"""What every federated model's warm client promises."""

from functools import cache

import numpy as np
import pytest
import torch

from newcomer.federated.engine.client import Clients, Mechanism, run_clients
from newcomer.federated.engine.messages import TRAIN
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.inputs import ClickFeedback
from newcomer.federated.privacy.mechanisms import LocalGaussian
from newcomer.models import registry
from newcomer.models.spec import build_model
from plain_loop import last_request, summed_gradients
from planted import planted

DATA = planted(users=24, likes=12, rated=True)
# `private` takes no gradient steps.
FEDERATED = [n for n in registry.BUILT_IN if registry.find(n).federated and n != "private"]
TASKS = pytest.mark.parametrize("task", ["ranking", "rating"])
EVERY = pytest.mark.parametrize("spec", [*FEDERATED, "fr-csu:recipe=paper"])


@cache
def midway(spec, task):
    model = build_model(spec, task=task, settings={"rounds": 4, "share": 1})
    return model.local_tasks(model.public(DATA))[TRAIN], last_request(model, DATA)


def clients_of(local):
    """Histories of every length from none, and some people without attributes."""
    events = local.public.feedback.events(DATA.profiles)
    events = events.where(events.places < events.people % 12)
    rows = np.arange(len(events))
    attributes = events.attributes.take(np.where(rows % 5 == 1, -1, rows))
    events = type(events)(**vars(events) | {"attributes": attributes})
    return Clients(events, ClientRng.by_position(0, len(events))).prepared_for(local)


def assert_same(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, total in theirs.items():
        assert total.any(), name
        assert (ours[name] - total).norm() <= tolerance * total.norm(), name


@EVERY
@TASKS
@pytest.mark.parametrize("privacy", [Mechanism(), LocalGaussian(clip=0.05, deviation=0)])
def test_a_batch_gives_the_update_of_its_clients_one_at_a_time(spec, task, privacy):
    local, request = midway(spec, task)
    together, apart, everyone = clients_of(local), clients_of(local), np.arange(len(DATA.users))
    batch = run_clients(local, request, together, everyone, privacy)
    each = [run_clients(local, request, apart, one, privacy) for one in everyone[:, np.newaxis]]
    assert_same(batch.sums, {n: sum(one.sums[n] for one in each) for n in batch.sums}, 1e-3)
    assert_same(together.private, apart.private, 1e-3)
    assert (batch.weight, batch.bytes) == (sum(r.weight for r in each), sum(r.bytes for r in each))
    if isinstance(privacy, LocalGaussian):
        lengths = [torch.cat([total.ravel() for total in r.sums.values()]).norm() for r in each]
        assert max(lengths) == pytest.approx(0.05, rel=1e-3)


@EVERY
@TASKS
def test_a_round_that_nobody_joins_still_has_every_sum(spec, task):
    local, request = midway(spec, task)
    nobody, one = (
        run_clients(local, request, clients_of(local), np.arange(n), Mechanism()) for n in (0, 1)
    )
    assert nobody.sums.keys() == one.sums.keys()
    assert not any(total.any() for total in nobody.sums.values())


@TASKS
def test_the_default_recipe_s_gradient_is_that_of_a_plain_loop(task):
    local, request = midway("fr-csu", task)
    clients = clients_of(local)
    clients = clients.take(np.flatnonzero(clients.profiles.lengths))
    ours = run_clients(local, request, clients, np.arange(len(clients)), Mechanism()).sums
    assert_same(ours, summed_gradients(local, request, clients), 2e-3)


@pytest.mark.parametrize("spec", ["fr-csu", "fr-csu:recipe=paper"])
@TASKS
def test_an_update_without_noise_shows_the_client_s_attributes(spec, task):
    local, request = midway(spec, task)
    clients, shown = clients_of(local), 0
    for client in np.arange(2, 6)[:, np.newaxis]:
        sent = (
            run_clients(local, request, clients, client, Mechanism()).sums["prototype.0"].any(dim=1)
        )
        hashed = local.public.hashing.dense(clients.profiles.take(client).attributes).ravel()
        shown += hashed.any() and np.array_equal(sent, hashed > 0)
    # A client sometimes trains as if it had no attributes.
    assert shown >= 2


def test_negatives_come_from_all_that_a_client_has_not_liked():
    likes = DATA.profiles.likes.take(np.zeros(300, np.int64))
    items, targets, weights = ClickFeedback(60).examples(likes, ClientRng.by_position(0, 300))
    liked = set(likes.items.tolist())
    assert all(set(row[is_like > 0]) == liked for row, is_like in zip(items, targets, strict=True))
    assert set(items[(weights > 0) & (targets == 0)]) == set(range(60)) - liked
