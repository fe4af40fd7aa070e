"""The files that let others rerun and check an evaluation: its JSON, and each user's figures."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from typing import Any

import polars as pl

from newcomer.core.atomic import replacing
from newcomer.core.fingerprint import fingerprint
from newcomer.core.ids import MISSING
from newcomer.evaluation.choice import chance_level, exclusion
from newcomer.evaluation.descriptions import description
from newcomer.evaluation.study import Study
from newcomer.evaluation.verdict import Verdict

_FORMAT = 1


def record(study: Study, verdict: Verdict, reading: Mapping[str, object]) -> dict[str, Any]:
    """`reading` is how the data was read: its sources, and the options that apply to them."""
    return {
        "format": _FORMAT,
        "version": version("newcomer"),
        "verdict": str(verdict),
        "choice": _choice(study, verdict),
        "seed": study.plan.seed,
        "settings": {**reading, **study.plan.model_dump(mode="json")},
        "models": {
            label: {
                "name": model.name,
                "description": description(model),
                "settings": model.model_dump(mode="json", fallback=repr),
            }
            for label, model in study.models.items()
        },
        "hashes": {"data": fingerprint(study.dataset), "split": fingerprint(study.splits)},
        "groups": [
            {
                "group": found.group.name,
                "title": found.group.title,
                "n": len(found.group),
                "items": len(found.group.items),
                "empty": not found.group,
                "finding": found.words,
                "not_counted": exclusion(study, found.group),
                "chance_level": chance_level(study, found.group),
                "at_chance": [m for m, cell in found.cells.items() if cell.mark == "chance"],
            }
            for found in verdict.findings
        ],
        "failures": [{"model": label, "error": error} for label, error in study.failures.items()],
        "results": [row._asdict() for row in study.results],
        "comparisons": [row._asdict() for row in study.comparisons],
        "breakdowns": [row._asdict() for row in study.breakdowns],
        "costs": [row._asdict() for row in study.costs],
    }


def _choice(study: Study, verdict: Verdict) -> dict[str, object]:
    choice = verdict.choice
    return {
        "model": choice.model,
        "command": verdict.command,
        "metric": study.plan.headline,
        "groups": [group.name for group in choice.counted],
        "means": choice.means,
        "leads": [
            lead._asdict()
            | {"difference": lead.difference._asdict(), "ratio": lead.ratio._asdict()}
            for lead in choice.leads
        ],
    }


def write_json(record: Mapping[str, object], path: str | PathLike[str]) -> None:
    with replacing(path) as file:
        file.write(f"{json.dumps(record, indent=1)}\n".encode())


def write_per_user(study: Study, path: str | PathLike[str]) -> None:
    """A row for each model, group and user, with a column for each metric."""
    parts = [pl.DataFrame(schema=dict.fromkeys(("model", "group", "user"), pl.String))]
    for split in study.splits:
        for group in split.groups:
            for label, outcome in study.outcomes(group).items():
                columns: dict[str, object] = {
                    "model": label,
                    "group": group.name,
                    "user": group.users.names,
                    "shown": group.shown.lengths,
                    "wanted": group.wanted.lengths,
                    **{metric: mean.each() for metric, mean in outcome.means.items()},
                }
                if outcome.lists is not None:
                    lists = (split.catalog.items.take(row[row != MISSING]) for row in outcome.lists)
                    columns["list"] = [json.dumps(ids, ensure_ascii=False) for ids in lists]
                parts.append(pl.DataFrame(columns))
    with replacing(path) as file:
        pl.concat(parts, how="diagonal").write_csv(file)
