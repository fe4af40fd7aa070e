"""The models of an evaluation: the baseline, a label for each, and what each is in a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import cleandoc
from itertools import count

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Model, Task
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.evaluation.measures import error_line
from newcomer.evaluation.split import EvaluationConfig
from newcomer.models import registry
from newcomer.models.spec import build_model, to_spec

_COMPARED_WITH_DEFAULT = {"ranking": ("ease", "als"), "rating": ()}
# Each item counts as having this many more ratings at the overall mean.
_DAMPING = 5
_FEDERATED = "Trained without collecting histories."
_DESCRIPTIONS = {
    "blend": "Combines many signals, such as likes, text and attributes, with a trained ranker.",
    "ginrec": "A neural network over the graph of users, items and their attributes.",
    "popular": "The most liked items, the same for everyone.",
    "trending": "The items that were liked most of late, the same for everyone.",
    "session-knn": "What others liked lately in visits like this person's.",
    "content": "Items whose text and attributes are like those of what a person liked.",
    "ease": "Learns how much a like of each item predicts a like of every other.",
    "knn": "Items that are liked by the same people as what a person liked.",
    "als": "Learns a few numbers for each item and each person's taste (matrix factorisation).",
    "bpr-mf": "Matrix factorisation that learns to put liked items above the others.",
    "graphsage": "Finds similar items with a neural network over their attributes and links.",
    "pinsage": "A neural network over items' content and the items that are liked with them.",
    "idcf": "Describes a person as a mixture of well-known users.",
    "private": f"Learns from a few sums with noise, which hides each user. {_FEDERATED}",
    "fr-csu": f"Made for new users, from their attributes and first events. {_FEDERATED}",
    "fedmf": f"Matrix factorisation. {_FEDERATED}",
    "fedncf": f"A neural network over users and items. {_FEDERATED}",
    "fedmvmf": f"Matrix factorisation that also reads attributes. {_FEDERATED}",
    "feddcn": f"A deep and cross network over attributes and content. {_FEDERATED}",
    "fedwdr": f"A wide and deep network over attributes and content. {_FEDERATED}",
    "fedppr": f"Matches a person's attributes to items' content. {_FEDERATED}",
    "ifedncf": f"A neural network that also reads items' content. {_FEDERATED}",
    "ipfedrec": f"Each person's own scoring of items and their content. {_FEDERATED}",
}
UNDESCRIBED = "Your own model."


class Average(Model):
    """Each item's mean rating, the same for everyone."""

    name = "average"
    tasks = ("rating",)
    personal = False

    task: Task = "rating"

    def fit(self, dataset: Dataset) -> Scorer:
        rated, size = dataset.profiles.rated, len(dataset.catalog) + 1
        sums = np.bincount(rated.items, rated.ratings, size)
        counts = np.bincount(rated.items, minlength=size)
        return _AverageScorer(
            (sums + _DAMPING * sums.sum() / max(counts.sum(), 1)) / (counts + _DAMPING)
        )


@dataclass(frozen=True, eq=False)
class _AverageScorer(Scorer):
    """The last entry is the overall mean, and stands for every new item."""

    means: Floats

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return np.tile(self.means.take(items, mode="clip"), (len(profiles), 1))


def load_models(
    specs: Sequence[str | Model], config: EvaluationConfig
) -> tuple[dict[str, Model], dict[str, str]]:
    """The baseline and then the models, and the error of each that could not be loaded."""
    baseline = Average() if config.task == "rating" else "popular"
    usual = (registry.DEFAULTS[config.task], *_COMPARED_WITH_DEFAULT[config.task])
    models: dict[str, Model] = {}
    unloaded = {}
    for spec in (baseline, *(specs or usual)):
        try:
            label, model = _labelled(spec, config)
        except InputError:
            raise
        except Exception as error:  # Another package's entry point may be broken.
            unloaded[str(spec)] = error_line(error)
            continue
        if not any(model == models[taken] for taken in models if taken.startswith(label)):
            numbered = (label if n == 1 else f"{label} ({n})" for n in count(1))
            models[next(free for free in numbered if free not in models)] = model
    return models, unloaded


def _labelled(spec: str | Model, config: EvaluationConfig) -> tuple[str, Model]:
    """A spec is its own label. A model keeps a seed that it was given, or takes the split's."""
    ready = isinstance(spec, Model) and spec.task == config.task
    model = build_model(spec, task=None if ready else config.task)
    label = spec.strip() if isinstance(spec, str) else to_spec(model)
    if "seed" not in model.model_fields_set:
        model = model.model_copy(update={"seed": config.seed})
    return label, model


def description(model: Model) -> str:
    """For a model that is not built in, the first line of its docstring."""
    if model.name in _DESCRIPTIONS and is_registered(model):
        return _DESCRIPTIONS[model.name]
    return cleandoc(type(model).__doc__ or UNDESCRIBED).partition("\n")[0]


def is_registered(model: Model) -> bool:
    """Whether `fit` would find this very model by its name."""
    return model.name in registry.names() and registry.find(model.name) is type(model)
