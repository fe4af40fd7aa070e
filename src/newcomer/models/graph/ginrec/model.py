"""Fitting GInRec."""

from dataclasses import replace
from functools import partial

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import warn
from newcomer.core.memory import MemoryEstimate
from newcomer.models.content import ContentScorer
from newcomer.models.graph.ginrec.nodes import Nodes, TrainingGraph
from newcomer.models.graph.ginrec.scorer import GInRecScorer
from newcomer.models.graph.ginrec.settings import GInRecSettings
from newcomer.training.run import PLAIN_RUN, DeviceModel, Run, tensors_on
from newcomer.training.splits import sample_episodes

# With nothing to learn from, being the most liked item is worth this much of a cosine.
_POPULARITY = 0.05
# Propagating over the whole graph holds so many vectors for each node, beside one for each layer.
_TABLES, _EDGE_BYTES = 10, 60
_CORRECTION_USERS = 768


class GInRec(GInRecSettings, DeviceModel):
    name = "ginrec"
    places_new_items = True
    reads_user_attributes = True
    reads_text = True
    supports_distributed = True

    def memory(self, dataset: Dataset) -> MemoryEstimate:
        catalog = dataset.catalog
        nodes = len(catalog) + len(catalog.entities) + len(dataset.users)
        edges = 2 * (len(dataset.profiles.likes.items) + self.knowledge * len(catalog.triples))
        vectors = nodes * self.width * (self.layers + _TABLES)
        return MemoryEstimate(
            4 * vectors + _EDGE_BYTES * edges, "Lower the settings width and layers."
        )

    def fit(self, dataset: Dataset, run: Run = PLAIN_RUN) -> GInRecScorer | ContentScorer:
        likes = dataset.profiles.likes
        if not (likes.lengths >= 2).any():
            warn("Nobody has two likes to learn from, so lists go by content and popularity alone.")
            counts = np.append(dataset.like_counts(), 0).astype(np.float32)
            prior = _POPULARITY * counts / max(counts.max(), 1)
            return replace(ContentScorer.of(dataset.catalog), prior=prior)
        from newcomer.models.graph.ginrec.training import trained_network

        of_nodes, of_training, rng = np.random.default_rng(self.seed).spawn(3)
        learn = partial(Nodes.learn, dataset, self, of_nodes)
        # ComplEx's vectors vary by processor.
        nodes, embedded = run.group.broadcast(partial(run.checkpointer.preprocessed, learn))
        with tensors_on(run.device):
            network = trained_network(self, dataset, nodes, embedded, of_training, run)
        # The network is inductive, so the validation users join the graph without training.
        scorer = GInRecScorer.of(network, TrainingGraph(nodes, dataset, embedded))
        if not (self.plan.episodes and self.knowledge):
            return scorer
        drawn = likes.take(rng.choice(np.flatnonzero(likes.lengths), _CORRECTION_USERS))
        return scorer.with_correction(dataset, sample_episodes(drawn, rng)[0], rng)
