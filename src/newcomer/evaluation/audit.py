"""Auditing a federated model on some data: train it halfway, and attack single updates."""

from itertools import islice

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.progress import progress
from newcomer.federated.audit import CuriousServer, Exposure
from newcomer.federated.server import Server
from newcomer.models.federated.model import FederatedModel
from newcomer.models.federated.public import Public

_CLIENTS = 100


def audit(model: Model, dataset: Dataset) -> tuple[Exposure, Exposure]:
    """What one update gives away, and what the items' popularity would without any update."""
    if not isinstance(model, FederatedModel):
        cure = "Name a federated model, such as fr-csu."
        raise InputError(f"{model.name} is trained on a central copy of the data", cure)
    public = Public.of(dataset, model.task)
    curious, halfway = CuriousServer(model.simulator(public, dataset.profiles)), model.rounds // 2
    with progress(f"Training {model.name}", halfway + 1, "round") as bar:
        for _ in islice(model.train(public, Server(curious)), halfway + 1):
            bar.update()
    touched = public.feedback.events(dataset.profiles).items
    popularity = np.bincount(touched, minlength=len(dataset.catalog)).astype(np.float32)
    return curious.attack(popularity, _CLIENTS, model.seed)
