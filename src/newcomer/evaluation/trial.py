from types import SimpleNamespace
from typing import Any

from newcomer.evaluation.measures import run_model


def run_trial(*arguments: Any) -> SimpleNamespace:
    run = run_model(*arguments)
    return SimpleNamespace(outcomes=run.measurements, **vars(run))
