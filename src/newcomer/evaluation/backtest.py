"""Whether a new fit is worse than the old one, on later events that neither was fitted on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.data.events import EventRows
from newcomer.data.splicing import with_histories_of
from newcomer.evaluation.measures import measure_groups
from newcomer.evaluation.replay import make_replay
from newcomer.evaluation.split import EvaluationConfig, Group, Split, answers, as_products
from newcomer.evaluation.statistics import ALPHA, Mean, paired_p

# Far less than a visit's pause even after millions of events, and more than a float's rounding.
_TICK_SECONDS = 1e-5


class Comparison(NamedTuple):
    """`is_worse` only if by more than luck explains, so that noise seldom holds a new fit back."""

    old: float
    new: float
    is_worse: bool


@dataclass(frozen=True, eq=False)
class Backtest:
    model: Model
    split: Split

    @classmethod
    def of(cls, model: Model, train: Dataset, grown: Dataset, rows: EventRows) -> "Backtest":
        """`rows` came after `train`, in this order, and made it `grown`."""
        config = EvaluationConfig(task=model.task, seed=model.seed)
        rows = _in_order(rows.take(np.flatnonzero(rows.items < len(train.catalog))), train)
        train = with_histories_of(train, np.isin(np.arange(len(train.users)), rows.people))
        later = replace(train, users=grown.users, profiles=rows.profiles(grown.profiles.attributes))
        if model.task == "ranking":
            train, later = as_products(train), as_products(later)
            everyone = np.arange(len(later.users))
            return cls(model, make_replay(train, later, np.zeros(0), everyone, config))
        nothing = later.profiles.where(np.zeros(len(later.profiles.items), bool))
        people = replace(later, profiles=train.profiles.followed_by(nothing))
        wanted = answers(people.profiles, later.profiles, config)
        group = Group.of("later", "Later", people, wanted, np.flatnonzero(~train.catalog.hidden))
        return cls(model, Split("later", train, train.catalog, (group,)))

    @property
    def config(self) -> EvaluationConfig:
        return EvaluationConfig(task=self.model.task, seed=self.model.seed)

    @property
    def user_count(self) -> int:
        return len(np.unique(self._askers))

    def compare(self, old: Scorer, new: Scorer) -> Comparison:
        before, after = self._mean(old), self._mean(new)
        loss = (before.value - after.value) * (1 if self.model.task == "ranking" else -1)
        is_clear = paired_p(after.totals, before.totals) < ALPHA
        return Comparison(before.value, after.value, loss > 0 and is_clear)

    @cached_property
    def _askers(self) -> Ints:
        users = [user for group in self.split.groups for user in group.users]
        return np.unique(users, return_inverse=True)[1]

    def _mean(self, scorer: Scorer) -> Mean:
        measured = measure_groups(self.model, scorer, self.split, self.config)
        means = [measurement.means[self.config.headline] for _, measurement in measured]
        totals = np.concatenate([mean.totals for mean in means])
        counts = np.concatenate([mean.counts for mean in means])
        return Mean(totals, counts, means[0].power).pooled(self._askers)


def _in_order(rows: EventRows, train: Dataset) -> EventRows:
    """With rising times. An event that has none, or came late, counts as the latest so far."""
    times = np.full(len(rows.items), np.nan) if rows.times is None else rows.times
    latest = np.fmax.reduce(train.profiles.times, initial=0)
    ticks = _TICK_SECONDS * np.arange(1, len(times) + 1)
    return rows._replace(times=np.maximum.accumulate(np.fmax(times, latest)) + ticks)
