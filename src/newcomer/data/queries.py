"""The files that say whom to recommend to, among which items, and which ratings to predict."""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.profiles import Profiles
from newcomer.core.table import Table
from newcomer.data.attributes import Records, warn_of_non_numbers
from newcomer.data.cells import ids_in, warn_of_lookalikes
from newcomer.data.events import profiles_of, read_events
from newcomer.data.files import File
from newcomer.data.formats.registry import read_table
from newcomer.data.frames import read_frame
from newcomer.data.options import ReadAs, Reading, checked
from newcomer.data.orders import tidied
from newcomer.data.ratings import kept_scale
from newcomer.data.repeats import without_retries
from newcomer.data.roles import unused_columns, with_roles
from newcomer.data.sheet import Part, Sheet

# A path, or a pandas, Polars or Arrow frame.
Given: TypeAlias = Any


def read_people(
    dataset: Dataset, users: Given | None, histories: Given | None
) -> tuple[list[str], Profiles]:
    """Everyone named in either file. What the files say adds to what the data set knows."""
    known = dataset.profiles.attributes.columns
    records = [] if users is None else [Records.of(_open(users, "users", known), "user")]
    sheets = [] if histories is None else [tidied(_open(histories, "interactions"))]
    events = without_retries(dataset, read_events(sheets))
    named = [*(given.names for given in records), *(table.users.names for table in events)]
    people = Ids().extended(name for names in named for name in names)
    items = dataset.catalog.items
    for sheet, table in zip(sheets, events, strict=True):
        if len(table.lines) < len(sheet) and "user" in sheet:
            # Someone whose every event was counted before is still asked about.
            people = people.extended(ids_in(sheet, "user", optional=True).names)
        if unknown := [name for name in table.items.names if name not in items]:
            warn(f"{sheet.origin}: skipped items that the model does not know: {some_of(unknown)}.")
        if unused := unused_columns(sheet):
            warn(f"{sheet.origin}: no use is made of {some_of(unused)}.")

    warn_of_lookalikes(dataset.users.extended(people), len(dataset.users), "users")
    scale = kept_scale(events, dataset.scale)
    profiles = profiles_of(events, people, items, scale, _known(dataset, people))
    for listed in records:
        attributes = _attributes(listed, dataset.profiles.attributes).grown(len(people))
        profiles = replace(profiles, attributes=profiles.attributes.filled_from(attributes))
    names = [name.removeprefix(GUEST) for name in people]
    return names, profiles


def read_items(table: Given) -> list[str]:
    """The distinct ids in the column `item`."""
    return ids_in(_open(table, "items"), "item").names


def read_pairs(table: Given) -> tuple[list[str], list[str]]:
    """Row by row, the user and the item."""
    sheet = _open(table, "interactions").needing("user")
    return ids_in(sheet, "user").rows(), ids_in(sheet, "item").rows()


def _open(table: Given, part: Part, attributes: Collection[str] = ()) -> Sheet:
    reading = checked(table.reading) if isinstance(table, ReadAs) else Reading()
    is_path = isinstance(table, str | os.PathLike)
    sheet = read_table(File(Path(table)), part, reading) if is_path else read_frame(table, part)
    return with_roles(sheet, attributes=attributes)


def _attributes(records: Records, known: Table) -> Table:
    """The columns that the model knows, under its names for them."""
    spelling = {name.casefold(): name for name in known.columns}
    given = [column for column in records.sheet.columns if column != "user"]
    names = {c: c if c in known.columns else spelling.get(c.casefold()) for c in given}
    if unknown := [column for column, name in names.items() if name is None]:
        warn(f"{records.sheet.origin}: the model knows no attribute {some_of(unknown)}.")
    columns = records.table(given).columns
    table = Table(len(records.names), {name: columns[c] for c, name in names.items() if name})
    warn_of_non_numbers(records.sheet.origin, table, known)
    return table


def _known(dataset: Dataset, people: Ids) -> Profiles:
    """Each person's stored profile, or an empty one."""
    positions = dataset.find_users(people)
    is_known = positions != MISSING
    stored = dataset.profiles.take(positions[is_known])
    starts = stored.starts[np.append(0, np.cumsum(is_known))]
    return replace(stored, starts=starts, attributes=dataset.profiles.attributes.take(positions))
