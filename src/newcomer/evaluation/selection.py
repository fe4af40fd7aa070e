"""Which model to use: the one with the best mean over the groups that tell models apart."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING
from newcomer.core.scale import LIKE
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import ALPHA, FEWEST_USERS, Estimate, PairedTest, holm
from newcomer.training import metrics

Exclusion = Literal["empty", "alone", "chance", "same-lists", "same-scores", "few-users"]


class Lead(NamedTuple):
    """The chosen model's mean less the `other`'s, and divided by it."""

    other: str
    difference: Estimate
    ratio: Estimate
    clear: bool


@dataclass(frozen=True)
class Choice:
    """`means` and `leads` start with the best model. Both are empty if no group is `counted`."""

    counted: list[Group]
    means: dict[str, float]
    leads: list[Lead]

    @property
    def model(self) -> str | None:
        return next(iter(self.means), None)


def choose_model(experiment: Experiment) -> Choice:
    """Each group weighs the same. A tie goes to the baseline, or to the model named first."""
    counted = [group for group in experiment.groups if not exclusion(experiment, group)]
    if not counted:
        return Choice([], {}, [])
    by_group = [experiment.means(group) for group in counted]
    # Summed by user, since one user is in several groups and is not new evidence in each.
    _, users = np.unique([user for group in counted for user in group.users], return_inverse=True)
    means, influences = {}, {}
    for label in experiment.finished:
        means[label] = float(np.mean([each[label].value for each in by_group]))
        parts = np.concatenate([each[label].influences() for each in by_group])
        influences[label] = np.bincount(users, parts) / len(counted)
    order = experiment.best_first(means)
    freedom = min(map(len, counted)) - 1
    pairs = [
        PairedTest(means[a], means[b], influences[a], influences[b], freedom)
        for a, b in combinations(order, 2)
    ]
    # Any model might have come first, so the tests and the intervals allow for every pair.
    alpha, leads = ALPHA / len(pairs), []
    for other, pair, p in zip(order[1:], pairs, holm([pair.p for pair in pairs]), strict=False):
        difference, ratio = pair.difference(alpha), pair.ratio(alpha)
        if p < ALPHA:
            difference, ratio = _one_side_of(0, difference), _one_side_of(1, ratio)
        leads.append(Lead(other, difference, ratio, p < ALPHA))
    return Choice(counted, {label: means[label] for label in order}, leads)


def exclusion(experiment: Experiment, group: Group) -> Exclusion | None:
    """Why the group does not count toward the choice, if it does not."""
    if not group:
        return "empty"
    if len(experiment.finished) < 2:
        return "alone"
    if set(experiment.finished) <= set(at_chance(experiment, group)):
        return "chance"
    scores = np.array([mean.totals for mean in experiment.means(group).values()])
    if (scores == scores[0]).all():
        measurements = [experiment.measurements(group)[label] for label in experiment.finished]
        lists = [m.lists[:, : experiment.config.k[0]] for m in measurements if m.lists is not None]
        return "same-lists" if lists and (np.array(lists) == lists[0]).all() else "same-scores"
    return "few-users" if len(group) < FEWEST_USERS else None


def new_items_group(experiment: Experiment) -> Group | None:
    return next((group for group in experiment.groups if group.name == "new-items"), None)


def at_chance(experiment: Experiment, group: Group) -> list[str]:
    """In a group of new items, the models that left those in the order they came in."""
    alone = new_items_group(experiment)
    if not (alone and group.wants_only_new):
        return []
    return [
        label
        for label, measured in experiment.measurements(alone).items()
        if measured.lists is not None and _are_unranked(measured.lists, alone)
    ]


def _are_unranked(lists: Ints, group: Group) -> bool:
    """Whether each list has the candidates in their own order, less those its person has seen."""
    seen = group.shown.where(np.isin(group.shown.items, group.items)).lengths
    skipped = group.items.searchsorted(lists) - np.arange(lists.shape[1])
    in_order = (np.diff(skipped, prepend=0) >= 0) & (skipped <= seen[:, np.newaxis])
    return bool(in_order.all(where=lists != MISSING))


def chance_level(experiment: Experiment, group: Group) -> float | None:
    """The expected NDCG of lists that are drawn at random for each user."""
    if not experiment.ranking or not group:
        return None
    seen, k, wanted = group.shown.distinct(), experiment.config.k[0], group.wanted.lengths
    may_repeat = experiment.config.repeats & (seen.opinions == LIKE)
    barred = np.isin(seen.items, group.items) & ~may_repeat
    candidates = np.maximum(group.candidate_counts - seen.where(barred).lengths, wanted)
    gains = wanted / candidates * metrics.ideal_dcg(candidates, k)
    return float(np.mean(gains / metrics.ideal_dcg(wanted, k)))


def _one_side_of(tie: float, estimate: Estimate) -> Estimate:
    """Holm's test can rule out the side that Bonferroni's wider interval still reaches into."""
    value, low, high = estimate
    if value is None or low is None or high is None:
        return estimate
    low, high = (max(low, tie), high) if value > tie else (low, min(high, tie))
    return Estimate(value, low, high)
