"""Weighing the two ranking losses. Some clients sit out, try each weight, and send sums."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from newcomer.core.arrays import Flags, Floats
from newcomer.core.profiles import Profiles
from newcomer.federated.dice import Dice
from newcomer.federated.messages import Request
from newcomer.federated.task import Clients, LocalTask
from newcomer.federated.update import Dense, Update
from newcomer.models.federated.fr_csu.local import LENGTHS
from newcomer.numeric.topk import top_k
from newcomer.training.metrics import hits, ndcg

if TYPE_CHECKING:
    from newcomer.models.federated.fr_csu.clicks import ForClicks

SURVEY = "survey"
# How far into training the survey comes. After it, the validators train like the others.
PROGRESS = 0.6
_WEIGHTS = np.array([0.5, 1, 2, 4, 8, 16, 32, 64, 128], np.float32)
USUAL_MIX = np.array([8, 8, 8, 8], np.float32)
_SHARE, _FEWEST, _MOST = 0.15, 30, 600
_K, _LONG_SHARE = 20, 0.8


def validator_share(population: int) -> float:
    return min(_SHARE, _MOST / population) if _SHARE * population >= _FEWEST else 0.0


def validates(request: Request, dice: Dice) -> Flags:
    return dice.to("validator").uniform() < float(request.shared["validators"][0])


@dataclass(frozen=True)
class Survey(LocalTask):
    """Each validator sends lengths × weights: the NDCG with which it finds its own later likes."""

    recipe: "ForClicks"

    def takes_part(self, request: Request, dice: Dice) -> Flags:
        return validates(request, dice)

    def run(self, request: Request, clients: Clients) -> Update:
        likes = clients.profiles
        shared = {name: values.numpy(force=True) for name, values in request.shared.items()}
        tables, local = self.recipe.download(shared)
        prototype = self.recipe.prototype(shared)(likes.attributes)
        of_softmax, of_squares = np.hsplit(tables.items.base, [prototype.shape[1]])
        prior = local.usual[: prototype.shape[1]] + prototype
        gains = np.zeros((len(likes), len(LENGTHS), len(_WEIGHTS)), np.float32)
        short = (np.full(len(likes), length) for length in LENGTHS[:-1])
        for cuts in (*short, (_LONG_SHARE * likes.lengths).astype(np.int64)):
            asked = np.flatnonzero((cuts > 0) & (cuts < likes.lengths))
            early = likes.places < cuts[likes.people]
            shown, wanted = likes.where(early).take(asked), likes.where(~early).take(asked)
            by_softmax, by_squares = local.halves(shown, tables)
            logits = (prior[asked] + by_softmax) @ of_softmax.T
            logits[shown.people, shown.items] = -np.inf
            nearest = np.abs(np.log(cuts[asked, np.newaxis] / LENGTHS)).argmin(axis=1)
            gains[asked, nearest] += _quality(logits, by_squares @ of_squares.T, wanted)
        return Update.of_counts(len(clients), {SURVEY: Dense(torch.as_tensor(gains))})


def best_mix(gains: Floats) -> Floats:
    """Neighbouring lengths and weights have a say too, so that chance picks no odd one."""
    from scipy.ndimage import convolve1d

    smooth = convolve1d(gains, [0.5, 1, 0.5], axis=1, mode="nearest")
    smooth = convolve1d(smooth, [0.3, 1, 0.3], axis=0, mode="constant")
    return np.where(np.ptp(smooth, axis=1) > 0, _WEIGHTS[smooth.argmax(axis=1)], USUAL_MIX)


def _quality(logits: Floats, products: Floats, wanted: Profiles) -> Floats:
    lists = (top_k(logits + weight * products, _K)[0] for weight in _WEIGHTS)
    return np.column_stack([ndcg(hits(each, wanted), wanted.lengths, _K) for each in lists])
