"""What tuning may vary: a model's open settings and their ranges."""

from dataclasses import dataclass
from typing import Any

import optuna

from newcomer.core.errors import InputError
from newcomer.core.model import Between, Model
from newcomer.evaluation.plan import Plan
from newcomer.models.spec import choose, parse


@dataclass(frozen=True)
class Search:
    """A model, and the ranges of the settings that its spec left open."""

    spec: str
    plan: Plan
    ranges: dict[str, Between | list[str] | list[int]]

    @classmethod
    def of(cls, spec: str, plan: Plan) -> "Search":
        kind, fixed = parse(spec)
        search = cls(spec, plan, {key: kind.search[key] for key in kind.search if key not in fixed})
        search.model({})
        if not search.ranges:
            cure = f"Leave one of these out of --model: {', '.join(kind.search)}."
            raise InputError(f"{spec} has no settings to tune", cure if kind.search else "")
        return search

    def model(self, settings: dict[str, Any]) -> Model:
        return choose(self.spec, task=self.plan.task, seed=self.plan.seed, settings=settings)

    def drawn(self, params: dict[str, Any]) -> Model:
        """The model of a trial, with each drawn number cut to three digits for people to read."""
        defaults = self.defaults()
        return self.model(
            {
                key: float(f"{value:.3g}") if isinstance(value, float) else value
                for key, value in params.items()
                if value != defaults.get(key)
            }
        )

    def defaults(self) -> dict[str, Any]:
        """The defaults that lie within their ranges, which the sampler can learn from."""
        values = self.model({}).model_dump()
        return {key: values[key] for key, span in self.ranges.items() if _holds(span, values[key])}

    def suggest(self, trial: optuna.Trial, key: str) -> None:
        match self.ranges[key]:
            case Between(int(low), int(high), log):
                trial.suggest_int(key, low, high, log=log)
            case Between(low, high, log):
                trial.suggest_float(key, low, high, log=log)
            case choices:
                trial.suggest_categorical(key, choices)


def _holds(span: Between | list[str] | list[int], value: object) -> bool:
    if isinstance(span, Between):
        return isinstance(value, int | float) and span.low <= value <= span.high
    return value in span
