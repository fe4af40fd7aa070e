"""The paper's batches: triples of a user, an item that they like and one that they do not."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from newcomer.core.arrays import Flags, among
from newcomer.core.profiles import Profiles
from newcomer.graph.collaborative import Schema
from newcomer.graph.links import Links
from newcomer.models.ginrec.batch import Batch
from newcomer.models.ginrec.model import GInRec
from newcomer.training import losses
from newcomer.training.tensors import gather

# The edges to predict leave the graph, which must keep most of its edges.
_LARGEST_SHARE = 0.25
_REDRAWS = 8


def bpr_batches(
    settings: GInRec, schema: Schema, likes: Profiles, rng: np.random.Generator
) -> Iterator[Batch]:
    people, item_count = likes.people, len(schema.items)
    counts = np.bincount(likes.items, minlength=item_count)
    liked_pairs = np.sort(people << 32 | likes.items)
    size = min(settings.batch, int(_LARGEST_SHARE * len(people)) + 1)

    def batch() -> Batch:
        events = rng.choice(len(people), size, replace=False)
        u, i, j = people[events], likes.items[events], rng.integers(item_count, size=size)
        for _ in range(_REDRAWS):
            liked = among(u << 32 | j, liked_pairs)
            j[liked] = rng.integers(item_count, size=liked.sum())
        users, rows = np.unique(schema.size + u, return_inverse=True)
        items, columns = np.unique([i, j], return_inverse=True)
        predicted = np.sort((schema.size + u) << 32 | schema.items[i])

        def loss(of_people: Tensor, of_items: Tensor) -> Tensor:
            e_u = gather(of_people, rows)
            return losses.bpr(*((e_u * gather(of_items, each)).sum(dim=1) for each in columns))

        def keep(links: Links) -> Flags:
            """In either direction, the person is the end with the higher number."""
            higher = np.maximum(links.heads, links.tails).astype(np.int64)
            return ~among(higher << 32 | np.minimum(links.heads, links.tails), predicted)

        return Batch(Profiles.liking([]), users, items, loss, keep, users[:0], counts)

    while True:
        yield batch()
