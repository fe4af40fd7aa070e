"""The default batches: some people leave the graph and visit it, and some items arrive anew."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Flags, Floats, Ints, among
from newcomer.core.profiles import Profiles
from newcomer.graph.collaborative import LIKED_BY, Schema
from newcomer.graph.links import Links
from newcomer.models.ginrec.batch import Batch
from newcomer.models.ginrec.model import GInRec
from newcomer.training import losses
from newcomer.training.metrics import ideal_dcg
from newcomer.training.rehearsal import rehearse

_VISITING_SHARE, _ARRIVING_SHARE = 0.25, 0.25
_FEWEST_TURNS, _MOST_TURNS = 2, 8
# Most arrivals have no likes yet. The others have a share of theirs, drawn log-uniformly.
_UNSEEN_ARRIVALS, _LEAST_SEEN, _MOST_SEEN = 0.6, 0.003, 0.3
_CANDIDATES = 4096
_K = 20
# Without it, those with most left to find, who are shown least, would have nearly all the weight.
_EVENING = 0.25
_RULED_OUT = -1e4


def rehearsal_batches(
    settings: GInRec, schema: Schema, likes: Profiles, rng: np.random.Generator
) -> Iterator[Batch]:
    counts = np.bincount(likes.items, minlength=len(schema.items))
    able = np.flatnonzero(likes.lengths)
    visiting = max(min(int(_VISITING_SHARE * len(able)), settings.batch // _FEWEST_TURNS), 1)
    turns = min(settings.batch // visiting, _MOST_TURNS)

    def batch() -> Batch:
        absent = rng.choice(able, visiting, replace=False)
        shown, wanted = rehearse(likes.take(np.tile(absent, turns)), rng)
        present = counts - np.bincount(likes.take(absent).items, minlength=len(counts))
        arriving = np.flatnonzero(rng.random(len(counts)) < _ARRIVING_SHARE)
        arrivals, like_counts = schema.items[arriving], present.copy()
        like_counts[arriving] = rng.binomial(present[arriving], _seen_shares(len(arriving), rng))

        # A newcomer hears from the graph, but the graph does not hear from it.
        silent = np.zeros(schema.size + len(likes), bool)
        silent[schema.size + absent] = silent[arrivals] = True
        # The chance to keep a sampled fan, so that an arrival has about as many as its count says.
        fan_chances = np.ones(len(silent), np.float32)
        sampled_fans = counts[arriving].clip(1, settings.neighbours)
        fan_chances[arrivals] = like_counts[arriving] / sampled_fans

        def keep(links: Links) -> Flags:
            lucky = rng.random(len(links.heads), np.float32) < fan_chances[links.heads]
            kept: Flags = ~silent[links.tails] & ((links.relations != LIKED_BY) | lucky)
            return kept

        items, loss = _softmax(counts, shown, wanted, rng)
        return Batch(shown, absent[:0], items, loss, keep, arrivals, like_counts)

    while True:
        yield batch()


def _seen_shares(count: int, rng: np.random.Generator) -> Floats:
    shares = _LEAST_SEEN * (_MOST_SEEN / _LEAST_SEEN) ** rng.random(count)
    return np.where(rng.random(count) < _UNSEEN_ARRIVALS, 0, shares)


def _softmax(
    counts: Ints, shown: Profiles, wanted: Profiles, rng: np.random.Generator
) -> tuple[Ints, Callable[[Tensor, Tensor], Tensor]]:
    """The items on offer, and the loss, in which a wanted like counts about as it does in NDCG."""
    worth = 1 / (ideal_dcg(wanted.lengths, _K) * wanted.lengths**_EVENING)
    items, chances, wanted = _candidates(counts, wanted, rng)
    weights = torch.as_tensor(worth[wanted.people]).float()

    def cells(events: Profiles) -> tuple[Tensor, Tensor]:
        columns = np.searchsorted(items, events.items)
        return torch.as_tensor(events.people), torch.as_tensor(columns)

    def loss(of_people: Tensor, of_items: Tensor) -> Tensor:
        logits = torch.addmm(-torch.as_tensor(chances).log(), of_people, of_items.T)
        with torch.no_grad():
            logits[cells(shown.where(among(shown.items, items)))] = _RULED_OUT
        return losses.softmax(logits, *cells(wanted), weights)

    return items, loss


def _candidates(
    counts: Ints, wanted: Profiles, rng: np.random.Generator
) -> tuple[Ints, Floats, Profiles]:
    """The items in the softmax, each one's chance to be there, and the wanted likes among them.

    An item that nobody likes may just be new, so it is never held up as a bad choice. Of a large
    catalog, a sample of the wanted items and of the others stands for all.
    """
    liked = np.flatnonzero(counts)
    if len(liked) <= _CANDIDATES:
        return liked, np.ones(len(liked), np.float32), wanted
    wanted = wanted.where(rng.random(len(wanted.items)) < _CANDIDATES / len(wanted.items))
    at_random = _CANDIDATES / 4 / len(liked)
    items = np.union1d(wanted.items, liked[rng.random(len(liked)) < at_random])
    unwanted = np.exp(-len(wanted.items) * counts[items] / counts.sum())
    return items, (1 - unwanted * (1 - at_random)).astype(np.float32), wanted
