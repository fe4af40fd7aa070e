"""A search for a model's best settings, by Optuna, that never sees what `evaluate` holds out."""

import json
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import FrozenTrial, TrialState

from newcomer.core.catalog import Ids
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, NewcomerWarning, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Between, Model
from newcomer.core.progress import progress
from newcomer.evaluation.measures import run_model
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig, Group, Split
from newcomer.models.spec import build_model, parse, to_spec, write_settings
from newcomer.training.run import GradientModel

# Successive halving's rungs, in sixteenths of a full fit. The best quarter climbs from each.
_RUNGS, _REDUCTION = (1, 4, 16), 4
_RANDOM_TRIALS = 6
# Raise it when a trial's score changes its meaning, so that old journals are kept apart.
_JOURNAL_VERSION = 1
_JOURNAL_LINE_START = b'{"op_code"'
_MOST_USERS = 2000

_Range = Between | list[str] | list[int]


@dataclass(frozen=True)
class SearchSpace:
    """A model, and the ranges of the settings that its spec left open."""

    spec: str
    config: EvaluationConfig
    ranges: dict[str, _Range]

    @classmethod
    def of(cls, spec: str, config: EvaluationConfig) -> "SearchSpace":
        kind, fixed = parse(spec)
        ranges = {key: span for key, span in kind.search.items() if key not in fixed}
        space = cls(spec, config, ranges)
        space.model({})  # A bad spec is refused first.
        if not ranges:
            cure = f"Leave one of these out of --model: {', '.join(kind.search)}."
            raise InputError(f"{spec} has no settings to tune", cure if kind.search else "")
        return space

    def model(self, settings: dict[str, Any]) -> Model:
        return build_model(
            self.spec, task=self.config.task, seed=self.config.seed, settings=settings
        )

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


@dataclass(frozen=True)
class TuningResult:
    """The best model so far. Scores are means of `metric` over the validation `groups`."""

    model: Model
    metric: str
    groups: list[str]
    score: float
    default_score: float
    finished: int
    pruned: int
    failed: int


def tune(
    space: SearchSpace, dataset: Dataset, out: Path, *, seconds: float, trials: int
) -> TuningResult:
    """Try settings for `seconds`, or until the journal has `trials`, and keep the best in `out`.

    The defaults are always tried to the end. No other fit starts once the time is up.
    """
    deadline = time.monotonic() + seconds
    split = validation_split(dataset, space.config, space.model({}))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    tuner = _Tuner(space, split, _study(space, split, journal_of(out)))
    if not tuner.trials(TrialState.COMPLETE):
        tuner.try_defaults()
    best = tuner.save(out)
    with progress(f"Tuning {best.model.name}", trials, "trial") as bar, warnings.catch_warnings():
        # The defaults have already given whatever warnings the data calls for.
        warnings.simplefilter("ignore", NewcomerWarning)
        while (ended := best.finished + best.pruned + best.failed) < trials:
            bar.set_postfix_str(f"best {best.metric} {best.score:.4f}", refresh=False)
            bar.update(ended - bar.n)
            if time.monotonic() >= deadline or not tuner.try_another(deadline):
                break
            best = tuner.save(out)
    if failed := tuner.trials(TrialState.FAIL):
        warn(f"{len(failed)} of the trials failed. The last: {failed[-1].user_attrs['error']}")
    return best


def rungs(model: Model) -> Iterator[tuple[int, Model]]:
    """Each rung, and the model with that rung's share of its training. The last is the model."""
    if isinstance(model, GradientModel):
        for rung in _RUNGS[:-1]:
            share = rung / _RUNGS[-1]
            steps = max(int(model.steps * share), 1)
            seconds = model.seconds and model.seconds * share
            yield rung, model.model_copy(update={"steps": steps, "seconds": seconds})
    yield _RUNGS[-1], model


@dataclass(frozen=True)
class _Tuner:
    space: SearchSpace
    split: Split
    study: optuna.Study

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def try_defaults(self) -> None:
        defaults = self.space.defaults()
        self.study.enqueue_trial(defaults)
        trial = self._ask(defaults)
        for rung, model in rungs(self.space.model({})):
            trial.report(score := self._score(model), rung)
            if rung < _RUNGS[-1]:
                trial.should_prune()  # Only asking enters it at the rung, for others to beat.
        self.study.tell(trial, score)

    def try_another(self, deadline: float) -> bool:
        """False if the time ran out first. Such a trial, like a killed one, counts for nothing."""
        ended = len(self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))
        # A seed for each trial, so that a resumed search does not draw the first ones again.
        [seed] = np.random.SeedSequence([self.space.config.seed, ended]).generate_state(1).tolist()
        self.study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=False, constant_liar=False
        )
        trial = self._ask(self.space.ranges)
        try:
            for rung, model in rungs(self.space.drawn(trial.params)):
                trial.report(score := self._score(model), rung)
                if rung == _RUNGS[-1]:
                    self.study.tell(trial, score)
                elif trial.should_prune():
                    self.study.tell(trial, state=TrialState.PRUNED)
                    break
                elif time.monotonic() >= deadline:
                    return False
        except InputError as error:
            trial.set_user_attr("error", str(error))
            self.study.tell(trial, state=TrialState.FAIL)
        return True

    def save(self, out: Path) -> TuningResult:
        finished, best = self.trials(TrialState.COMPLETE), self.study.best_trial
        tuned = TuningResult(
            self.space.drawn(best.params),
            self.space.config.headline,
            [group.name for group in self.split.groups],
            best.values[0],
            finished[0].values[0],
            len(finished),
            len(self.trials(TrialState.PRUNED)),
            len(self.trials(TrialState.FAIL)),
        )
        notes = {key: value for key, value in vars(tuned).items() if key != "model"}
        write_settings(tuned.model, out, notes)
        return tuned

    def _ask(self, keys: Iterable[str]) -> optuna.Trial:
        return self.study.ask({key: _distribution(self.space.ranges[key]) for key in keys})

    def _score(self, model: Model) -> float:
        config = self.space.config
        run = run_model(model, self.split, config)
        if run.error:
            raise InputError(f"{to_spec(model)} failed: {run.error.removesuffix('.')}")
        return fmean(each.means[config.headline].value for each in run.measurements.values())


def _study(space: SearchSpace, split: Split, journal: Path) -> optuna.Study:
    """A journal holds a study for each model, space and split, named by their fingerprint."""
    model = space.model({})
    search = [model.name, model.model_dump(mode="json"), space.ranges, space.config.model_dump()]
    return optuna.create_study(
        storage=_open_journal(journal),
        study_name=fingerprint([_JOURNAL_VERSION, search, split, split.catalog.encoders()]),
        direction="minimize" if space.config.task == "rating" else "maximize",
        pruner=optuna.pruners.SuccessiveHalvingPruner(_RUNGS[0], _REDUCTION),
        load_if_exists=True,
    )


def _holds(span: _Range, value: object) -> bool:
    if isinstance(span, Between):
        return isinstance(value, int | float) and span.low <= value <= span.high
    return value in span


def _distribution(span: _Range) -> distributions.BaseDistribution:
    match span:
        case Between(int(low), int(high), log):
            return distributions.IntDistribution(low, high, log)
        case Between(low, high, log):
            return distributions.FloatDistribution(low, high, log)
    return distributions.CategoricalDistribution(span)


def validation_split(dataset: Dataset, config: EvaluationConfig, model: Model) -> Split:
    """What `evaluate` would train on, split once more in the same way."""
    [test] = make_splits(dataset, config)
    # With the same seed, the next users drawn would be those whose histories were just cut.
    [split] = make_splits(test.train, config.model_copy(update={"seed": config.seed ^ 0x9E3779B9}))
    groups = [group for group in split.groups if group]
    fair = [group for group in groups if model.places_new_items or not group.arrivals]
    return replace(split, groups=tuple(map(_thinned, fair or groups)))


def _thinned(group: Group) -> Group:
    """People come in random order, so the first few are a fair sample."""
    first = np.arange(min(len(group), _MOST_USERS))
    users = Ids(tuple(group.users.take(first)))
    return replace(
        group, users=users, shown=group.shown.take(first), wanted=group.wanted.take(first)
    )


def journal_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.journal")


def _open_journal(path: Path) -> JournalStorage:
    cure = "Delete it to start again, or choose another --out."
    try:
        with path.open("a+b") as file:
            file.seek(0)
            *lines, unfinished = file.read().split(b"\n")
            if not _JOURNAL_LINE_START.startswith(unfinished[: len(_JOURNAL_LINE_START)]):
                raise ValueError(unfinished)
            # Optuna would pass over a bad last line now, and stumble on it after the next one.
            for line in lines:
                json.loads(line)["op_code"]
            # A run that was killed may have left half a line.
            if unfinished:
                file.truncate(file.tell() - len(unfinished))
        return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", cure, path) from error
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        raise InputError("is not a tuning journal, or is damaged", cure, path) from error
