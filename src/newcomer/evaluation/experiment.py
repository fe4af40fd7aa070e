"""Every model's measurements on every split, and the tables that sum them up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from statistics import median

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.fingerprint import fingerprint
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.evaluation.measures import Measurement, ModelRun, metric_names
from newcomer.evaluation.replay import HOUR, Replay
from newcomer.evaluation.split import EvaluationConfig, Group, Split
from newcomer.evaluation.statistics import ALPHA, Estimate, Mean, estimate_means, holm, paired_p

_ESTIMATE = {"value": float, "low": float, "high": float, "n": int}
_TEST = {"difference": float, "p": float, "p_holm": float, "significant": bool}
_COST = {"fit_seconds": float, "fit_cpu_seconds": float, "ms_per_user": float}
_LENGTHS = (0, 5, 10, 20, 50, 100, 200)
_POPULARITY_BINS, _EQUAL_BINS, _PERIODS = 5, 4, 5

# What the users are binned by, the bin's label, and its users.
Bin = tuple[str, str, Ints]


@dataclass(frozen=True)
class Experiment:
    """`models` are keyed by label, the baseline first. Each has a run for each split.

    `unloaded` gives the error of each model that could not even be loaded.
    """

    dataset: Dataset
    config: EvaluationConfig
    splits: list[Split]
    models: dict[str, Model]
    runs: dict[str, list[ModelRun]]
    unloaded: dict[str, str]

    @property
    def baseline(self) -> str:
        return next(iter(self.models))

    @property
    def metric(self) -> str:
        return self.config.headline

    @property
    def ranking(self) -> bool:
        """Whether the task is ranking, in which a higher figure is better."""
        return self.config.task == "ranking"

    @property
    def groups(self) -> list[Group]:
        return [group for split in self.splits for group in split.groups]

    @property
    def failures(self) -> dict[str, str]:
        errors = ((label, run.error) for label, row in self.runs.items() for run in row)
        return self.unloaded | {label: error for label, error in errors if error}

    @cached_property
    def finished(self) -> list[str]:
        """The models that answered for every group, and so may be chosen."""
        return [label for label in self.models if label not in self.failures]

    def best_first(self, headlines: Mapping[str, float]) -> list[str]:
        return sorted(headlines, key=headlines.__getitem__, reverse=self.ranking)

    def ranked(self, group: Group) -> list[str]:
        """The finished models, from best to worst for this group."""
        means = self.means(group)
        return self.best_first({label: mean.value for label, mean in means.items()})

    def compared(self, label: str, other: str | None, group: Group) -> int:
        """1 if `label` is clearly better than `other`, -1 if it is clearly worse, or else 0."""
        wins = self._clear_wins
        return ((group.name, label, other) in wins) - ((group.name, other, label) in wins)

    @cached_property
    def _clear_wins(self) -> set[tuple[str, str, str]]:
        tests = self.comparisons.filter("significant", metric=self.metric)
        return {
            (group, a, b) if (gap > 0) == (self.ranking) else (group, b, a)
            for group, a, b, gap in tests.select("group", "model", "other", "difference").rows()
        }

    def measurements(self, group: Group) -> dict[str, Measurement]:
        """Of the models that answered for this group."""
        return {
            label: run.measurements[group.name]
            for label, row in self.runs.items()
            for run in row
            if group.name in run.measurements
        }

    def means(self, group: Group) -> dict[str, Mean]:
        """The finished models' figures for each user."""
        measured = self.measurements(group).items()
        return {label: m.means[self.metric] for label, m in measured if label in self.finished}

    def headlines(self, group: Group) -> dict[str, Estimate]:
        return {label: m.estimates[self.metric] for label, m in self.measurements(group).items()}

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {"data": fingerprint(self.dataset), "split": fingerprint(self.splits)}

    @cached_property
    def results(self) -> pl.DataFrame:
        """An empty group has rows with no value. A model has no rows where it failed."""
        rows = []
        for label, group in product(self.models, self.groups):
            measured = self.measurements(group).get(label)
            if measured or (not group and label not in self.failures):
                for metric in metric_names(group, self.config):
                    estimate = measured.estimates[metric] if measured else Estimate()
                    rows.append((label, group.name, metric, *estimate, len(group)))
        return _frame(rows, ("model", "group", "metric"), _ESTIMATE)

    @cached_property
    def breakdowns(self) -> pl.DataFrame:
        """For the groups whose histories differ in length, and for a replay over time."""
        rows: list[tuple[object, ...]] = []
        metric = self.metric
        for split in self.splits:
            for group in split.groups:
                measurements = self.measurements(group)
                if group.clicks is not None or not measurements:
                    continue
                for by, name, people in bins(group.shown, split.train):
                    means = [
                        measured.means[metric].take(people) for measured in measurements.values()
                    ]
                    estimates = estimate_means(means, self.config.seed)
                    for label, estimate in zip(measurements, estimates, strict=True):
                        rows.append((label, group.name, metric, by, name, *estimate, len(people)))
            if isinstance(split, Replay):
                rows += self._over_time(split)
        return _frame(rows, ("model", "group", "metric", "by", "bin"), _ESTIMATE)

    def _over_time(self, replay: Replay) -> Iterator[tuple[object, ...]]:
        """All questions but those on new items alone. Someone with several counts once."""
        groups = [group for group in replay.groups if group and not group.wants_only_new]
        if not (groups and self.finished):
            return
        _, users = np.unique([user for g in groups for user in g.users], return_inverse=True)
        by_group = [self.means(group) for group in groups]
        scores = [np.concatenate([m[label].totals for m in by_group]) for label in self.finished]
        ages = np.concatenate([group.times for group in groups]) - replay.start
        for by, name, asked in _by_period(ages):
            means = [Mean.of(each[asked]).pooled(users[asked]) for each in scores]
            estimates = estimate_means(means, self.config.seed)
            for label, estimate in zip(self.finished, estimates, strict=True):
                yield label, "all", self.metric, by, name, *estimate, len(means[0].totals)

    @cached_property
    def over_time(self) -> pl.DataFrame:
        """The breakdown by the days or hours since the fit. Only a replay has one."""
        return self.breakdowns.filter(group="all")

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Every pair of models in every group. Each metric's tests are corrected together."""
        families: dict[str, list[tuple[str, str, str, str, float, float]]] = {}
        for group in self.groups:
            for (other, theirs), (label, ours) in combinations(self.measurements(group).items(), 2):
                for metric, mean in ours.means.items():
                    gap = mean.value - theirs.means[metric].value
                    p = paired_p(mean.totals, theirs.means[metric].totals)
                    test = (label, other, group.name, metric, gap, p)
                    families.setdefault(metric, []).append(test)
        rows = [
            (*test, p_holm, p_holm < ALPHA)
            for tests in families.values()
            for test, p_holm in zip(tests, holm([test[-1] for test in tests]), strict=True)
        ]
        return _frame(rows, ("model", "other", "group", "metric"), _TEST)

    @cached_property
    def costs(self) -> pl.DataFrame:
        rows = []
        for label, runs in self.runs.items():
            for split, run in zip(self.splits, runs, strict=True):
                sizes = {group.name: len(group) for group in split.groups}
                seconds = [m.seconds / sizes[name] for name, m in run.measurements.items()]
                # The median, since the very first group also pays for loading compiled code.
                each = 1000 * median(seconds) if seconds else None
                rows.append((label, split.name, run.fit_seconds, run.fit_cpu_seconds, each))
        return _frame(rows, ("model", "split"), _COST)


def _frame(
    rows: Sequence[tuple[object, ...]], keys: Sequence[str], figures: Mapping[str, type]
) -> pl.DataFrame:
    return pl.DataFrame(rows, {**dict.fromkeys(keys, str), **figures}, orient="row")


def bins(shown: Profiles, train: Dataset) -> Iterator[Bin]:
    """A group's users in bins, as in figure 3 of GInRec's paper."""
    likes = shown.likes
    yield from _by_length("history", likes.lengths, np.array(_LENGTHS))
    yield from _by_popularity(likes, train.like_counts())
    lengths = np.sort(likes.lengths)
    marks = lengths.sum() * np.arange(_EQUAL_BINS) / _EQUAL_BINS
    lows = np.unique(lengths[np.searchsorted(np.cumsum(lengths), marks)])
    yield from _by_length("history-equal-likes", likes.lengths, lows)


def _by_period(seconds: Floats) -> Iterator[Bin]:
    """Nearly equal runs of whole days, or of hours if there are few days. The first day is 1."""
    by, unit = ("days", 24 * HOUR) if seconds.max() >= 72 * HOUR else ("hours", HOUR)
    numbers = (seconds // unit).astype(np.int64) + 1
    ends = np.unique(-(-numbers.max() * np.arange(_PERIODS + 1) // _PERIODS))
    for low, high in zip(ends[:-1] + 1, ends[1:], strict=True):
        label = f"{low}-{high}" if high > low else str(low)
        yield by, label, np.flatnonzero((numbers >= low) & (numbers <= high))


def _by_length(by: str, lengths: Ints, lows: Ints) -> Iterator[Bin]:
    places = np.searchsorted(lows, lengths, side="right") - 1
    for place, low in enumerate(lows):
        label = f"{low}+" if low == lows[-1] else f"{low}-{lows[place + 1] - 1}"
        yield by, label, np.flatnonzero(places == place)


def _by_popularity(likes: Profiles, counts: Ints) -> Iterator[Bin]:
    """The popular items are the most liked ones that together hold half of the training likes."""
    falling = np.sort(counts)[::-1]
    fewest = falling[np.searchsorted(np.cumsum(falling), counts.sum() / 2)] if len(counts) else 0
    popular = np.bincount(
        likes.people[np.isin(likes.items, np.flatnonzero(counts >= fewest))], minlength=len(likes)
    )
    places = _POPULARITY_BINS * popular // np.maximum(likes.lengths, 1)
    places, step = np.minimum(places, _POPULARITY_BINS - 1), 100 // _POPULARITY_BINS
    for place in range(_POPULARITY_BINS):
        people = np.flatnonzero((places == place) & (likes.lengths > 0))
        yield "popularity", f"{place * step}-{(place + 1) * step}%", people
