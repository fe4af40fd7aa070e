"""One HTML file that opens offline. It has no script, and its charts follow the window.

Places in a chart are in percent of it. The templates draw them, and so escape every label.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.atomic import atomic_write
from newcomer.core.catalog import MISSING
from newcomer.core.scale import LIKE
from newcomer.evaluation.conclusion import Conclusion
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.measures import metric_names
from newcomer.evaluation.models import description
from newcomer.evaluation.selection import at_chance, chance_level
from newcomer.evaluation.split import Group, Split
from newcomer.evaluation.statistics import FEWEST_USERS, Estimate

# The caption of each breakdown's chart, and the word beside its bins.
_BREAKDOWNS = {
    "history": ("By the number of likes in the history", "Likes"),
    "popularity": ("By the share of those likes that are of popular items", "Share"),
}
# Each model's points are shifted sideways, within this share of a step, so that intervals show.
_DODGE = 0.3
_EXAMPLE_LENGTH = 5
_EXAMPLE_GROUPS = ("new-users-1", "new-users-3", "new-users-10", "1-click", "3-clicks", "new-items")


def write_report(experiment: Experiment, conclusion: Conclusion, path: str | PathLike[str]) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("newcomer.evaluation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    is_replay = experiment.config.protocol == "replay"
    barred = [group for group in experiment.groups if is_replay or group.clicks is None]

    def headline_axis(group: Group) -> Axis:
        """The bars of a section share one, so that a longer bar is a larger figure."""
        section = (each for each in barred if each.wants_only_new == group.wants_only_new)
        estimates = (e for each in section for e in experiment.headlines(each).values())
        return Axis.holding(estimates, from_zero=True)

    templates.globals.update(
        experiment=experiment,
        headline_axis=headline_axis,
        share_axis=Axis([0, 1]),
        fewest_users=FEWEST_USERS,
        at_chance=at_chance,
        chance_level=chance_level,
    )
    # The first group whose histories vary in length: new users with most of theirs shown.
    usual = next(
        (g for g in experiment.groups if g.clicks is None and experiment.measurements(g)), None
    )
    page = templates.get_template("page.html").render(
        version=version("newcomer"),
        conclusion=conclusion,
        description=description,
        is_replay=is_replay,
        barred=barred,
        over_time=LineChart(_steps(experiment.over_time), from_zero=True),
        clicks=_by_clicks(experiment),
        usual=usual,
        breakdowns=list(_breakdowns(experiment, usual)) if usual else [],
        examples=list(_examples(experiment)) if experiment.ranking else [],
        metric_names=metric_names,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))


class Mark(NamedTuple):
    """`at`, `low` and `high` lie along the axis of values, and `across` along the other."""

    value: float
    at: float
    low: float
    high: float
    across: float = 0


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def holding(cls, estimates: Iterable[Estimate], *, from_zero: bool) -> "Axis":
        """At most six steps, each 1, 2 or 5 times a power of ten."""
        ends = [end for estimate in estimates for end in estimate if end is not None] or [0.0]
        low, high = 0 if from_zero else min(ends), max(ends)
        high = max(high, low + 0.01)
        least = (high - low) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(size * unit for size in (1, 2, 5, 10, 20) if size * unit >= least)
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls([round(tick * step, 10) for tick in range(first, last + 1)])

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def mark(self, estimate: Estimate, across: float = 0) -> Mark:
        value = estimate.value or 0
        at, low, high = (self.place(value if end is None else end) for end in estimate)
        return Mark(value, at, low, high, round(across, 2))


class Step(NamedTuple):
    """A place along the bottom of a line chart, with each model's estimate there."""

    label: str
    users: int
    estimates: Mapping[str, Estimate]


class LineChart:
    """A line for each model. Only the steps that have enough users are `drawn`."""

    def __init__(self, steps: Sequence[Step], *, from_zero: bool) -> None:
        self.steps = steps
        self.drawn = {n: s.estimates for n, s in enumerate(steps) if s.users >= FEWEST_USERS}
        estimates = (e for column in self.drawn.values() for e in column.values())
        self.axis = Axis.holding(estimates, from_zero=from_zero)
        labels = list(dict.fromkeys(label for column in self.drawn.values() for label in column))
        self.marks: dict[str, list[Mark]] = {label: [] for label in labels}
        for step, column in self.drawn.items():
            for label, estimate in column.items():
                shift = _DODGE * ((labels.index(label) + 0.5) / len(labels) - 0.5)
                across = 100 * (step + 0.5 + shift) / len(steps)
                self.marks[label].append(self.axis.mark(estimate, across))


def _by_clicks(experiment: Experiment) -> LineChart:
    groups = [group for group in experiment.groups if group.clicks is not None]
    steps = [Step(str(group.clicks), len(group), experiment.headlines(group)) for group in groups]
    return LineChart(steps, from_zero=experiment.ranking)


def _breakdowns(experiment: Experiment, group: Group) -> Iterator[tuple[LineChart, str, str]]:
    for by, (caption, unit) in _BREAKDOWNS.items():
        table = experiment.breakdowns.filter(pl.col("n") > 0, group=group.name, by=by)
        chart = LineChart(_steps(table), from_zero=experiment.ranking)
        if len(chart.drawn) > 1:
            yield chart, caption, unit


def _steps(breakdown: pl.DataFrame) -> list[Step]:
    steps = []
    for (name, users), part in breakdown.group_by("bin", "n", maintain_order=True):
        rows = part.select("model", "value", "low", "high").rows()
        steps.append(Step(name, users, {model: Estimate(*rest) for model, *rest in rows}))
    return steps


class ExampleLists(NamedTuple):
    """Each list has titles, and whether the person went on to like each."""

    group: str
    liked: list[str]
    more_liked: int
    lists: dict[str, list[tuple[str, bool]]]
    at_chance: list[str]


def _examples(experiment: Experiment) -> Iterator[ExampleLists]:
    """A few users' lists. They are drawn at random, without a look at how well they were served."""
    rng = np.random.default_rng(experiment.config.seed)
    asked = [(split, group) for split in experiment.splits for group in split.groups if group]
    for split, group in [pair for pair in asked if pair[1].name in _EXAMPLE_GROUPS] or asked[:3]:
        yield _example(experiment, split, group, int(rng.integers(len(group))))


def _example(experiment: Experiment, split: Split, group: Group, person: int) -> ExampleLists:
    def title(item: int) -> str:
        return split.catalog.title(item) or split.catalog.items[item]

    shown, wanted = (part.take(np.array([person])) for part in (group.shown, group.wanted))
    liked = list(dict.fromkeys(shown.items[shown.opinions == LIKE]))
    lists = {
        label: [
            (title(i), i in wanted.items) for i in m.lists[person, :_EXAMPLE_LENGTH] if i != MISSING
        ]
        for label, m in experiment.measurements(group).items()
        if m.lists is not None
    }
    latest = [title(item) for item in liked[-_EXAMPLE_LENGTH:]]
    return ExampleLists(
        group.title, latest, len(liked) - len(latest), lists, at_chance(experiment, group)
    )
