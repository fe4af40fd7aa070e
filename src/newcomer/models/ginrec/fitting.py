"""Training GInRec. Both recipes take these steps."""

from functools import partial

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models.ginrec import weights
from newcomer.models.ginrec.graph import Graph
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.nodes import Nodes
from newcomer.models.ginrec.objective import Objective
from newcomer.models.ginrec.recipes import RECIPES
from newcomer.models.ginrec.scorer import GInRecScorer
from newcomer.training.loop import train
from newcomer.training.rehearsal import rehearse
from newcomer.training.validation import Questions, random_share, set_users_aside

# Data with too few people to tell when to stop is small enough to be learned in this many steps.
_UNVALIDATED_STEPS = 200
_QUESTIONS, _PANEL = 2000, 768


def fit(settings: GInRec, dataset: Dataset) -> GInRecScorer:
    rng, recipe = np.random.default_rng(settings.seed), RECIPES[settings.recipe]
    nodes, embedded = Nodes.learn(dataset, recipe, settings.knowledge, rng)
    rest, aside = set_users_aside(dataset, rng)
    graph = Graph.of(nodes, rest, embedded)
    network = weights.initial(settings, graph, rng)
    questions = None if aside is None else _questions(settings, aside, dataset, rng)
    if questions is None and recipe.rehearses:
        settings = settings.model_copy(update={"steps": min(settings.steps, _UNVALIDATED_STEPS)})

    def validate(questions: Questions) -> float:
        return float(questions.ndcg(GInRecScorer.of(weights.in_numpy(network), graph)).mean())

    train(
        settings,
        weights.tensors_of(network),
        Objective(settings, network, graph, rng),
        None if questions is None else partial(validate, questions),
        averaged=recipe.rehearses,
    )
    # The network is inductive, so the people set aside join the graph without training.
    scorer = GInRecScorer.of(weights.in_numpy(network), Graph.of(nodes, dataset, embedded))
    if not (recipe.rehearses and settings.knowledge):
        return scorer
    likes = dataset.profiles.likes
    panel, _ = rehearse(likes.take(rng.choice(np.flatnonzero(likes.lengths), _PANEL)), rng)
    return scorer.with_lookalikes(dataset, panel, rng)


def _questions(
    settings: GInRec, aside: Profiles, dataset: Dataset, rng: np.random.Generator
) -> Questions:
    """What each recipe is meant for: histories of any length, or a random 80% of one."""
    items = np.arange(len(dataset.catalog))
    if RECIPES[settings.recipe].rehearses:
        return Questions(*rehearse(aside.take(np.arange(_QUESTIONS) % len(aside)), rng), items)
    return Questions.of(aside, random_share(aside, 0.8, rng), items)
