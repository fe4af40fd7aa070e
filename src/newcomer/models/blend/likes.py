"""A shard of people's likes, which every fitted source adds up its statistics from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, lengths_of, rows_of, starts_of
from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.core.shards import People
from newcomer.models.live.history import strengths_of
from newcomer.training.metrics import ideal_dcg

LIST_LENGTH = 20
# What is no sum over people is learned from a sample of them, with about so many events.
SAMPLED_EVENTS = 1_500_000


class Likes(NamedTuple):
    """Each person's items once and oldest first, as in `Profiles`, with `weights` of up to one.

    `fans` has the same as items × people, and `events` says where each of its cells is here.
    """

    starts: Ints
    items: Ints
    weights: Floats
    attributes: Table
    fans: sparse.csr_array
    events: Ints

    @classmethod
    def of_people(cls, by_kind: Floats, item_count: int, people: People) -> "Likes":
        return cls.of(item_count, weighted_likes(people.dataset.profiles, by_kind))

    @classmethod
    def of(cls, item_count: int, likes: Profiles) -> "Likes":
        """From `weighted_likes`."""
        some = np.flatnonzero(likes.lengths)
        starts, weights = starts_of(likes.lengths[some]), likes.weights.astype("f4", copy=False)
        bounds = starts_of(np.bincount(likes.items, minlength=item_count)).astype(np.int32)
        fans, places = _by_item(starts, likes.items, bounds)
        matrix = sparse.csr_array((weights[places], fans, bounds), (item_count, len(some)))
        return cls(starts, likes.items, weights, likes.attributes.take(some), matrix, places)

    def sample(self, step: int) -> Profiles:
        """Every so many of the people."""
        people = rows_of(self.starts)
        rows = people % step == 0
        attributes = self.attributes.take(np.arange(0, self.attributes.size, step))
        return Profiles.from_events(
            attributes, people[rows] // step, self.items[rows], weights=self.weights[rows]
        )


class ItemTotals(NamedTuple):
    """For each item: its `fans`, their `weight`, and its `worth`. `people` is how many have a like.

    As in NDCG, a like is worth more to someone who has few.
    """

    fans: Ints
    weight: Floats
    worth: Floats
    people: Ints

    @classmethod
    def of(cls, likes: Likes) -> "ItemTotals":
        fans, worths = likes.fans, worth_of_a_like(likes.starts)
        counts = lengths_of(fans.indptr).astype(np.int64)
        return cls(counts, fans @ np.ones(len(worths)), fans @ worths, np.array([len(worths)]))


def weighted_likes(events: Profiles, by_kind: Floats) -> Profiles:
    """Each person's items once, with their strengths as weights."""
    strengths = strengths_of(events.opinions, by_kind[events.kinds], events.weights)
    likes = replace(events, weights=strengths).likes
    # `likes` has added up the weights of repeats.
    return replace(likes, weights=likes.weights.clip(max=1)).where(likes.weights > 0)


def worth_of_a_like(starts: Ints) -> Floats:
    """To each person."""
    worths: Floats = 1 / ideal_dcg(lengths_of(starts).clip(1), LIST_LENGTH)
    return worths


@njit(cache=True, nogil=True)
def _by_item(starts: Ints, items: Ints, bounds: Ints) -> tuple[Ints, Ints]:
    fans, events = np.empty(len(items), np.int32), np.empty(len(items), np.int32)
    ends = bounds[:-1].copy()
    for person in range(len(starts) - 1):
        for event in range(starts[person], starts[person + 1]):
            cell = ends[items[event]]
            fans[cell], events[cell], ends[items[event]] = person, event, cell + 1
    return fans, events
