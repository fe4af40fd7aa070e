"""Recommendations from the first click.

The names in `__all__` are the public library. Every submodule is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from newcomer.core.cpus import configure_threads

if TYPE_CHECKING:
    from newcomer.core.dataset import Dataset
    from newcomer.core.errors import InputError, NewcomerWarning
    from newcomer.core.model import Model
    from newcomer.core.profiles import Profiles
    from newcomer.core.scorer import Scorer
    from newcomer.data.frames import from_frames
    from newcomer.evaluation.evaluate import evaluate
    from newcomer.recommender.fitting import fit
    from newcomer.recommender.recommender import Recommender, load

__all__ = [
    "Dataset",
    "InputError",
    "Model",
    "NewcomerWarning",
    "Profiles",
    "Recommender",
    "Scorer",
    "evaluate",
    "fit",
    "from_frames",
    "load",
]

configure_threads()

# Each name is imported on first use, so that `import newcomer` and `--help` start at once.
_HOMES = {
    "Dataset": "core.dataset",
    "InputError": "core.errors",
    "Model": "core.model",
    "NewcomerWarning": "core.errors",
    "Profiles": "core.profiles",
    "Recommender": "recommender.recommender",
    "Scorer": "core.scorer",
    "evaluate": "evaluation.evaluate",
    "fit": "recommender.fitting",
    "from_frames": "data.frames",
    "load": "recommender.recommender",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'newcomer' has no attribute {name!r}")
    return getattr(import_module(f"newcomer.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
