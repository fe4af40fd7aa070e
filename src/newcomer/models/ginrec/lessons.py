"""What one training step asks of the network, and what it hides from the graph meanwhile."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.graph.collaborative import LIKED_BY, LIKES, Schema
from newcomer.graph.links import Links
from newcomer.models.ginrec.recipes import X
from newcomer.training import losses
from newcomer.training.metrics import ideal_dcg
from newcomer.training.rehearsal import rehearse

_VISITING_SHARE = 0.25
_UNSEEN_ARRIVALS = 0.6
_FEWEST_SEEN, _MOST_SEEN = 0.003, 0.3
_CANDIDATES = 4096
_K = 20
_RULED_OUT = -1e4


@dataclass(frozen=True)
class Lesson:
    """`loss` takes the vectors of the `visitors` then of the `people`, and those of the `items`.

    `people` and `arrivals` are nodes. The graph has only the links that `keep` flags, the items
    have `like_counts` as their degrees, and arrivals have no identity.
    """

    visitors: Profiles
    people: Ints
    items: Ints
    loss: Callable[[Tensor, Tensor], Tensor]
    keep: Callable[[Links], Flags]
    like_counts: Ints
    arrivals: Ints


def bpr_lessons(schema: Schema, likes: Profiles, batch: int, rng: np.random.Generator) -> Iterator[Lesson]:
    """The paper's triples (u, i, j). The edges to predict leave the graph, in both directions."""
    people, item_count = likes.people, len(schema.items)
    counts, liked_pairs = np.bincount(likes.items, minlength=item_count), np.sort(people << 32 | likes.items)

    def lesson() -> Lesson:
        # At most a share of the likes, or a small graph would have no edges left.
        events = rng.choice(len(people), min(batch, len(people) // 4 + 1), replace=False)
        u, i, j = people[events], likes.items[events], rng.integers(item_count, size=len(events))
        for _ in range(8):
            liked = _among(u << 32 | j, liked_pairs)
            j[liked] = rng.integers(item_count, size=liked.sum())
        users, rows = np.unique(schema.size + u, return_inverse=True)
        items, columns = np.unique([i, j], return_inverse=True)
        predicted = np.sort((schema.size + u) << 32 | schema.items[i])

        def loss(of_people: Tensor, of_items: Tensor) -> Tensor:
            liked, other = (of_people[rows] * of_items[columns]).sum(dim=2)
            return losses.bpr(liked, other)

        def keep(links: Links) -> Flags:
            people = np.maximum(links.heads, links.tails).astype(np.int64)
            return ~_among(people << 32 | np.minimum(links.heads, links.tails), predicted)

        return Lesson(Profiles.liking([]), users, items, loss, keep, counts, users[:0])

    return iter(lesson, None)


def rehearsal_lessons(
    schema: Schema, likes: Profiles, batch: int, rng: np.random.Generator
) -> Iterator[Lesson]:
    """Some people leave the graph and come back as visitors, and some items as new arrivals."""
    counts = np.bincount(likes.items, minlength=len(schema.items))
    able = np.flatnonzero(likes.lengths)
    visiting = int(np.clip(_VISITING_SHARE * len(able), 1, max(batch * X["people"] // 1024, 1)))
    turns = min(batch // visiting, 8)

    def lesson() -> Lesson:
        absent = rng.choice(able, visiting, replace=False)
        shown, wanted = rehearse(likes.take(np.tile(absent, turns)), rng)
        present = counts - np.bincount(likes.take(absent).items, minlength=len(counts))
        arrivals = np.flatnonzero(rng.random(len(counts)) < X["arrivals"])
        like_counts = present.copy()
        like_counts[arrivals] = rng.binomial(present[arrivals], _seen_shares(len(arrivals), rng))

        silent = np.zeros(schema.size + len(likes), bool)
        silent[schema.size + absent] = silent[schema.items[arrivals]] = True
        # The chance to keep a sampled fan, so that an arrival has about as many as its degree says.
        fan_shares = np.ones(len(silent), np.float32)
        fan_shares[schema.items[arrivals]] = like_counts[arrivals] / present[arrivals].clip(1, 8)

        def keep(links: Links) -> Flags:
            lucky = rng.random(len(links.heads), np.float32) < fan_shares[links.heads]
            kept = ~silent[links.tails] & ((links.relations != LIKED_BY) | lucky)
            if X["edge_drop"]:
                kept &= (rng.random(len(links.heads), np.float32) > X["edge_drop"])
            return kept

        offered = counts.copy()
        if X["never"]: offered[arrivals] = offered[arrivals].clip(1)
        items, chances, wanted = _candidates(offered, wanted, rng)
        loss = _softmax_loss(shown, wanted, items, chances)
        return Lesson(shown, absent[:0], items, loss, keep, like_counts, schema.items[arrivals])

    return iter(lesson, None)


def _seen_shares(count: int, rng: np.random.Generator) -> Floats:
    """How much of its audience each arrival has had so far: for most, none."""
    shares = _FEWEST_SEEN * (_MOST_SEEN / _FEWEST_SEEN) ** rng.random(count)
    return np.where(rng.random(count) < _UNSEEN_ARRIVALS, 0, shares)


def _candidates(counts: Ints, wanted: Profiles, rng: np.random.Generator) -> tuple[Ints, Floats, Profiles]:
    """The items in the softmax, each one's chance to be there, and the wanted likes among them.

    An item that nobody likes may just be new, so it is never held up as a bad choice.
    """
    liked = np.flatnonzero(counts)
    if len(liked) <= _CANDIDATES:
        return liked, np.ones(len(liked), np.float32), wanted
    wanted = wanted.where(rng.random(len(wanted.items)) < _CANDIDATES / len(wanted.items))
    at_random = _CANDIDATES / 4 / len(liked)
    items = np.union1d(wanted.items, liked[rng.random(len(liked)) < at_random])
    unwanted = np.exp(-len(wanted.items) * counts[items] / counts.sum())
    return items, (1 - unwanted * (1 - at_random)).astype(np.float32), wanted


def _softmax_loss(
    shown: Profiles, wanted: Profiles, items: Ints, chances: Floats
) -> Callable[[Tensor, Tensor], Tensor]:
    """Each wanted like counts as it would in NDCG, and a shown one is not on offer."""
    shown = shown.where(_among(shown.items, items))
    met = torch.from_numpy(shown.people), torch.from_numpy(np.searchsorted(items, shown.items))
    rows, columns = torch.from_numpy(wanted.people), torch.from_numpy(np.searchsorted(items, wanted.items))
    weights = torch.from_numpy(1 / ideal_dcg(wanted.lengths, _K)[wanted.people]).float()
    if X.get("wpow"):
        weights = weights * torch.from_numpy(wanted.lengths[wanted.people] ** -X["wpow"]).float()

    def loss(people: Tensor, of_items: Tensor) -> Tensor:
        logits = torch.addmm(-torch.from_numpy(chances).log(), people, of_items.T)
        with torch.no_grad():
            logits[met] = _RULED_OUT
        return losses.softmax(logits, rows, columns, weights)

    return loss


def _among(values: Ints, ascending: Ints) -> Flags:
    found: Flags = ascending.take(np.searchsorted(ascending, values), mode="clip") == values
    return found
