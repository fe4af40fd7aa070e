"""The parts of newcomer that a plain install leaves out."""

import shlex
import sys
from importlib.util import find_spec

from newcomer.core.errors import InputError

_NAMES = {"torch": "PyTorch", "flwr": "Flower", "sklearn": "scikit-learn"}


def require(what: str, extra: str, *modules: str) -> None:
    """Say how to get the `modules` that `what` needs, if one is missing. None is imported."""
    for module in modules:
        if find_spec(module) is None:
            name = _NAMES.get(module, module.replace("_", "-"))
            # This Python has newcomer, so pip adds the extra to it, wherever it came from.
            command = shlex.join([sys.executable, "-m", "pip", "install", f"newcomer[{extra}]"])
            raise InputError(f"{what} needs {name}, which is not installed", f"Run: {command}")
