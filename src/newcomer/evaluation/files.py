"""The files that let others rerun and check an evaluation: JSON, users' figures, and the split."""

import json
import tempfile
from collections.abc import Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import polars as pl

from newcomer.core.atomic import atomic_write
from newcomer.core.catalog import MISSING
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.data.formulas import with_quoted_texts
from newcomer.data.writing import event_column, write_folder
from newcomer.evaluation.conclusion import Conclusion
from newcomer.evaluation.experiment import Experiment
from newcomer.evaluation.models import description
from newcomer.evaluation.replay import Questions, Replay
from newcomer.evaluation.selection import chance_level
from newcomer.evaluation.split import Group, Split

_JSON_FORMAT = 1
_SPLIT_FORMAT, _SPLIT_FILE = 1, "split.json"
_SPLIT_PARTS = (_SPLIT_FILE, "train", "catalog", "future.csv", "groups")
_CURE = "Choose a new folder, inside one that exists and may be written to."


def write_json(
    experiment: Experiment,
    conclusion: Conclusion,
    reading: Mapping[str, object],
    path: str | PathLike[str],
) -> None:
    """`reading` is how the data was read: its sources, and the options that apply to them."""
    choice = conclusion.choice
    record = {
        "format": _JSON_FORMAT,
        "version": version("newcomer"),
        "verdict": str(conclusion),
        "choice": {
            "model": choice.model,
            "command": conclusion.command,
            "metric": experiment.metric,
            "groups": [group.name for group in choice.counted],
            "means": choice.means,
            "leads": [
                lead._asdict()
                | {"difference": lead.difference._asdict(), "ratio": lead.ratio._asdict()}
                for lead in choice.leads
            ],
        },
        "seed": experiment.config.seed,
        "settings": {**reading, **experiment.config.model_dump(mode="json")},
        "models": {
            label: {
                "name": model.name,
                "description": description(model),
                "settings": model.model_dump(mode="json", fallback=repr),
            }
            for label, model in experiment.models.items()
        },
        "hashes": experiment.hashes,
        "groups": [
            {
                "group": found.group.name,
                "title": found.group.title,
                "n": len(found.group),
                "items": len(found.group.items),
                "empty": not found.group,
                "finding": found.words,
                "not_counted": found.excluded,
                "chance_level": chance_level(experiment, found.group),
                "at_chance": [m for m, cell in found.cells.items() if cell.mark == "chance"],
            }
            for found in conclusion.findings
        ],
        "failures": [
            {"model": label, "error": error} for label, error in experiment.failures.items()
        ],
        "results": experiment.results.to_dicts(),
        "comparisons": experiment.comparisons.to_dicts(),
        "breakdowns": experiment.breakdowns.to_dicts(),
        "costs": experiment.costs.to_dicts(),
    }
    with atomic_write(path) as file:
        file.write(f"{json.dumps(record, indent=1)}\n".encode())


def write_per_user(experiment: Experiment, path: str | PathLike[str]) -> None:
    """A row for each model, group and user, with a column for each metric."""
    parts = [pl.DataFrame(schema=dict.fromkeys(("model", "group", "user"), pl.String))]
    for split in experiment.splits:
        items = split.catalog.items
        for group in split.groups:
            for label, measured in experiment.measurements(group).items():
                columns: dict[str, object] = {
                    "model": label,
                    "group": group.name,
                    "user": group.users.names,
                    "shown": group.shown.lengths,
                    "wanted": group.wanted.lengths,
                    **{metric: mean.each() for metric, mean in measured.means.items()},
                }
                if measured.lists is not None:
                    lists = (items.take(row[row != MISSING]) for row in measured.lists)
                    columns["list"] = [json.dumps(ids, ensure_ascii=False) for ids in lists]
                parts.append(pl.DataFrame(columns))
    with atomic_write(path) as file:
        pl.concat(parts, how="diagonal").write_csv(file)


def check_folder(folder: str | PathLike[str], *sources: Path) -> None:
    """Only an earlier split may be replaced, and only if none of the `sources` lies in it."""
    target = Path(folder).resolve()
    try:
        taken = target.exists() and not (target / _SPLIT_FILE).is_file() and any(target.iterdir())
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", _CURE, folder) from error
    if taken:
        raise InputError("holds other files than a saved split", _CURE, folder)
    for path in sources:
        if path.resolve().is_relative_to(target):
            raise InputError(f"would be replaced, and {path} with it", _CURE, folder)


def write_splits(experiment: Experiment, folder: str | PathLike[str]) -> None:
    """One split fills the folder. Several get a folder each. Nothing stays of an earlier one."""
    check_folder(folder)
    target, splits = Path(folder).resolve(), experiment.splits
    try:
        with tempfile.TemporaryDirectory(prefix=".newcomer-", dir=target.parent) as scratch:
            draft = Path(scratch, "new")
            for split in splits:
                _write_split(split, draft / split.name if len(splits) > 1 else draft)
            mark = {"format": _SPLIT_FORMAT, "hash": experiment.hashes["split"]}
            (draft / _SPLIT_FILE).write_text(f"{json.dumps(mark)}\n")
            target.mkdir(exist_ok=True)
            for part in list(target.iterdir()):
                if part.name in _SPLIT_PARTS or (part / "groups").is_dir():
                    part.rename(Path(scratch, f"old-{part.name}"))
            for part in list(draft.iterdir()):
                part.rename(target / part.name)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", _CURE, folder) from error


def _write_split(split: Split, folder: Path) -> None:
    folder.mkdir(parents=True)
    write_folder(split.train, folder / "train")
    if len(split.catalog) > len(split.train.catalog):
        write_folder(Dataset(split.catalog), folder / "catalog")
    if isinstance(split, Replay):
        users, items = (pl.Series(ids.names) for ids in (split.future.users, split.catalog.items))
        users = users.str.strip_prefix(GUEST)
        _events(split.future.profiles, users.alias("user"), items.alias("item")).write_csv(
            folder / "future.csv"
        )
    for group in split.groups:
        _write_group(group, split, folder / "groups" / group.name)


def _write_group(group: Group, split: Split, folder: Path) -> None:
    folder.mkdir(parents=True)
    users = pl.Series("user", group.users.names, pl.String)
    items = pl.Series("item", split.catalog.items.names, pl.String)
    attributes = (
        pl.Series(name, [column.cell(row) or None for row in range(len(group))], pl.String)
        for name, column in group.shown.attributes.columns.items()
    )
    with_quoted_texts(pl.DataFrame([users, *attributes]), "user").write_csv(folder / "users.csv")
    items.gather(group.items).to_frame().write_csv(folder / "candidates.csv")
    if isinstance(group, Questions):
        asked = pl.DataFrame({"user": users, "timestamp": group.times, "candidates": group.offered})
        asked.write_csv(folder / "questions.csv")
    _events(group.shown, users, items).write_csv(folder / "histories.csv")
    _events(group.wanted, users, items).write_csv(folder / "answers.csv")


def _events(events: Profiles, users: pl.Series, items: pl.Series) -> pl.DataFrame:
    """Without the columns that would say nothing."""
    numbers = {"rating": events.ratings, "weight": events.weights, "timestamp": events.times}
    if (events.weights == 1).all():
        del numbers["weight"]
    given = (pl.Series(name, values, nan_to_null=True) for name, values in numbers.items())
    filled = (column for column in (*given, event_column(events)) if column.count())
    return pl.DataFrame([users.gather(events.people), items.gather(events.items), *filled])
