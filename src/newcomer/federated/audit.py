"""How well a curious server can tell from one update which items its client touched."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Flags, Floats
from newcomer.core.errors import InputError
from newcomer.federated.messages import TRAIN, Report, Request, Tensors
from newcomer.federated.simulator import Simulator


class Exposure(NamedTuple):
    """Means over clients. For one who touched n items, `recovered` is the share of those among
    the n likeliest guesses. `auc` is the chance that a touched item outranks an untouched one.
    """

    attack: str
    auc: float
    recovered: float
    clients: int


class CuriousServer:
    """A `Federation` that trains as usual, and can then look at single updates."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self.population = simulator, simulator.population
        self._latest = Request(TRAIN, {})

    def ask(self, request: Request) -> Report:
        if request.task == TRAIN:
            self._latest = request
        return self._simulator.ask(request)

    def attack(self, popularity: Floats, most: int, seed: int) -> tuple[Exposure, Exposure]:
        """What one update gives away, and what `popularity` would without any update.

        Half of the clients are used to pick the best attack, and the others to measure it.
        """
        rng, found = np.random.default_rng(seed), dict[str, list[tuple[float, float]]]()
        blind = found.setdefault("popularity", [])
        for client in rng.permutation(len(self._simulator)).tolist():
            touched = np.isin(np.arange(len(popularity)), self._simulator.items_of(client))
            report = self._simulator.ask_one(self._latest, client)
            if report.clients and touched.any() and not touched.all():
                blind.append(_success(popularity, touched, rng))
                for name, guess in _guesses(report.sums, len(popularity)):
                    found.setdefault(name, []).append(_success(guess, touched, rng))
            if len(blind) == 2 * most:
                break
        if len(blind) < 2:
            cause = "the data is too small to audit"
            raise InputError(cause, "Give two or more users who met some items and not others.")
        half = len(blind) // 2

        def exposure(name: str) -> Exposure:
            auc, recovered = np.mean(found[name][half:], axis=0).tolist()
            return Exposure(name, auc, recovered, len(blind) - half)

        attacks = list(found)[1:]
        best = max(attacks, key=lambda name: np.mean(found[name][:half], axis=0)[0])
        return exposure(best), exposure("popularity")


def _guesses(update: Tensors, item_count: int) -> Iterator[tuple[str, Floats]]:
    """A touched item's row is long, and its bias is pushed up."""
    for name, table in update.items():
        if len(table) == item_count:
            yield f"length of each row of {name!r}", table.norm(dim=1).numpy()
            yield f"rise of the first column of {name!r}", -table[:, 0].numpy()


def _success(guess: Floats, touched: Flags, rng: np.random.Generator) -> tuple[float, float]:
    """Ties fall at random."""
    count = int(touched.sum())
    hits = touched[np.lexsort((rng.random(len(guess)), -guess))]
    beaten = np.cumsum(hits)[~hits]
    return float(beaten.mean()) / count, float(hits[:count].mean())
