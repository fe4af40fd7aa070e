"""A split as plain files, which other tools and the other commands can read."""

import json
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.fingerprint import fingerprint
from newcomer.core.profiles import Profiles
from newcomer.data.formulas import with_quoted_texts
from newcomer.data.writing import write_folder
from newcomer.evaluation.split import Group, Split

_MARK = "split.json"
_PARTS = (_MARK, "train", "catalog", "groups")
_FORMAT = 1
_CURE = "Choose a new folder, inside one that exists and may be written to."


def check_folder(folder: str | PathLike[str], *sources: Path) -> None:
    """Only an earlier split may be replaced, and only if none of the `sources` lies in it."""
    target = Path(folder).resolve()
    try:
        taken = target.exists() and not (target / _MARK).is_file() and any(target.iterdir())
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", _CURE, folder) from error
    if taken:
        raise InputError("holds other files than a saved split", _CURE, folder)
    for path in sources:
        if path.resolve().is_relative_to(target):
            raise InputError(f"would be replaced, and {path} with it", _CURE, folder)


def write_splits(splits: Sequence[Split], folder: str | PathLike[str]) -> None:
    """One split fills the folder. Several get a folder each. Nothing stays of an earlier one."""
    target = Path(folder).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".newcomer-", dir=target.parent) as scratch:
            draft = Path(scratch, "new")
            for split in splits:
                _write_split(split, draft / split.name if len(splits) > 1 else draft)
            mark = {"format": _FORMAT, "hash": fingerprint(splits)}
            (draft / _MARK).write_text(f"{json.dumps(mark)}\n")
            target.mkdir(exist_ok=True)
            for part in list(target.iterdir()):
                if part.name in _PARTS or (part / "groups").is_dir():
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
    _events(group.shown, users, items).write_csv(folder / "histories.csv")
    _events(group.wanted, users, items).write_csv(folder / "answers.csv")


def _events(events: Profiles, users: pl.Series, items: pl.Series) -> pl.DataFrame:
    """Without the columns that would say nothing."""
    numbers = {"rating": events.ratings, "weight": events.weights, "timestamp": events.times}
    if (events.weights == 1).all():
        del numbers["weight"]
    given = (pl.Series(name, values, nan_to_null=True) for name, values in numbers.items())
    filled = (column for column in given if column.count())
    return pl.DataFrame([users.gather(events.people), items.gather(events.items), *filled])
