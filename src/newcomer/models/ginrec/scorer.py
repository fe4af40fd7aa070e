"""A trained GInRec. It keeps every layer of every node, so a newcomer needs only its own edges."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.overlay import Overlay
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.graph.links import Links
from newcomer.graph.ops import Ops
from newcomer.models.ginrec.graph import Graph
from newcomer.models.ginrec.lookalikes import Lookalikes
from newcomer.models.ginrec.network import SHARED, Network
from newcomer.models.ginrec.nodes import Nodes

_OPS = Ops()


@dataclass(frozen=True, eq=False)
class GInRecScorer(Scorer):
    """`settled` is nodes × layers × width, for all that a layer reads. `items` are their e*."""

    nodes: Nodes
    network: Network
    settled: Overlay
    items: Overlay
    lookalikes: Lookalikes | None = None

    @classmethod
    def of(cls, network: Network, graph: Graph) -> "GInRecScorer":
        """Propagate over the whole graph, with no sampling."""
        nodes, everyone = graph.nodes, np.arange(len(graph))
        start = network.start(_OPS, graph.x, nodes.identities_of(everyone))
        layers = network.propagate(_OPS, start, network.blocks(everyone, graph.links))
        settled = np.stack([layer[: nodes.schema.size] for layer in layers[:-1]], axis=1)
        items = nodes.schema.items
        joined = network.joined(_OPS, [layer[items] for layer in layers])
        vectors = network.item_vectors(_OPS, joined, nodes.identities_of(items))
        return cls(nodes, network, Overlay(settled), Overlay(vectors))

    def with_lookalikes(
        self, dataset: Dataset, panel: Profiles, rng: np.random.Generator
    ) -> "GInRecScorer":
        """With a second opinion on items that nobody liked in training, now and when added."""
        vectors, people = self.items.base, self._people(panel)
        advised = replace(self, lookalikes=Lookalikes.learn(dataset, vectors, people, rng))
        corrected = advised._corrected(dataset, np.arange(len(vectors)), vectors.copy())
        return replace(advised, items=Overlay(corrected))

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return self.items.dot(self._people(profiles), items)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        """Fold in the changed items and new entities, with the people who like those items."""
        catalog, profiles = dataset.catalog, dataset.profiles
        schema = self.nodes.schema.grown(catalog)
        if unread := schema.unread(dataset):
            warn(f"ginrec was fitted without {some_of(unread)}, and makes no use of them.")
        fans = profiles.take(profiles.fans_of(changed))
        things = np.union1d(schema.items[changed], np.arange(self.nodes.schema.size, schema.size))
        heads = np.concatenate([things, schema.size + np.arange(len(fans))])
        links = schema.links(catalog, changed, fans)
        links = links.take(np.isin(links.heads, heads))

        grown = replace(self, nodes=self.nodes.grown(schema, catalog, links))
        x = grown.nodes.x(catalog, heads, links.degrees(heads, schema.relation_count))
        layers = grown._fold_in(heads, grown.nodes.heard(links), x)
        settled = np.stack([layer[: len(things)] for layer in layers[:-1]], axis=1)
        items = schema.items[changed]
        joined = self.network.joined(_OPS, layers)[np.searchsorted(things, items)]
        vectors = self.network.item_vectors(_OPS, joined, self.nodes.identities_of(items))
        return replace(
            grown,
            settled=self.settled.with_rows(things, settled),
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
        if self.lookalikes is not None:
            new = self.nodes.identities_of(self.nodes.schema.items[items]) == SHARED
            vectors[new] = self.lookalikes.corrected(dataset, items[new], vectors[new])
        return vectors

    def _fold_in(self, heads: Ints, links: Links, x: Floats) -> list[Floats]:
        network = self.network
        start = network.start(_OPS, x, self.nodes.identities_of(heads))
        return network.propagate(_OPS, start, network.blocks(heads, links), self.settled)
