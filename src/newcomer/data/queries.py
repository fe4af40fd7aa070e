"""The files that say whom to recommend to, among which items, and which ratings to predict."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.profiles import Profiles
from newcomer.data.attributes import warn_of_non_numbers
from newcomer.data.cells import ids_in, warn_of_lookalikes
from newcomer.data.diaries import with_owner, with_titles_matched
from newcomer.data.duplicates import without_retries
from newcomer.data.events import profiles_of, read_events
from newcomer.data.files import File
from newcomer.data.formats.registry import read_table
from newcomer.data.frames import read_frame
from newcomer.data.options import ReadAs, checked, with_recorded
from newcomer.data.orders import cleaned
from newcomer.data.patches import Patch
from newcomer.data.ratings import kept_scale
from newcomer.data.roles import unused_columns, with_roles
from newcomer.data.sheet import Part, Sheet

# A path, or a pandas, Polars or Arrow frame.
Given: TypeAlias = Any


def read_people(
    dataset: Dataset, users: Given | None, histories: Given | None
) -> tuple[list[str], Profiles]:
    """Everyone named in either file. What the files say adds to what the data set knows."""
    known = dataset.profiles.attributes.columns
    patches, sheets, unmatched = [], [], []
    if users is not None:
        listed = with_roles(_open(users, "users", dataset.reading), attributes=known)
        patches.append(Patch.of(listed, "user"))
    if histories is not None:
        log = with_owner(_open(histories, "interactions", dataset.reading), is_asked_about=True)
        log = cleaned(with_roles(log, ids={"item": [dataset.catalog.items.names]}))
        sheets.append(with_titles_matched(log, dataset.catalog))
        if len(sheets[0]) < len(log) and "user" in log:
            unmatched = ids_in(log, "user", optional=True).names
    events = without_retries(dataset, read_events(sheets))
    named = [*(patch.names for patch in patches), *(table.users.names for table in events)]
    people = Ids().extended(name for names in (*named, unmatched) for name in names)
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
    for patch in patches:
        attributes = _attributes(patch, dataset.profiles.attributes).grown(len(people))
        profiles = replace(profiles, attributes=profiles.attributes.filled_from(attributes))
    names = [name.removeprefix(GUEST) for name in people]
    return names, profiles


def read_items(table: Given) -> list[str]:
    """The distinct ids in the column `item`."""
    return ids_in(with_roles(_open(table, "items", {})), "item").names


def read_pairs(table: Given) -> tuple[list[str], list[str]]:
    """Row by row, the user and the item."""
    sheet = with_roles(_open(table, "interactions", {})).needing("user")
    return ids_in(sheet, "user").rows(), ids_in(sheet, "item").rows()


def _open(table: Given, part: Part, fit: Mapping[str, Any]) -> Sheet:
    reading = with_recorded(checked(table.reading if isinstance(table, ReadAs) else {}), fit)
    if isinstance(table, str | os.PathLike):
        return read_table(File(Path(table)), part, reading)
    return replace(read_frame(table, part), reading=reading)


def _attributes(patch: Patch, known: Table) -> Table:
    """The columns that the model knows, under its names for them."""
    spelling, columns = {name.casefold(): name for name in known.columns}, patch.cells.columns
    names = {c: c if c in known.columns else spelling.get(c.casefold()) for c in columns}
    if unknown := [column for column, name in names.items() if name is None]:
        warn(f"{patch.origin}: the model knows no attribute {some_of(unknown)}.")
    table = Table(len(patch.names), {name: columns[c] for c, name in names.items() if name})
    warn_of_non_numbers(patch.origin, table, known)
    return table


def _known(dataset: Dataset, people: Ids) -> Profiles:
    """Each person's stored profile, or an empty one."""
    positions = dataset.find_users(people)
    is_known = positions != MISSING
    stored = dataset.profiles.take(positions[is_known])
    starts = stored.starts[np.append(0, np.cumsum(is_known))]
    return replace(stored, starts=starts, attributes=dataset.profiles.attributes.take(positions))
