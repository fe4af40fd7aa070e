"""How well a curious server can tell from one update which items its client touched."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.progress import progress
from newcomer.federated.engine.messages import Tensors
from newcomer.federated.engine.server import Server
from newcomer.federated.engine.simulator import Simulator
from newcomer.federated.models.base import FederatedModel
from newcomer.models.spec import build_model


class AttackResult(NamedTuple):
    """Means over clients. For one who touched n items, `recovered` is the share of those among
    the n likeliest guesses. `auc` is the chance that a touched item outranks an untouched one.
    """

    attack: str
    auc: float
    recovered: float
    clients: int


_CLIENTS, _EPSILON, _BLIND = 100, 8.0, "popularity"
# The paper's kinds of noise, which cannot be joined to a budget.
_WITHOUT_LAPLACE = {"laplace": None, "sends": "prototype"}


def variants(model: Model, epsilons: Sequence[float]) -> list[FederatedModel]:
    """The model as it is, and then within each budget, with either kind of trust."""
    if not isinstance(model, FederatedModel):
        cure = "Name a federated model, such as fr-csu."
        raise InputError(f"{model.name} is trained on a central copy of the data", cure)
    reset = {key: value for key, value in _WITHOUT_LAPLACE.items() if hasattr(model, key)}
    noisy = (
        build_model(model, settings=reset | {"epsilon": epsilon, "trust": trust})
        for epsilon in epsilons or [model.epsilon or _EPSILON]
        for trust in ("server", "nobody")
    )
    return list(dict.fromkeys([model, *(cast(FederatedModel, each) for each in noisy)]))


def audit(model: FederatedModel, dataset: Dataset) -> tuple[AttackResult, AttackResult]:
    """What one update gives away, and what the items' popularity would without any update.

    Half of the clients are used to pick the best attack, and the others to measure it.
    """
    public = model.public(dataset)
    simulator, rounds = model.simulator(public, dataset), model.rounds // 2 + 1
    with progress(f"Training {model.name}", rounds, "round") as bar:
        for _ in islice(model.train(public, Server(simulator)), rounds):
            bar.update()
    found = _attack(simulator, len(dataset.catalog), np.random.default_rng(model.seed))
    if (count := len(found[_BLIND])) < 2:
        cause = "the data is too small to audit"
        raise InputError(cause, "Give two or more users who have seen some items and not others.")
    half = count // 2

    def exposure(name: str) -> AttackResult:
        auc, recovered = np.mean(found[name][half:], axis=0).tolist()
        return AttackResult(name, auc, recovered, count - half)

    best = max(list(found)[1:], key=lambda name: np.mean(found[name][:half], axis=0)[0])
    return exposure(best), exposure(_BLIND)


def _attack(
    simulator: Simulator, item_count: int, rng: np.random.Generator
) -> dict[str, list[tuple[float, float]]]:
    """Each attack's success on each of some clients."""
    events = simulator.clients.profiles
    popularity = np.bincount(events.items, minlength=item_count).astype(np.float32)
    found: dict[str, list[tuple[float, float]]] = {_BLIND: []}
    for client in rng.permutation(len(events)).tolist():
        touched = np.isin(np.arange(item_count), events.take(np.array([client])).items)
        result = simulator.update_of(client)
        if result.clients and touched.any() and not touched.all():
            for name, guess in [(_BLIND, popularity), *_guesses(result.sums, item_count)]:
                found.setdefault(name, []).append(_success(guess, touched, rng))
        if len(found[_BLIND]) == 2 * _CLIENTS:
            break
    return found


def _guesses(update: Tensors, item_count: int) -> Iterator[tuple[str, Floats]]:
    """A touched item's row is long, and its bias is pushed up."""
    for name, table in update.items():
        if len(table) == item_count:
            yield f"length of each row of {name!r}", table.norm(dim=1).numpy()
            yield f"rise of the first column of {name!r}", -table[:, 0].numpy()


def _success(guess: Floats, touched: Mask, rng: np.random.Generator) -> tuple[float, float]:
    """Ties fall at random."""
    count = int(touched.sum())
    hits = touched[np.lexsort((rng.random(len(guess)), -guess))]
    beaten = np.cumsum(hits)[~hits]
    return float(beaten.mean()) / count, float(hits[:count].mean())
