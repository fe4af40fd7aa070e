"""All the trials of one evaluation, and the tables that sum them up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import median
from typing import NamedTuple

from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.evaluation.breakdowns import bins
from newcomer.evaluation.measures import Outcome, metric_names
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.split import Group, Split
from newcomer.evaluation.statistics import ALPHA, Estimate, estimate_means, holm, paired_p
from newcomer.evaluation.trial import Trial


class Result(NamedTuple):
    model: str
    group: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int


class Breakdown(NamedTuple):
    model: str
    group: str
    metric: str
    by: str
    bin: str
    value: float | None
    low: float | None
    high: float | None
    n: int


class Comparison(NamedTuple):
    """`difference` is the model's value less the other's."""

    model: str
    other: str
    group: str
    metric: str
    difference: float
    p: float
    p_holm: float
    significant: bool


class Cost(NamedTuple):
    model: str
    split: str
    fit_seconds: float | None
    fit_cpu_seconds: float | None
    ms_per_user: float | None


@dataclass(frozen=True)
class Study:
    """`models` are keyed by label, the baseline first. Each has a trial for each split.

    `unloaded` gives the error of each model that could not even be loaded.
    """

    dataset: Dataset
    plan: Plan
    splits: list[Split]
    models: dict[str, Model]
    trials: dict[str, list[Trial]]
    unloaded: dict[str, str]

    @property
    def baseline(self) -> str:
        return next(iter(self.models))

    @property
    def groups(self) -> list[Group]:
        return [group for split in self.splits for group in split.groups]

    @property
    def failures(self) -> dict[str, str]:
        errors = ((label, trial.error) for label, row in self.trials.items() for trial in row)
        return self.unloaded | {label: error for label, error in errors if error}

    @cached_property
    def finished(self) -> list[str]:
        """The models that answered for every group, and so may be chosen."""
        return [label for label in self.models if label not in self.failures]

    def best_first(self, headlines: Mapping[str, float]) -> list[str]:
        return sorted(headlines, key=headlines.__getitem__, reverse=self.plan.task == "ranking")

    def compared(self, label: str, other: str | None, group: Group) -> int:
        """1 if `label` is clearly better than `other`, -1 if it is clearly worse, or else 0."""
        wins = self._clear_wins
        return ((group.name, label, other) in wins) - ((group.name, other, label) in wins)

    @cached_property
    def _clear_wins(self) -> set[tuple[str, str, str]]:
        return {
            (test.group, test.model, test.other)
            if (test.difference > 0) == (self.plan.task == "ranking")
            else (test.group, test.other, test.model)
            for test in self.comparisons
            if test.significant and test.metric == self.plan.headline
        }

    def outcomes(self, group: Group) -> dict[str, Outcome]:
        """Of the models that answered for this group."""
        return {
            label: trial.outcomes[group.name]
            for label, row in self.trials.items()
            for trial in row
            if group.name in trial.outcomes
        }

    def headlines(self, group: Group) -> dict[str, Estimate]:
        return {label: o.estimates[self.plan.headline] for label, o in self.outcomes(group).items()}

    @cached_property
    def results(self) -> list[Result]:
        """An empty group has rows with no value. A model has no rows where it failed."""
        rows = []
        for label in self.models:
            for group in self.groups:
                outcome = self.outcomes(group).get(label)
                if outcome or (not group and label not in self.failures):
                    for metric in metric_names(group, self.plan):
                        estimate = outcome.estimates[metric] if outcome else Estimate()
                        rows.append(Result(label, group.name, metric, *estimate, len(group)))
        return rows

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        """For the groups whose histories differ in length."""
        rows, metric = [], self.plan.headline
        for split in self.splits:
            for group in split.groups:
                outcomes = self.outcomes(group)
                if group.clicks is not None or not outcomes:
                    continue
                for by, name, people in bins(group.shown, split.train):
                    means = [outcome.means[metric].take(people) for outcome in outcomes.values()]
                    estimates = estimate_means(means, self.plan.seed)
                    rows += [
                        Breakdown(label, group.name, metric, by, name, *estimate, len(people))
                        for label, estimate in zip(outcomes, estimates, strict=True)
                    ]
        return rows

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Every pair of models in every group. Each metric's tests are corrected together."""
        families: dict[str, list[tuple[str, str, str, str, float, float]]] = {}
        for group in self.groups:
            for (other, theirs), (label, ours) in combinations(self.outcomes(group).items(), 2):
                for metric, mean in ours.means.items():
                    gap = (ours.estimates[metric].value or 0) - (
                        theirs.estimates[metric].value or 0
                    )
                    p = paired_p(mean.totals, theirs.means[metric].totals)
                    test = (label, other, group.name, metric, gap, p)
                    families.setdefault(metric, []).append(test)
        return [
            Comparison(*test, p_holm, p_holm < ALPHA)
            for tests in families.values()
            for test, p_holm in zip(tests, holm([test[-1] for test in tests]), strict=True)
        ]

    @cached_property
    def costs(self) -> list[Cost]:
        rows = []
        for label, trials in self.trials.items():
            for split, trial in zip(self.splits, trials, strict=True):
                sizes = {group.name: len(group) for group in split.groups}
                seconds = [o.seconds / sizes[name] for name, o in trial.outcomes.items()]
                # The median, since the very first group also pays for loading compiled code.
                each = 1000 * median(seconds) if seconds else None
                rows.append(Cost(label, split.name, trial.fit_seconds, trial.fit_cpu_seconds, each))
        return rows
