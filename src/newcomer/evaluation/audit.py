"""Auditing a federated model on some data: train it halfway, and attack single updates."""

from collections.abc import Sequence
from itertools import islice
from typing import cast

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.progress import progress
from newcomer.federated.audit import CuriousServer, Exposure
from newcomer.federated.server import Server
from newcomer.models.federated.model import FederatedModel
from newcomer.models.spec import choose

_CLIENTS, _EPSILON = 100, 8.0
# The paper's kinds of noise, which cannot be joined to a budget.
_WITHOUT_LAPLACE = {"laplace": None, "sends": "prototype"}


def variants(model: Model, epsilons: Sequence[float]) -> list[FederatedModel]:
    """The model as it is, and then within each budget, with either kind of trust."""
    if not isinstance(model, FederatedModel):
        cure = "Name a federated model, such as fr-csu."
        raise InputError(f"{model.name} is trained on a central copy of the data", cure)
    reset = {key: value for key, value in _WITHOUT_LAPLACE.items() if hasattr(model, key)}
    noisy = (
        choose(model, settings=reset | {"epsilon": epsilon, "trust": trust})
        for epsilon in epsilons or [model.epsilon or _EPSILON]
        for trust in ("server", "nobody")
    )
    return list(dict.fromkeys([model, *(cast(FederatedModel, each) for each in noisy)]))


def audit(model: FederatedModel, dataset: Dataset) -> tuple[Exposure, Exposure]:
    """What one update gives away, and what the items' popularity would without any update."""
    public = model.public(dataset)
    curious, halfway = CuriousServer(model.simulator(public, dataset)), model.rounds // 2
    with progress(f"Training {model.name}", halfway + 1, "round") as bar:
        for _ in islice(model.train(public, Server(curious)), halfway + 1):
            bar.update()
    touched = public.feedback.events(dataset.profiles).items
    popularity = np.bincount(touched, minlength=len(dataset.catalog)).astype(np.float32)
    return curious.attack(popularity, _CLIENTS, model.seed)
