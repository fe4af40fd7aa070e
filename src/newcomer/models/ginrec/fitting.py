"""Training GInRec. Both recipes take the same steps, and differ in their lessons."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.graph.blocks import Block
from newcomer.graph.collaborative import LIKED_BY, Schema
from newcomer.graph.features import Features
from newcomer.graph.links import Links
from newcomer.graph.sampling import Sampler
from newcomer.graph.torch_ops import TorchOps
from newcomer.models.ginrec import weights
from newcomer.models.ginrec.lessons import Lesson, bpr_lessons, rehearsal_lessons
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.network import SHARED, Network
from newcomer.models.ginrec.nodes import Nodes, identities_of, stems_of
from newcomer.models.ginrec.recipes import RECIPES, X
from newcomer.models.ginrec.scorer import GInRecScorer
from newcomer.training.loop import train
from newcomer.training.rehearsal import rehearse
from newcomer.training.validation import Questions, random_share, set_users_aside

_UNVALIDATED_STEPS = 200
_RECONSTRUCTED = 512


def fit(settings: GInRec, dataset: Dataset) -> GInRecScorer:
    rng, recipe = np.random.default_rng(settings.seed), RECIPES[settings.recipe]
    nodes, embedded = _learn_nodes(settings, dataset, rng)
    identities = (int(nodes.identities.max()) + 1, np.count_nonzero(dataset.like_counts()) + 1)
    network = weights.initial(settings, nodes.features.width, nodes.schema.relation_count, identities, rng)
    parameters = weights.tensors_of(network)
    whole = Graph.of(nodes, dataset, embedded)

    rest, aside = set_users_aside(dataset, rng)
    if aside is None:
        brief = settings.model_copy(update={"steps": min(settings.steps, _UNVALIDATED_STEPS)})
        train(brief, parameters, whole.losses(settings, network, rng), None, averaged=recipe.rehearses)
        return whole.scorer(network)

    part, questions = Graph.of(nodes, rest, embedded), _questions(settings, aside, dataset, rng)
    def validate():
        q = float(questions.ndcg(part.scorer(network)).mean())
        if X.get("hook"): X["hook"](q, whole.scorer(network))
        return q
    best_step = train(
        settings, parameters, part.losses(settings, network, rng), validate, averaged=recipe.rehearses
    )
    if recipe.rehearses and X["settle"] and not settings.seconds:
        # The people set aside have something to teach too.
        more = {"steps": int(best_step * X["settle"]) + 1, "learning_rate": settings.learning_rate / 2}
        train(settings.model_copy(update=more), parameters, whole.losses(settings, network, rng), None, averaged=True)
    return whole.scorer(network)


@dataclass(frozen=True)
class Graph:
    """A dataset as the network reads it: every node's features, and the links that are heard."""

    nodes: Nodes
    likes: Profiles
    x: Floats
    links: Links
    degrees: Floats

    @classmethod
    def of(cls, nodes: Nodes, dataset: Dataset, embedded: Floats) -> "Graph":
        catalog, profiles = dataset.catalog, dataset.profiles
        links = nodes.schema.links(catalog, np.arange(len(catalog)), profiles)
        heads, heard = np.arange(nodes.schema.size + len(profiles)), nodes.heard(links)
        return cls(nodes, profiles.likes, nodes.x(catalog, heads, links, embedded), heard, links.degrees(heads, nodes.schema.relation_count))

    def scorer(self, network: Network) -> GInRecScorer:
        return GInRecScorer.of(self.nodes, weights.in_numpy(network), self.x, network.blocks(np.arange(len(self.x)), self.links))

    def losses(self, settings: GInRec, network: Network, rng: np.random.Generator) -> Callable[[], torch.Tensor]:
        """Each call gives the loss of a new lesson: L = L_CF + λ·L_AE + γ·‖Θ‖²."""
        make = rehearsal_lessons if RECIPES[settings.recipe].rehearses else bpr_lessons
        lessons = make(self.nodes.schema, self.likes, settings.batch, rng)
        sampler = Sampler.of(self.links, len(self.x), rng, by_relation=network.by_relation)
        ops = TorchOps(rng, settings.dropout)
        theta = weights.tensors_of((network.autoencoder, network.layers))
        offsets = weights.tensors_of(network.identities)
        decay = X["id_decay"] * X["id_scale"] ** 2 / len(self.likes.items)

        def loss() -> torch.Tensor:
            ranking, x = self._ranking_loss(ops, network, next(lessons), sampler, settings.neighbours)
            reconstruction = network.autoencoder.loss(ops, x[rng.integers(len(x), size=_RECONSTRUCTED)])
            penalty = settings.weight_decay * _squares(theta) + decay * _squares(offsets)
            if X.get("ent_decay") and network.identities:
                penalty = penalty + X["ent_decay"] * decay * network.identities.starts[len(network.identities.ends):].square().sum()
            if X.get("ae_decay"):
                penalty = penalty + X["ae_decay"] * network.autoencoder.encoder[0].weight.square().sum()
            total: torch.Tensor = ranking + settings.reconstruction * reconstruction + penalty
            return total

        return loss

    def _ranking_loss(
        self, ops: TorchOps, network: Network, lesson: Lesson, sampler: Sampler, neighbours: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """L_CF, and the features of the nodes that it read."""
        nodes, schema = self.nodes, self.nodes.schema
        visitors = len(self.x) + np.arange(len(lesson.visitors))
        visits = schema.people_links(lesson.visitors, len(self.x))
        targets = np.concatenate([visitors, lesson.people, schema.items[lesson.items]])
        blocks = sampler.blocks(targets, network.reach, neighbours, lesson.keep, visits)

        read = blocks[0].nodes
        x = self.x.take(read, axis=0, mode="clip")
        places = np.full(len(self.x) + len(visitors), -1)
        places[read] = np.arange(len(read))
        degrees = self.degrees.take(read, axis=0, mode="clip")
        gone = sampler.neighbours(lesson.arrivals, 10**6).inverse()
        gone = gone.take(places[gone.heads] >= 0)
        np.subtract.at(degrees, (places[gone.heads], gone.relations), 1)
        at = places[schema.items]
        degrees[at[at >= 0], LIKED_BY] = lesson.like_counts[at >= 0]
        x[:, : schema.relation_count] = nodes.features.of_degrees(degrees.clip(0))
        x[: len(visitors)] = nodes.x_of_people(visits.degrees(visitors, schema.relation_count))
        if X["feat_drop"]:
            x[ops.rng.random(len(x)) < X["feat_drop"], schema.relation_count:] = 0
        if X.get("feat_noise"):
            x[:, schema.relation_count:] *= (ops.rng.integers(256, size=(len(x), x.shape[1]-schema.relation_count), dtype=np.uint8) >= int(256*X["feat_noise"])) * np.float32(1/(1-X["feat_noise"]))
        identities = np.where(np.isin(read, lesson.arrivals), SHARED, nodes.identities_of(read))

        start = network.start(ops, torch.from_numpy(x), identities)
        joined = network.joined(ops, network.propagate(ops, start, blocks))
        first_item = len(targets) - len(lesson.items)
        people, items = joined.split([first_item, len(lesson.items)])
        items = network.item_vectors(ops, items, identities[first_item : len(targets)])
        return lesson.loss(people, items), torch.from_numpy(x)


def _learn_nodes(settings: GInRec, dataset: Dataset, rng: np.random.Generator) -> tuple[Nodes, Floats]:
    """The nodes, and their ComplEx vectors."""
    recipe, catalog = RECIPES[settings.recipe], dataset.catalog
    schema = Schema.learn(dataset, knowledge=settings.knowledge, words=recipe.words, recent=recipe.recent)
    links = schema.links(catalog, np.arange(len(catalog)), dataset.profiles)
    features, embedded = Features.learn(schema, catalog, links, rng, text_width=recipe.text_width)
    identities = identities_of(schema, dataset.like_counts(), links)
    stems = None if recipe.leaves else stems_of(schema, catalog, links)
    if X.get("nocomplex"): embedded = embedded * 0
    return Nodes(schema, features, identities, stems, recipe.blank_people), embedded


def _questions(settings: GInRec, aside: Profiles, dataset: Dataset, rng: np.random.Generator) -> Questions:
    """What each recipe is meant for: histories of any length, or a random 80% of one."""
    items = np.arange(len(dataset.catalog))
    if RECIPES[settings.recipe].rehearses:
        return Questions(*rehearse(aside.take(np.arange(2000) % len(aside)), rng), items)
    return Questions.of(aside, random_share(aside, 0.8, rng), items)


def _squares(tensors: list[torch.Tensor]) -> torch.Tensor | int:
    return sum(tensor.square().sum() for tensor in tensors)
