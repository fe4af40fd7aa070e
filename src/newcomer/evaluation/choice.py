"""Which model to use: the one with the best mean over the groups that tell models apart."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.scale import LIKE
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import ALPHA, FEWEST_USERS, Estimate, Pair, holm
from newcomer.evaluation.study import Study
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


def choose_model(study: Study) -> Choice:
    """Each group weighs the same. A tie goes to the baseline, or to the model named first."""
    counted = [group for group in study.groups if not exclusion(study, group)]
    if not counted:
        return Choice([], {}, [])
    means = {
        label: float(np.mean([study.headlines(group)[label].value or 0 for group in counted]))
        for label in study.finished
    }
    order = study.best_first(means)
    influences = _influences(study, counted)
    freedom = min(map(len, counted)) - 1
    pairs = [
        Pair(means[a], means[b], influences[a], influences[b], freedom)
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


def exclusion(study: Study, group: Group) -> Exclusion | None:
    """Why the group does not count toward the choice, if it does not."""
    if not group:
        return "empty"
    if len(study.finished) < 2:
        return "alone"
    if set(study.finished) <= set(at_chance(study, group)):
        return "chance"
    outcomes = [study.outcomes(group)[label] for label in study.finished]
    scores = np.array([outcome.means[study.plan.headline].totals for outcome in outcomes])
    if (scores == scores[0]).all():
        lists = [o.lists[:, : study.plan.k[0]] for o in outcomes if o.lists is not None]
        return "same-lists" if lists and (np.array(lists) == lists[0]).all() else "same-scores"
    return "few-users" if len(group) < FEWEST_USERS else None


def at_chance(study: Study, group: Group) -> list[str]:
    """In a group of new items, the models that left those in the random order they came in."""
    if not group.wants_only_new:
        return []
    alone = next(each for each in study.groups if each.name == "new-items")
    return [
        label
        for label, outcome in study.outcomes(alone).items()
        if outcome.lists is not None
        and (outcome.lists == alone.items[: outcome.lists.shape[1]]).all()
    ]


def chance_level(study: Study, group: Group) -> float | None:
    """The expected NDCG of lists that are drawn at random for each user."""
    if study.plan.task != "ranking" or not group:
        return None
    met, k, wanted = group.shown.distinct(), study.plan.k[0], group.wanted.lengths
    barred = np.isin(met.items, group.items) & ~(study.plan.repeats & (met.opinions == LIKE))
    candidates = np.maximum(len(group.items) - met.where(barred).lengths, wanted)
    gains = wanted / candidates * metrics.ideal_dcg(candidates, k)
    return float(np.mean(gains / metrics.ideal_dcg(wanted, k)))


def _influences(study: Study, groups: list[Group]) -> dict[str, Floats]:
    """Summed by user, since one user is in several groups and is not new evidence in each."""
    _, users = np.unique([user for group in groups for user in group.users], return_inverse=True)
    influences: dict[str, Floats] = {}
    for label in study.finished:
        means = [study.outcomes(group)[label].means[study.plan.headline] for group in groups]
        each = np.concatenate([mean.influences() for mean in means])
        influences[label] = np.bincount(users, each) / len(groups)
    return influences


def _one_side_of(tie: float, estimate: Estimate) -> Estimate:
    """Holm's test can rule out the side that Bonferroni's wider interval still reaches into."""
    value, low, high = estimate
    if value is None or low is None or high is None:
        return estimate
    low, high = (max(low, tie), high) if value > tie else (low, min(high, tie))
    return Estimate(value, low, high)
