"""The choice in plain words, which the terminal, the report and the JSON all give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from newcomer.core.model import Model
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.models import Average
from newcomer.evaluation.selection import (
    Choice,
    Exclusion,
    Lead,
    at_chance,
    chance_level,
    choose_model,
    exclusion,
    new_items_group,
)
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import FEWEST_USERS, Estimate
from newcomer.models import registry
from newcomer.models.spec import build_model

# One of the built-in models that place new items, by task.
_PLACES_NEW_ITEMS = {"ranking": "blend", "rating": "fr-csu"}
_JUDGEMENTS = {True: "is too much to be luck", False: "may be luck"}


class Cell(NamedTuple):
    """`mark` is "better" or "worse" if clearly so than the chosen model, or "chance", or empty."""

    estimate: Estimate
    mark: str
    best: bool


@dataclass(frozen=True)
class Finding:
    """A row of the table behind the choice. A model that failed for this group has no cell."""

    group: Group
    excluded: Exclusion | None
    words: str
    cells: dict[str, Cell]


@dataclass(frozen=True)
class Conclusion:
    """`parts` are the paragraphs after `headline`, by title. `next_step` introduces `command`."""

    choice: Choice
    findings: list[Finding]
    headline: str
    parts: dict[str, str]
    next_step: str
    command: str

    def __str__(self) -> str:
        return " ".join([f"{self.headline}.", *self.parts.values()])


def conclude(experiment: Experiment, fit_command: Callable[[Model], str]) -> Conclusion:
    choice = choose_model(experiment)
    findings = [_finding(experiment, group, choice.model) for group in experiment.groups]
    if best := choice.model:
        headline, reason = f"Use {best}{_doubt(choice)}", _reason(experiment, choice)
        next_step, model = f"Fit {best} on all your data:", experiment.models[best]
        if isinstance(model, Average):
            nearest = choice.leads[0].other
            headline = f"No model predicts ratings better than {best}"
            next_step = f"{best} is only a baseline and cannot be fitted. To fit {nearest}:"
            model = experiment.models[nearest]
    else:
        headline, reason = _without_choice(experiment)
        model = build_model(None, task=experiment.config.task)
        next_step = f"Until you can compare, fit the default model, {model.name}:"
    parts = {
        "Why": reason,
        "How sure": _certainty(experiment, choice),
        "Exceptions": _exceptions(experiment, choice),
        "New items": _new_items(experiment, choice.model),
    }
    parts = {title: words for title, words in parts.items() if words}
    return Conclusion(choice, findings, headline, parts, next_step, fit_command(model))


def _without_choice(experiment: Experiment) -> tuple[str, str]:
    if not experiment.finished:
        return "No model could be evaluated", ""
    if len(experiment.finished) == 1:
        cure = f"Name another model, such as {registry.DEFAULTS[experiment.config.task]}."
        headline = f"Only {experiment.finished[0]} finished, so there is nothing to compare"
        return headline, "Every other model failed." if experiment.failures else cure
    groups = experiment.groups
    few = max(map(len, groups)) < FEWEST_USERS
    if few or any(exclusion(experiment, group) == "few-users" for group in groups):
        reason = f"No group in which the models differ has {FEWEST_USERS} users."
        cure = "Evaluate again when your data has a few hundred."
        return "There are too few users to tell which model is best", f"{reason} {cure}"
    return "The models cannot be told apart", "They score the same for every user."


def _doubt(choice: Choice) -> str:
    unclear = [lead for lead in choice.leads if not lead.clear]
    if not unclear:
        return ""
    if unclear[0].difference.value == 0:
        return f", which ties with {unclear[0].other}"
    over = f" over {unclear[0].other}" if len(unclear) == 1 else ""
    return f", though its lead{over} may be luck"


def _reason(experiment: Experiment, choice: Choice) -> str:
    (best, ours), *others = choice.means.items()
    extreme, kind = ("highest", "score") if experiment.ranking else ("lowest", "error")
    metric, count = f"{kind} ({experiment.metric.upper()})", len(choice.counted)
    where = f"mean {metric} over the {count} groups that tell the models apart"
    if count == 1:
        where = f"{metric} for “{choice.counted[0].title}”"
    against = _listing([f"{mean:.3f} for {label}" for label, mean in others])
    words = f"{best} has the {extreme} {where}: {ours:.3f}, against {against}."
    for other in (lead.other for lead in _main_leads(experiment, choice)):
        wins = [group for group in choice.counted if experiment.compared(best, other, group) == 1]
        if wins and count > 1:
            words += f" It is clearly better than {other} {_for_groups(wins, choice)}."
    return words


def _main_leads(experiment: Experiment, choice: Choice) -> list[Lead]:
    """Over the runner-up and over the baseline."""
    return [
        lead for n, lead in enumerate(choice.leads) if n == 0 or lead.other == experiment.baseline
    ]


def _certainty(experiment: Experiment, choice: Choice) -> str:
    """With a range for the runner-up and for the baseline, and a word on the rest."""
    named = _main_leads(experiment, choice)
    words = [_lead(experiment, lead) for lead in named]
    if [lead.clear for lead in named] == [True, False]:
        words.append("The larger lead is less sure because it varies more from user to user.")
    for clear, judgement in _JUDGEMENTS.items():
        rest = [lead.other for lead in choice.leads if lead.clear == clear and lead not in named]
        if rest:
            words.append(f"Its lead over {_listing(rest)} {judgement}.")
    return " ".join(words)


def _lead(experiment: Experiment, lead: Lead) -> str:
    if lead.difference.value == 0:
        return f"It ties with {lead.other}, and is chosen only because it comes first."
    # Where the other model finds almost nothing, a percentage of its score means nothing.
    relative = lead.ratio.low is not None
    sign = 1 if experiment.ranking else -1
    estimate = lead.ratio if relative else lead.difference
    value, *ends = (sign * ((end or 0) - relative) for end in estimate)

    def gain(amount: float) -> str:
        size = _percent(abs(amount)) if relative else f"{abs(amount):.3f}"
        return f"{size} {'worse' if amount < 0 else 'better'}"

    low, high = map(gain, sorted(ends))
    low = low.removesuffix(" better")
    return (
        f"It did {gain(value)} than {lead.other} (likely range: {low} to {high}), "
        f"which {_JUDGEMENTS[lead.clear]}."
    )


def _exceptions(experiment: Experiment, choice: Choice) -> str:
    """Each group in which the choice clearly loses, under the best of the models that beat it."""
    losses: dict[str, list[Group]] = {}
    for group in choice.counted:
        for rival in experiment.ranked(group):
            if experiment.compared(rival, choice.model, group) == 1:
                losses.setdefault(rival, []).append(group)
                break
    return " ".join(
        f"{rival} is clearly better than {choice.model} {_for_groups(groups, choice)}."
        for rival, groups in losses.items()
    )


def _new_items(experiment: Experiment, best: str | None) -> str:
    """What to do if the chosen model is of no use for items that come after `fit`."""
    group = new_items_group(experiment)
    order = experiment.ranked(group) if group else experiment.finished
    able = [label for label in order if experiment.models[label].places_new_items]
    if group and experiment.ranking:
        by_chance = at_chance(experiment, group)
        if able and set(order) <= set(by_chance):
            cure = "Give items titles, descriptions or attributes."
            return f"{_listing(able)} can place new items, but could not tell these apart. {cure}"
        able = [label for label in order if label not in by_chance]
    if best in able or (able and best is None):
        return ""
    if able:
        return f"{best} cannot place an item that nobody has chosen yet. {_listing(able)} can."
    other = _PLACES_NEW_ITEMS[experiment.config.task]
    return (
        "None of these models can place an item that nobody has chosen yet. "
        f"The model {other} can: add it to this evaluation to see how well."
    )


def _finding(experiment: Experiment, group: Group, chosen: str | None) -> Finding:
    excluded, by_chance = exclusion(experiment, group), at_chance(experiment, group)
    estimates, order = experiment.headlines(group), experiment.ranked(group)
    cells = {}
    for label, estimate in estimates.items():
        compared = 0 if excluded else experiment.compared(label, chosen, group)
        mark = "chance" if label in by_chance else {1: "better", 0: "", -1: "worse"}[compared]
        is_best = not excluded and label in order and estimate.value == estimates[order[0]].value
        cells[label] = Cell(estimate, mark, is_best)
    words = {
        "empty": "Empty: the data has no such users.",
        "alone": "Nothing to compare.",
        "chance": "No model placed the new items, so any hit is chance.",
        "same-lists": "Every model gave the same lists.",
        "same-scores": "Every model scored the same.",
    }.get(excluded or "") or _leader(experiment, group, order, by_chance)
    words = f"Too few users. {words}" if excluded == "few-users" else words
    return Finding(group, excluded, words, cells)


def _leader(experiment: Experiment, group: Group, order: list[str], by_chance: list[str]) -> str:
    best, baseline, estimates = order[0], experiment.baseline, experiment.headlines(group)
    better = [label for label in order if experiment.compared(label, baseline, group) == 1]
    theirs = estimates[baseline].value or 0
    if baseline in by_chance:
        # The baseline's one order may be unlucky, so beating it is not yet beating chance.
        baseline, theirs = "chance", chance_level(experiment, group) or 0
        better = [label for label in better if (estimates[label].low or 0) > theirs]
        baseline += f" ({theirs:.3f} on average)"
    if not better:
        return f"Nothing clearly beats {baseline}."
    if best not in better:
        return f"{best} is best, but only the lead of {_listing(better)} over {baseline} is clear."
    ours = estimates[best].value or 0
    if theirs == 0:
        margin = f"where {baseline} finds nothing"
    elif ours < theirs:
        margin = f"with {_percent(1 - ours / theirs)} less error than {baseline}"
    elif ours < 2 * theirs:
        margin = f"{_percent(ours / theirs - 1)} above {baseline}"
    else:
        margin = f"{ours / theirs:.1f} times as good as {baseline}"
    level = [label for label in order[1:] if experiment.compared(best, label, group) < 1]
    return f"{best} is best, {margin}" + (f"; level with {_listing(level)}." if level else ".")


def _for_groups(groups: list[Group], choice: Choice) -> str:
    others = [group for group in choice.counted if all(group is not each for each in groups)]
    if not others:
        return "in every counted group"
    if len(others) < len(groups) - 1:
        return f"in every counted group but {_listing([f'“{group.title}”' for group in others])}"
    return f"for {_listing([f'“{group.title}”' for group in groups])}"


def _percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.0995 else f"{share:,.0%}"


def _listing(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
