"""Running trials by successive halving, and keeping the best."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, NewcomerWarning, warn
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Model
from newcomer.core.progress import progress
from newcomer.evaluation.split import Split
from newcomer.evaluation.trial import run_trial
from newcomer.evaluation.tuning.journal import journal_of, open_journal
from newcomer.evaluation.tuning.search import Search
from newcomer.evaluation.tuning.validation import validation_split
from newcomer.models.spec import describe, write_settings
from newcomer.training.schedule import GradientModel

# Successive halving's rungs, in sixteenths of a full fit. The best quarter climbs from each.
_RUNGS, _REDUCTION = (1, 4, 16), 4
_RANDOM_TRIALS = 6
# Raise it when a trial's score changes its meaning, so that old journals are kept apart.
_JOURNAL_VERSION = 1


@dataclass(frozen=True)
class Tuned:
    """The best model so far. Scores are means of `metric` over the validation `groups`."""

    model: Model
    metric: str
    groups: list[str]
    score: float
    default_score: float
    finished: int
    pruned: int
    failed: int


def tune(search: Search, dataset: Dataset, out: Path, *, seconds: float, trials: int) -> Tuned:
    """Try settings for `seconds`, or until the journal has `trials`, and keep the best in `out`.

    The defaults are always tried to the end. No other fit starts once the time is up.
    """
    deadline = time.monotonic() + seconds
    split = validation_split(dataset, search.plan, search.model({}))
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    session = _Session(search, split, _study(search, split, journal_of(out)))
    if not session.trials(TrialState.COMPLETE):
        session.try_defaults()
    best = session.save(out)
    with progress(f"Tuning {best.model.name}", trials, "trial") as bar, warnings.catch_warnings():
        # The defaults have already given whatever warnings the data calls for.
        warnings.simplefilter("ignore", NewcomerWarning)
        while (ended := best.finished + best.pruned + best.failed) < trials:
            bar.set_postfix_str(f"best {best.metric} {best.score:.4f}", refresh=False)
            bar.update(ended - bar.n)
            if time.monotonic() >= deadline or not session.try_another(deadline):
                break
            best = session.save(out)
    if failed := session.trials(TrialState.FAIL):
        warn(f"{len(failed)} of the trials failed. The last: {failed[-1].user_attrs['error']}")
    return best


def rungs(model: Model) -> Iterator[tuple[int, Model]]:
    """Each rung, and the model with that rung's share of its training. The last is the model."""
    if isinstance(model, GradientModel):
        for rung in _RUNGS[:-1]:
            share = rung / _RUNGS[-1]
            steps, seconds = max(int(model.steps * share), 1), model.seconds
            yield (
                rung,
                model.model_copy(update={"steps": steps, "seconds": seconds and seconds * share}),
            )
    yield _RUNGS[-1], model


@dataclass(frozen=True)
class _Session:
    search: Search
    split: Split
    study: optuna.Study

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states)

    def try_defaults(self) -> None:
        defaults = self.search.defaults()
        self.study.enqueue_trial(defaults)
        trial = self.study.ask()
        for key in defaults:
            self.search.suggest(trial, key)
        for rung, model in rungs(self.search.model({})):
            trial.report(score := self._score(model), rung)
            if rung < _RUNGS[-1]:
                trial.should_prune()  # Only asking enters it at the rung, for others to beat.
        self.study.tell(trial, score)

    def try_another(self, deadline: float) -> bool:
        """False if the time ran out first. Such a trial, like a killed one, counts for nothing."""
        ended = len(self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL))
        # A seed for each trial, so that a resumed search does not draw the first ones again.
        [seed] = np.random.SeedSequence([self.search.plan.seed, ended]).generate_state(1).tolist()
        self.study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=seed, multivariate=False, constant_liar=False
        )
        trial = self.study.ask()
        for key in self.search.ranges:
            self.search.suggest(trial, key)
        try:
            for rung, model in rungs(self.search.drawn(trial.params)):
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

    def save(self, out: Path) -> Tuned:
        finished, best = self.trials(TrialState.COMPLETE), self.study.best_trial
        tuned = Tuned(
            self.search.drawn(best.params),
            self.search.plan.headline,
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

    def _score(self, model: Model) -> float:
        plan = self.search.plan
        tried = run_trial(model, self.split, plan)
        if tried.error:
            raise InputError(f"{describe(model)} failed: {tried.error.removesuffix('.')}")
        return fmean(each.estimates[plan.headline].value or 0.0 for each in tried.outcomes.values())


def _study(search: Search, split: Split, journal: Path) -> optuna.Study:
    """A journal holds a study for each question that was asked, named by its fingerprint."""
    model, text = search.model({}), split.catalog.text
    question = [model.name, model.model_dump(mode="json"), search.ranges, search.plan.model_dump()]
    return optuna.create_study(
        storage=open_journal(journal),
        study_name=fingerprint([_JOURNAL_VERSION, question, split, text and text.model]),
        direction="minimize" if search.plan.task == "rating" else "maximize",
        pruner=optuna.pruners.SuccessiveHalvingPruner(_RUNGS[0], _REDUCTION),
        load_if_exists=True,
    )
