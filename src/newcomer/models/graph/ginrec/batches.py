"""What a training step asks of the network, and what it masks in the graph meanwhile."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from newcomer.core.arrays import Floats, Ints, Mask, isin_sorted
from newcomer.core.catalog import MISSING
from newcomer.core.profiles import Profiles
from newcomer.models.graph.ginrec.network import SHARED
from newcomer.models.graph.ginrec.nodes import TrainingGraph
from newcomer.models.graph.ginrec.settings import GInRecSettings
from newcomer.models.graph.sampling import Block, NeighbourSampler
from newcomer.models.graph.schema import LIKED_BY, Links
from newcomer.models.graph.torch_ops import TorchOps
from newcomer.numeric.dense import Cells
from newcomer.training import losses
from newcomer.training.metrics import ideal_dcg
from newcomer.training.splits import sample_episodes
from newcomer.training.tensors import gather

# The edges to predict, and the people and items taken as new, leave the graph. Most must stay.
_MASKED_SHARE = 0.25
_REDRAWS, _FEWEST_EPISODES, _MOST_EPISODES = 8, 2, 8
# Most cold items have no likes yet. The others have a share of theirs, drawn log-uniformly.
_UNLIKED, _LEAST_SEEN, _MOST_SEEN = 0.6, 0.003, 0.3
_CANDIDATES, _K = 4096, 20
# Without it, those with most left to find, who are shown least, would have nearly all the weight.
_EVENING = 0.25


# Of e* of the cold then other users, and of the items.
Loss = Callable[[TorchOps, Tensor, Tensor], Tensor]


class GraphBatch(NamedTuple):
    cold_users: Profiles  # People who are not in the graph.
    users: Ints  # People who are, as nodes.
    items: Ints
    loss: Loss
    keep: Callable[[Links], Mask]  # Which links the graph has in this step.
    cold_items: Ints  # As nodes. They have no id embedding and are in no degree.
    like_counts: Ints  # Each item's number of likes in this step.


class Sample(NamedTuple):
    """All that a batch reads of the graph. `x` and `ids` are of the first block's nodes."""

    batch: GraphBatch
    blocks: list[Block]
    x: Floats
    ids: Ints
    rng_state: Mapping[str, Any]


class BatchSampler:
    """A call gives a batch and its neighbourhood, which depend on the seed and its number alone."""

    def __init__(
        self,
        settings: GInRecSettings,
        graph: TrainingGraph,
        reach: tuple[int, ...],
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.graph, self.reach, self.rng = settings, graph, reach, rng
        batches = episode_batches if settings.plan.episodes else bpr_batches
        self.next_batch = batches(settings, graph, rng)
        by_relation = settings.plan.by_relation
        self.neighbours = NeighbourSampler(graph.links, len(graph), rng, by_relation=by_relation)

    def __call__(self, number: int) -> Sample:
        graph, nodes, schema = self.graph, self.graph.nodes, self.graph.nodes.schema
        self.rng.bit_generator.state = np.random.PCG64([self.settings.seed, 1, number]).state
        batch = self.next_batch()
        cold = len(graph) + np.arange(len(batch.cold_users))
        links = schema.people_links(batch.cold_users, len(graph))
        targets = np.concatenate([cold, batch.users, schema.items[batch.items]])
        most = self.settings.neighbours
        blocks = self.neighbours.blocks(targets, self.reach, most, batch.keep, links)

        read = blocks[0].nodes
        of_cold = nodes.x_of_people(links.degrees(cold, schema.relation_count))
        of_others = graph.x_without(read[len(cold) :], batch.cold_items, batch.like_counts)
        x = np.concatenate([of_cold, of_others])
        ids = np.where(np.isin(read, batch.cold_items), SHARED, nodes.ids_of(read))
        return Sample(batch, blocks, x, ids, self.rng.bit_generator.state)


def bpr_batches(
    settings: GInRecSettings, graph: TrainingGraph, rng: np.random.Generator
) -> Callable[[], GraphBatch]:
    """The paper's: triples of a user, an item that they like and one that they do not."""
    schema, likes = graph.nodes.schema, graph.likes
    people, item_count = likes.people, len(schema.items)
    counts = np.bincount(likes.items, minlength=item_count)
    liked_pairs = np.sort(people << 32 | likes.items)
    size = min(settings.batch, int(_MASKED_SHARE * len(people)) + 1)

    def batch() -> GraphBatch:
        events = rng.choice(len(people), size, replace=False)
        u, i, j = people[events], likes.items[events], rng.integers(item_count, size=size)
        for _ in range(_REDRAWS):
            liked = isin_sorted(u << 32 | j, liked_pairs)
            j[liked] = rng.integers(item_count, size=liked.sum())
        users, rows = np.unique(schema.size + u, return_inverse=True)
        items, columns = np.unique([i, j], return_inverse=True)
        predicted = np.sort((schema.size + u) << 32 | schema.items[i])
        involved = np.zeros(len(graph), bool)
        involved[users] = involved[schema.items[i]] = True

        def loss(_: TorchOps, of_people: Tensor, of_items: Tensor) -> Tensor:
            e_u = gather(of_people, rows)
            return losses.bpr(*((e_u * gather(of_items, each)).sum(dim=1) for each in columns))

        def keep(links: Links) -> Mask:
            kept: Mask = ~(involved[links.heads] & involved[links.tails])
            heads, _, tails = links.take(np.flatnonzero(~kept))
            # In either direction, the person is the end with the higher number.
            pairs = np.maximum(heads, tails).astype(np.int64) << 32 | np.minimum(heads, tails)
            kept[~kept] = ~isin_sorted(pairs, predicted)
            return kept

        return GraphBatch(Profiles.liking([]), users, items, loss, keep, users[:0], counts)

    return batch


def episode_batches(
    settings: GInRecSettings, graph: TrainingGraph, rng: np.random.Generator
) -> Callable[[], GraphBatch]:
    """Some people leave the graph and come back as cold users, and some items as cold items."""
    schema, likes = graph.nodes.schema, graph.likes
    counts = np.bincount(likes.items, minlength=len(schema.items))
    able = np.flatnonzero(likes.lengths)
    size = max(min(int(_MASKED_SHARE * len(able)), settings.batch // _FEWEST_EPISODES), 1)
    episodes = min(settings.batch // size, _MOST_EPISODES)

    def batch() -> GraphBatch:
        absent = rng.choice(able, size, replace=False)
        shown, wanted = sample_episodes(likes.take(np.tile(absent, episodes)), rng)
        like_counts = counts - np.bincount(likes.take(absent).items, minlength=len(counts))
        cold = np.flatnonzero(rng.random(len(counts)) < _MASKED_SHARE)
        seen = _LEAST_SEEN * (_MOST_SEEN / _LEAST_SEEN) ** rng.random(len(cold))
        seen[rng.random(len(cold)) < _UNLIKED] = 0
        like_counts[cold] = rng.binomial(like_counts[cold], seen)

        # A cold node gets messages from the graph, but sends none.
        masked, cold_nodes = np.zeros(len(graph), bool), schema.items[cold]
        masked[schema.size + absent] = masked[cold_nodes] = True
        # The chance to keep a sampled user, so that a cold item has about as many as its count.
        chances = np.ones(len(graph), np.float32)
        chances[cold_nodes] = like_counts[cold] / counts[cold].clip(1, settings.neighbours)

        def keep(links: Links) -> Mask:
            drawn = rng.random(len(links.heads), np.float32) < chances[links.heads]
            kept: Mask = ~masked[links.tails] & ((links.relations != LIKED_BY) | drawn)
            return kept

        items, loss = _softmax(counts, shown, wanted, rng)
        return GraphBatch(shown, absent[:0], items, loss, keep, cold_nodes, like_counts)

    return batch


def _softmax(
    counts: Ints, shown: Profiles, wanted: Profiles, rng: np.random.Generator
) -> tuple[Ints, Loss]:
    """The items on offer, and the loss, in which a wanted like counts about as it does in NDCG."""
    worth = 1 / (ideal_dcg(wanted.lengths, _K) * wanted.lengths**_EVENING)
    items, chances, wanted = _candidates(counts, wanted, rng)
    columns = np.full(len(counts), MISSING)
    columns[items] = np.arange(len(items))
    offered = shown.where(columns[shown.items] != MISSING)
    barred, targets = (Cells(each.starts, columns[each.items]) for each in (offered, wanted))

    def loss(ops: TorchOps, of_people: Tensor, of_items: Tensor) -> Tensor:
        bias, weights = -np.log(chances), worth.astype(np.float32)
        return ops.softmax_loss(of_people, of_items, bias, barred, targets, weights)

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
