"""Filling the template."""

from collections.abc import Iterator, Mapping
from os import PathLike

from newcomer.core.atomic import replacing
from newcomer.evaluation.choice import at_chance, chance_level
from newcomer.evaluation.descriptions import description
from newcomer.evaluation.measures import metric_names
from newcomer.evaluation.report.charts import Axis, Lines
from newcomer.evaluation.report.examples import examples
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import FEWEST_USERS, Estimate
from newcomer.evaluation.study import Study
from newcomer.evaluation.verdict import Verdict

# The caption of each breakdown's chart, and the word beside its bins.
_BREAKDOWNS = {
    "history": ("By the number of likes in the history", "Likes"),
    "popularity": ("By the share of those likes that are of popular items", "Share"),
}


def write_report(
    study: Study, verdict: Verdict, record: Mapping[str, object], path: str | PathLike[str]
) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("newcomer.evaluation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Bars of one metric share an axis, so that a longer bar is a larger figure in every chart.
    barred = [e for g in study.groups if g.clicks is None for e in study.headlines(g).values()]
    templates.globals.update(
        study=study,
        headline_axis=Axis.holding(barred, from_zero=True),
        share_axis=Axis([0, 1]),
        fewest_users=FEWEST_USERS,
        at_chance=at_chance,
        chance_level=chance_level,
    )
    # The first group whose histories vary in length: new users with most of theirs shown.
    usual = next((g for g in study.groups if g.clicks is None and study.outcomes(g)), None)
    page = templates.get_template("page.html").render(
        record=record,
        verdict=verdict,
        description=description,
        clicks=_by_clicks(study),
        usual=usual,
        breakdowns=list(_breakdowns(study, usual)) if usual else [],
        examples=list(examples(study)),
        metric_names=metric_names,
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _by_clicks(study: Study) -> Lines | None:
    groups = [group for group in study.groups if group.clicks is not None]
    steps = [(str(group.clicks), len(group)) for group in groups]
    columns = [study.headlines(group) for group in groups]
    chart = Lines.of(steps, columns, from_zero=study.plan.task == "ranking")
    return chart if chart.drawn else None


def _breakdowns(study: Study, group: Group) -> Iterator[tuple[Lines, str, str]]:
    for by, (caption, unit) in _BREAKDOWNS.items():
        rows = [
            row for row in study.breakdowns if (row.group, row.by) == (group.name, by) and row.n
        ]
        steps = list({row.bin: row.n for row in rows}.items())
        columns = [
            {row.model: Estimate(row.value, row.low, row.high) for row in rows if row.bin == name}
            for name, _ in steps
        ]
        chart = Lines.of(steps, columns, from_zero=study.plan.task == "ranking")
        if chart.drawn > 1:
            yield chart, caption, unit
