"""The results in plain words. A lead is only called clear where the corrected test says so."""

from collections import Counter
from dataclasses import dataclass

from newcomer.evaluation.split import Group
from newcomer.evaluation.study import Study


@dataclass(frozen=True)
class Finding:
    """`leaders` are the best model and then those not clearly behind it.

    `clear` says that the best one beats the baseline.
    """

    group: Group
    leaders: list[str]
    clear: bool
    words: str


def findings(study: Study) -> list[Finding]:
    return [_finding(study, group) for group in study.groups]


def verdict(study: Study) -> str:
    found = [finding for finding in findings(study) if finding.leaders]
    if not found:
        return "No model could be evaluated."
    if not any(len(study.outcomes(finding.group)) > 1 for finding in found):
        return f"Only {found[0].leaders[0]} has results, so there is nothing to compare."
    wins = Counter(finding.leaders[0] for finding in found if finding.clear)
    if not wins:
        return f"No model is clearly better than {study.baseline} on this data."
    at_top = Counter(label for finding in found if finding.clear for label in finding.leaders)
    best = max(wins, key=lambda label: (at_top[label], wins[label]))
    gains = [_difference(study, best, study.baseline, finding.group) for finding in found]
    words = (
        f"{best} is the best choice on this data: it clearly beats {study.baseline} "
        f"in {gains.count(1)} of {len(found)} groups"
    )
    if len(found) == 1:
        words = f"{best} is the best choice on this data: it clearly beats {study.baseline}"
    level = [label for label in at_top if label != best and at_top[label] == at_top[best]]
    level = [x for x in level if all(_difference(study, best, x, f.group) < 1 for f in found)]
    words += f", though it is not clearly better than {_listing(level)}." if level else "."
    losses = [finding for finding in found if best not in finding.leaders]
    for rival in dict.fromkeys(finding.leaders[0] for finding in losses):
        groups = [f"“{f.group.title}”" for f in losses if f.leaders[0] == rival]
        words += f" {rival} does better for {_listing(groups, 'and')}."
    return words


def _finding(study: Study, group: Group) -> Finding:
    values = {label: estimate.value or 0 for label, estimate in study.headlines(group).items()}
    if not values:
        words = "No model has results." if group else "Empty: the data has no such users."
        return Finding(group, [], False, words)
    order = sorted(values, key=values.__getitem__, reverse=study.plan.task == "ranking")
    best, baseline = order[0], study.baseline
    leaders = [label for label in order if _difference(study, best, label, group) < 1]
    clear = _difference(study, best, baseline, group) == 1
    if clear:
        level = f"; level with {_listing(leaders[1:], 'and')}" if leaders[1:] else ""
        words = f"{best}, {_margin(values[best], values[baseline])} {baseline}{level}."
    elif group.arrivals and not any(study.models[label].places_new_items for label in order):
        words = "None of these models can place a new item."
    elif len(order) == 1:
        words = f"Only {best} has results."
    else:
        words = f"Nothing is clearly better than {baseline}."
    return Finding(group, leaders, clear, words)


def _difference(study: Study, label: str, other: str, group: Group) -> int:
    """1 if `label` is clearly better than `other`, -1 if it is clearly worse, or else 0."""
    for test in study.comparisons:
        ours = (test.group, test.metric) == (group.name, study.plan.headline)
        if ours and test.significant and {test.model, test.other} == {label, other}:
            model_wins = (test.difference > 0) == (study.plan.task == "ranking")
            return 1 if model_wins == (test.model == label) else -1
    return 0


def _margin(value: float, baseline: float) -> str:
    if baseline == 0:
        return "with hits, unlike"
    if value < baseline:
        return f"with {1 - value / baseline:.1%} less error than"
    return (
        f"{value / baseline - 1:.0%} above"
        if value < 2 * baseline
        else f"{value / baseline:.1f} times"
    )


def _listing(names: list[str], word: str = "or") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
