"""The models of an evaluation, each under a label of its own."""

from collections.abc import Sequence
from itertools import count

from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.evaluation.average import Average
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.trial import explain
from newcomer.models import registry
from newcomer.models.spec import choose, describe

_RIVALS = {"ranking": ("ease", "als"), "rating": ()}
_FEDERATED_AND_CENTRAL = ("fr-csu", "fedmf", "als")


def enter(specs: Sequence[str | Model], plan: Plan) -> tuple[dict[str, Model], dict[str, str]]:
    """The baseline and then the models, and the error of each that could not be loaded."""
    baseline = Average() if plan.task == "rating" else "popular"
    usual = (registry.DEFAULTS[plan.task], *_RIVALS[plan.task])
    wanted = specs or (_FEDERATED_AND_CENTRAL if plan.protocol == "fr-csu" else usual)
    models: dict[str, Model] = {}
    unloaded = {}
    for spec in (baseline, *wanted):
        try:
            label, model = _labelled(spec, plan)
        except InputError:
            raise
        except Exception as error:  # Another package's entry point may be broken.
            unloaded[str(spec)] = explain(error)
            continue
        if not any(model == models[taken] for taken in models if taken.startswith(label)):
            numbered = (label if n == 1 else f"{label} ({n})" for n in count(1))
            models[next(free for free in numbered if free not in models)] = model
    return models, unloaded


def _labelled(spec: str | Model, plan: Plan) -> tuple[str, Model]:
    """A spec is its own label. A model keeps a seed that it was given, or takes the plan's."""
    ready = isinstance(spec, Model) and spec.task == plan.task
    model = choose(spec, task=None if ready else plan.task)
    label = spec.strip() if isinstance(spec, str) else describe(model)
    if "seed" not in model.model_fields_set:
        model = model.model_copy(update={"seed": plan.seed})
    return label, model
