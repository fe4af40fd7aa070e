"""Fitting one model on a split and asking it about every group, whatever goes wrong."""

import time
from dataclasses import dataclass, field

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.errors import InputError
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.evaluation.measures import Outcome, measure
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.split import Split


@dataclass
class Trial:
    """`outcomes` lacks the groups that are empty, and those that `error` kept it from."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    error: str | None = None


def run_trial(model: Model, split: Split, plan: Plan) -> Trial:
    trial = Trial()
    try:
        _fill(trial, model, split, plan)
    except (Exception, SystemExit) as error:  # The model may be anyone's.
        trial.error = explain(error)
    return trial


def explain(error: BaseException) -> str:
    """On one line, with nothing in it that a terminal would obey."""
    words = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in " ".join(words.split()))


def _fill(trial: Trial, model: Model, split: Split, plan: Plan) -> None:
    model.memory(split.train).check(f"fitting {model.name} on this data")
    start, cpu_start = time.perf_counter(), time.process_time()
    fitted = model.fit(split.refit if split.refit and model.transductive else split.train)
    trial.fit_seconds = time.perf_counter() - start
    trial.fit_cpu_seconds = time.process_time() - cpu_start

    groups = [group for group in split.groups if group]
    scorers = {False: _Checked(fitted, len(split.catalog))}
    with progress(f"Scoring {model.name}", len(groups), "group") as bar:
        for group in groups:
            if group.arrivals not in scorers:
                scorers[True] = _with_arrivals(model, fitted, split)
            trial.outcomes[group.name] = measure(scorers[group.arrivals], group, plan)
            bar.update()


def _with_arrivals(model: Model, fitted: Scorer, split: Split) -> "_Checked":
    updated = fitted.updated(*split.arrivals())
    unaware = updated is fitted and not model.places_new_items and model.task == "ranking"
    return _Checked(updated, len(split.train.catalog if unaware else split.catalog))


@dataclass(frozen=True, eq=False)
class _Checked(Scorer):
    """Holds a scorer to its contract, and ranks last the items from position `known` on."""

    scorer: Scorer
    known: int

    def shortlisted(
        self, profiles: Profiles, items: Ints, barred: tuple[Ints, Ints], k: int
    ) -> Floats:
        has_own = type(self.scorer).shortlisted is not Scorer.shortlisted
        if has_own and items.max() < self.known:
            return self.scorer.shortlisted(profiles, items, barred, k)
        return super().shortlisted(profiles, items, barred, k)

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        asked = items[items < self.known]
        shape = (len(profiles), len(asked))
        given = np.asarray(self.scorer.score(profiles, asked)) if len(asked) else np.zeros(shape)
        if given.shape != shape:
            raise ValueError(f"score() gave an array of shape {given.shape}, not {shape}")
        if not np.isfinite(given).all():
            raise ValueError("score() gave scores that are NaN or infinite")
        kind = np.result_type(given, np.float32)
        scores = np.empty((len(profiles), len(items)), kind)
        scores[:, : len(asked)], scores[:, len(asked) :] = given, np.finfo(np.float32).min
        return scores
