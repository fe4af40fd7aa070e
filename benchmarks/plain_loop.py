"""A round of the default `fr-csu` as one would first write it: a PyTorch loop over the clients.

It is the simulator's rival in `federated_speed.py`, and its oracle in the tests.
"""

import numpy as np
import torch

from newcomer.federated.engine.server import Server
from newcomer.federated.models.fr_csu.clicks import BIAS, DROPOUT, ClientEpisodes
from newcomer.federated.models.fr_csu.cold import recency_weights
from newcomer.federated.models.fr_csu.compression import restored


def last_request(model, dataset):
    """What the server asks in the last round of training."""
    public = model.public(dataset)
    simulator = model.simulator(public, dataset)
    list(model.train(public, Server(simulator)))
    return simulator.latest_round


def summed_gradients(task, request, clients):
    download = restored(request.shared)
    shared = {name: values.clone().requires_grad_() for name, values in download.items()}
    is_ranking = "factors" in shared
    gram = (shared["factors"].T @ shared["factors"]).detach() if is_ranking else None
    for number in range(len(clients)):
        client = clients.take(np.array([number]))
        events, rng = client.profiles, client.rng.child(request.round)
        rows, inputs = task.public.hashing.inputs(events.attributes)
        described = float(rng.child("anonymous").uniform(1).item() >= task.anonymous)
        prototype = described * torch.from_numpy(inputs[0]) @ shared["prototype.0"][rows[0]]
        if is_ranking:
            loss = softmax_loss(task, shared, events, rng, prototype)
            loss = loss + squared_loss(shared, events, gram)
        else:
            loss = rating_loss(task, shared, events, prototype)
        loss.backward()
    return {name: values.grad for name, values in shared.items() if values.grad is not None}


def rating_loss(task, shared, events, prototype):
    scale = task.public.feedback.scale
    targets = 4 * (torch.from_numpy(events.ratings) - scale.low) / (scale.high - scale.low) - 2
    items = torch.cat([shared["items"][events.items], torch.ones(len(targets), 1)], dim=1)
    identity = torch.eye(task.width)
    prior = identity[0] + shared["usual"][0] + prototype
    with torch.no_grad():
        gram = items.T @ items + task.beta * identity
        user = torch.linalg.solve(gram, items.T @ targets + task.beta * prior)
    own, transferred = ((items @ vector - targets).square().sum() for vector in (user, prior))
    return (own + task.alpha * transferred + task.beta * (user - prior).square().sum()) / 2


def softmax_loss(task, shared, events, rng, prototype):
    shown, wanted = (part[0] for part in ClientEpisodes.of(events.lengths, rng))
    history = shared["history"][events.items].unflatten(1, (-1, task.width))
    offsets = torch.einsum("mkl,lmd->kd", torch.from_numpy(recency_weights(shown)), history)
    kept = torch.from_numpy(rng.child("dropout").uniform(len(shown), task.width)[0] >= DROPOUT)
    usual = BIAS * torch.eye(task.width)[0] + shared["usual"]
    logits = (usual + (prototype + offsets) * kept / (1 - DROPOUT)) @ shared["items"].T
    seen = torch.zeros(logits.shape, dtype=torch.bool)
    seen[:, events.items] = torch.from_numpy(shown > 0)
    chances = logits.masked_fill(seen, -1e4).log_softmax(1)[:, events.items]
    losses = -(torch.from_numpy(wanted) * chances).sum(1)
    return task.alpha * losses[0] + losses[1:].sum() + task.beta * offsets.square().sum() / 2


def squared_loss(shared, events, gram):
    factors, (confidence, penalty) = shared["factors"], shared["strengths"].tolist()
    with torch.no_grad():
        liked = factors[events.items]
        system = gram + confidence * liked.T @ liked + penalty * torch.eye(len(gram))
        user = torch.linalg.solve(system, (1 + confidence) * liked.sum(0))
    targets = torch.zeros(len(factors))
    targets[events.items] = 1
    return ((1 + confidence * targets) * (factors @ user - targets).square()).sum() / 2
