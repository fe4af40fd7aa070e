"""The results in plain words. A lead is only called clear where the corrected test says so."""

from collections import Counter
from dataclasses import dataclass

from newcomer.evaluation.split import Group
from newcomer.evaluation.study import Study

_FEW_USERS = 30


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
    groups = [finding.group for finding in found]
    wins = {
        label: sum(_difference(study, label, study.baseline, group) == 1 for group in groups)
        for label in study.models
    }
    if not any(wins.values()):
        few = " There are too few users to tell." if max(map(len, groups)) < _FEW_USERS else ""
        return f"No model is clearly better than {study.baseline} on this data.{few}"
    at_top = Counter(label for finding in found for label in finding.leaders)
    firsts = Counter(finding.leaders[0] for finding in found)
    best = max(filter(wins.get, wins), key=lambda m: (at_top[m], wins[m], firsts[m]))
    record = f"clearly beats {study.baseline}"
    record += f" in {wins[best]} of {len(groups)} groups" if len(groups) > 1 else ""
    if losses := [finding for finding in found if best not in finding.leaders]:
        words = f"No one model is best for every newcomer: {best} comes closest, and {record}."
        for rival in dict.fromkeys(finding.leaders[0] for finding in losses):
            titles = [f"“{f.group.title}”" for f in losses if f.leaders[0] == rival]
            words += f" {rival} does better for {_listing(titles)}."
        return words
    level = [
        label
        for label in at_top
        if label != best and all(_difference(study, best, label, group) < 1 for group in groups)
    ]
    doubt = f", though it is not clearly better than {_listing(level, 'or')}" if level else ""
    return f"{best} is the best choice on this data: it {record}{doubt}."


def _finding(study: Study, group: Group) -> Finding:
    values = {label: estimate.value or 0 for label, estimate in study.headlines(group).items()}
    if not values:
        words = "No model has results." if group else "Empty: the data has no such users."
        return Finding(group, [], False, words)
    order = sorted(values, key=values.__getitem__, reverse=study.plan.task == "ranking")
    baseline = study.baseline
    better, worse = (
        [label for label in order if _difference(study, label, baseline, group) == sign]
        for sign in (1, -1)
    )
    best = (better or order)[0]
    level = [m for m in order if m != best and _difference(study, best, m, group) < 1]
    if better:
        words = f"{best}, {_margin(values[best], values[baseline], baseline)}"
        words += f"; level with {_listing(level)}." if level else "."
    elif group.wants_only_new and _ranks_new_items_last(study, order):
        words = "None of these models can place a new item."
    elif len(order) == 1:
        words = f"Only {best} has results."
    else:
        words = f"Nothing clearly beats {baseline}."
        words += f" Worse: {', '.join(worse)}." if worse else ""
    return Finding(group, [best, *level], bool(better), words)


def _ranks_new_items_last(study: Study, labels: list[str]) -> bool:
    placed = any(study.models[label].places_new_items for label in labels)
    return study.plan.task == "ranking" and not placed


def _difference(study: Study, label: str, other: str, group: Group) -> int:
    """1 if `label` is clearly better than `other`, -1 if it is clearly worse, or else 0."""
    for test in study.comparisons:
        ours = (test.group, test.metric) == (group.name, study.plan.headline)
        if ours and test.significant and {test.model, test.other} == {label, other}:
            model_wins = (test.difference > 0) == (study.plan.task == "ranking")
            return 1 if model_wins == (test.model == label) else -1
    return 0


def _margin(ours: float, theirs: float, baseline: str) -> str:
    if theirs == 0:
        return f"where {baseline} finds nothing"
    if ours < theirs:
        return f"with {1 - ours / theirs:.1%} less error than {baseline}"
    if ours < 2 * theirs:
        return f"{ours / theirs - 1:.0%} above {baseline}"
    return f"{ours / theirs:.1f} times as good as {baseline}"


def _listing(names: list[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
