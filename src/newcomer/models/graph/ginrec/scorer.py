"""A trained GInRec. It keeps every layer of every node, so a new one needs only its own edges."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.models.content import MOST_OLD_ITEMS, ContentRidge
from newcomer.models.graph.ginrec.network import SHARED, GInRecNetwork
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.layers import Ops
from newcomer.models.graph.schema import Links

_OPS = Ops()
_PENALTY, _ITEMS_AT_ONCE = 0.5, 20_000
# Predicted chances, as multiples of the mean, can be negative. This much is added before the log.
_FLOOR = 0.3
# The correction's weight for an item with no likes, and the likes at which that has halved.
_WEIGHT, _HALVING_LIKES = 0.75, 5


@dataclass(frozen=True, eq=False)
class ContentCorrection(Stored):
    """Moves a new item's vector toward the scores that a ridge on TF-IDF predicts for some `users`.

    The network sees a few neighbours of each kind through one narrow layer, so it misses the rare
    name that ties a sequel to a hit.
    """

    ridge: ContentRidge
    users: Floats  # Their e*.
    levels: Floats  # The score at which each of them gives an item the mean chance.
    projection: Floats  # From a change in their scores to the nearest change in a vector.

    @classmethod
    def learn(
        cls, dataset: Dataset, items: Floats, users: Floats, rng: np.random.Generator
    ) -> "ContentCorrection":
        """From the e* of all the catalog's `items`, and of the `users`."""
        from scipy.special import logsumexp

        old = rng.permutation(np.flatnonzero(dataset.like_counts()))[:MOST_OLD_ITEMS]
        scores = items[old] @ users.T
        levels = (logsumexp(scores, axis=0) - np.log(len(old))).astype(np.float32)
        lifts = np.expm1(scores - levels)
        ridge, _ = ContentRidge.learn(dataset.catalog, old, lifts, _PENALTY, linear=True)
        gram = (users.T @ users).astype(np.float64)
        gram[np.diag_indices_from(gram)] += 1e-3 * gram.diagonal().mean() + 1e-9
        return cls(ridge, users, levels, np.linalg.solve(gram, users.T).T.astype(np.float32))

    def changes(self, dataset: Dataset, items: Ints, vectors: Floats) -> Floats:
        """What to add to the `vectors` of these new items."""
        described = np.diff(self.ridge.tf_idf.vectors(dataset.catalog, items).indptr) > 0
        weights = described * _WEIGHT / (1 + dataset.like_counts()[items] / _HALVING_LIKES)
        chances = 1 + self.ridge.predict(dataset.catalog, items)
        gaps = self.levels + np.log(chances.clip(0) + _FLOOR) - vectors @ self.users.T
        changes: Floats = weights[:, np.newaxis] * (gaps @ self.projection)
        return changes


@dataclass(frozen=True, eq=False)
class GInRecScorer(Scorer):
    """`cached` is nodes × layers × width, for all that a layer reads. `items` are their e*."""

    nodes: Nodes
    network: GInRecNetwork
    cached: Overlay
    items: Overlay
    correction: ContentCorrection | None = None

    @classmethod
    def of(cls, network: GInRecNetwork, graph: TrainingGraph) -> "GInRecScorer":
        """Propagate over the whole graph, with no sampling."""
        nodes, everyone = graph.nodes, np.arange(len(graph))
        start = network.start(_OPS, graph.x, nodes.ids_of(everyone))
        layers = network.propagate(_OPS, start, network.blocks(everyone, graph.links))
        cached = np.stack([layer[: nodes.schema.size] for layer in layers[:-1]], axis=1)
        items = nodes.schema.items
        joined = network.joined(_OPS, [layer[items] for layer in layers])
        vectors = network.item_vectors(_OPS, joined, nodes.ids_of(items))
        return cls(nodes, network, Overlay(cached), Overlay(vectors))

    def with_correction(
        self, dataset: Dataset, users: Profiles, rng: np.random.Generator
    ) -> "GInRecScorer":
        """Content corrects the items that nobody liked in training, now and when they are added."""
        vectors = self.items.base.copy()
        correction = ContentCorrection.learn(dataset, vectors, self._people(users), rng)
        scorer, items = replace(self, correction=correction), np.arange(len(vectors))
        return replace(scorer, items=Overlay(scorer._corrected(dataset, items, vectors)))

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return self.items.dot(self._people(profiles), items)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """Fold in the changed items and new entities, with the people who like those items."""
        catalog, profiles = dataset.catalog, dataset.profiles
        schema = self.nodes.schema.grown(catalog)
        if unused := schema.unused(dataset):
            warn(f"ginrec was fitted without {some_of(unused)}, and makes no use of them.")
        users = profiles.take(profiles.fans_of(changed))
        things = np.union1d(schema.items[changed], np.arange(self.nodes.schema.size, schema.size))
        heads = np.concatenate([things, schema.size + np.arange(len(users))])
        links = schema.links(catalog, changed, users)
        links = links.take(np.isin(links.heads, heads))

        grown = replace(self, nodes=self.nodes.grown(schema, catalog, links))
        x = grown.nodes.x(catalog, heads, links.degrees(heads, schema.relation_count))
        layers = grown._fold_in(heads, grown.nodes.pruned(links), x)
        cached = np.stack([layer[: len(things)] for layer in layers[:-1]], axis=1)
        items = schema.items[changed]
        joined = self.network.joined(_OPS, layers)[np.searchsorted(things, items)]
        vectors = self.network.item_vectors(_OPS, joined, self.nodes.ids_of(items))
        return replace(
            grown,
            cached=self.cached.with_rows(things, cached),
            items=self.items.with_rows(changed, grown._corrected(dataset, changed, vectors)),
        )

    def _people(self, profiles: Profiles) -> Floats:
        schema = self.nodes.schema
        people = schema.size + np.arange(len(profiles))
        links = schema.people_links(profiles, schema.size)
        x = self.nodes.x_of_people(links.degrees(people, schema.relation_count))
        vectors: Floats = self.network.joined(_OPS, self._fold_in(people, links, x))
        return vectors

    def _corrected(self, dataset: Dataset, items: Ints, vectors: Floats) -> Floats:
        if self.correction is not None:
            new = np.flatnonzero(self.nodes.ids_of(self.nodes.schema.items[items]) == SHARED)
            for rows in np.array_split(new, 1 + len(new) // _ITEMS_AT_ONCE):
                vectors[rows] += self.correction.changes(dataset, items[rows], vectors[rows])
        return vectors

    def _fold_in(self, heads: Ints, links: Links, x: Floats) -> list[Floats]:
        network = self.network
        start = network.start(_OPS, x, self.nodes.ids_of(heads))
        return network.propagate(_OPS, start, network.blocks(heads, links), self.cached)
