"""Filling the template."""

from collections.abc import Iterator, Mapping
from os import PathLike

from newcomer.core.atomic import replacing
from newcomer.evaluation.breakdowns import TITLES
from newcomer.evaluation.measures import metric_names
from newcomer.evaluation.report.charts import Lines, bars
from newcomer.evaluation.report.examples import examples
from newcomer.evaluation.split import Group
from newcomer.evaluation.statistics import Estimate
from newcomer.evaluation.study import Study
from newcomer.evaluation.verdict import findings


def write_report(study: Study, record: Mapping[str, object], path: str | PathLike[str]) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("newcomer.evaluation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(study=study, bars=bars)
    # The first group whose histories vary in length: new users with most of theirs shown.
    usual = next((g for g in study.groups if g.clicks is None and study.outcomes(g)), None)
    page = templates.get_template("page.html").render(
        record=record,
        findings=findings(study),
        clicks=_by_clicks(study),
        usual=usual,
        breakdowns=dict(_breakdowns(study, usual)) if usual else {},
        examples=list(examples(study)),
        metric_names=metric_names,
    )
    with replacing(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _by_clicks(study: Study) -> Lines | None:
    groups = [group for group in study.groups if group.clicks is not None]
    if not any(map(study.outcomes, groups)):
        return None
    steps = [(str(group.clicks), len(group)) for group in groups]
    columns = [study.headlines(group) for group in groups]
    return Lines.of(steps, columns, from_zero=study.plan.task == "ranking")


def _breakdowns(study: Study, group: Group) -> Iterator[tuple[str, Lines]]:
    for by in ("history", "popularity"):
        rows = [
            row for row in study.breakdowns if (row.group, row.by) == (group.name, by) and row.n
        ]
        steps = list({row.bin: row.n for row in rows}.items())
        columns = [
            {row.model: Estimate(row.value, row.low, row.high) for row in rows if row.bin == name}
            for name, _ in steps
        ]
        if steps:
            yield TITLES[by], Lines.of(steps, columns, from_zero=study.plan.task == "ranking")
