"""Training GInRec. Both recipes take these steps."""

from functools import partial
from importlib.util import find_spec

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.graph.torch_ops import TorchOps
from newcomer.models.ginrec import weights
from newcomer.models.ginrec.graph import Graph
from newcomer.models.ginrec.model import GInRec
from newcomer.models.ginrec.network import Network
from newcomer.models.ginrec.nodes import Nodes
from newcomer.models.ginrec.objective import Objective
from newcomer.models.ginrec.recipes import RECIPES
from newcomer.models.ginrec.scorer import GInRecScorer
from newcomer.training.device import CPU, tensors_on
from newcomer.training.loop import train
from newcomer.training.rehearsal import rehearse
from newcomer.training.run import Run
from newcomer.training.validation import Questions, random_share, set_users_aside

# Data with too few people to tell when to stop is small enough to be learned in this many steps.
_UNVALIDATED_STEPS = 200
_QUESTIONS, _PANEL = 2000, 768


def fit(settings: GInRec, dataset: Dataset, run: Run) -> GInRecScorer:
    recipe = RECIPES[settings.recipe]
    of_nodes, of_training, of_lookalikes = np.random.default_rng(settings.seed).spawn(3)
    learn = partial(Nodes.learn, dataset, recipe, settings.knowledge, of_nodes)
    # ComplEx's vectors vary by processor.
    nodes, embedded = run.crew.from_first(partial(run.keeper.groundwork, learn))
    with tensors_on(run.device):
        network = _trained(settings, dataset, nodes, embedded, of_training, run)
    # The network is inductive, so the people set aside join the graph without training.
    scorer = GInRecScorer.of(network, Graph.of(nodes, dataset, embedded))
    if not (recipe.rehearses and settings.knowledge):
        return scorer
    likes, rng = dataset.profiles.likes, of_lookalikes
    panel, _ = rehearse(likes.take(rng.choice(np.flatnonzero(likes.lengths), _PANEL)), rng)
    return scorer.with_lookalikes(dataset, panel, rng)


def _trained(
    settings: GInRec,
    dataset: Dataset,
    nodes: Nodes,
    embedded: Floats,
    rng: np.random.Generator,
    run: Run,
) -> Network:
    rest, aside = set_users_aside(dataset, rng)
    graph, rehearses = Graph.of(nodes, rest, embedded), RECIPES[settings.recipe].rehearses
    network = weights.initial(settings, graph, rng)
    questions = None if aside is None else _questions(settings, aside, dataset, rng)
    if questions is None and rehearses:
        settings = settings.model_copy(update={"steps": min(settings.steps, _UNVALIDATED_STEPS)})

    def validate(questions: Questions) -> float:
        return float(questions.ndcg(GInRecScorer.of(weights.in_numpy(network), graph)).mean())

    train(
        settings,
        weights.tensors_of(network),
        Objective(settings, network, graph, rng, _ops_on(run.device)),
        None if questions is None else partial(validate, questions),
        averaged=rehearses,
        batches=settings.batches or run.crew.size,
        run=run,
    )
    return weights.in_numpy(network)


def _ops_on(device: str) -> type[TorchOps]:
    if device == CPU:
        return TorchOps
    if find_spec("triton") is None:
        raise InputError("ginrec needs Triton on a GPU", "Install the extra newcomer[gpu].")
    from newcomer.graph.gpu_ops import GpuOps

    return GpuOps


def _questions(
    settings: GInRec, aside: Profiles, dataset: Dataset, rng: np.random.Generator
) -> Questions:
    """What each recipe is meant for: histories of any length, or a random 80% of one."""
    items = np.arange(len(dataset.catalog))
    if RECIPES[settings.recipe].rehearses:
        return Questions(*rehearse(aside.take(np.arange(_QUESTIONS) % len(aside)), rng), items)
    return Questions.of(aside, random_share(aside, 0.8, rng), items)
