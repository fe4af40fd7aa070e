"""Keeping every trace of its users out of a federated model's file."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.ids import MISSING
from newcomer.core.scale import Scale
from newcomer.data.notes import note
from newcomer.data.options import Reading
from newcomer.data.reading import apart_from_exports, assemble
from newcomer.data.service_export import ServiceExport
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.sources import Sources, open_sources

_FIVE_STARS = (1.0, 5.0)


def read_declared(sources: Sources, **reading: Unpack[Reading]) -> Dataset:
    """For a privacy budget: nothing that all users share is inferred from their rows.

    One user's row could change the rating scale, a column's kind, or what an export's spare
    column describes. That would be published, and would change every other user's update.
    """
    return _assembled(*_opened(sources, reading), reading)


def read_private(sources: Sources, **reading: Unpack[Reading]) -> Dataset:
    """As `read_declared`, and with a catalog that no interaction has a say in."""
    sheets, exports = _opened(sources, reading)
    logs = [sheet for sheet in sheets if sheet.part == "interactions"]
    public = [sheet for sheet in sheets if sheet.part not in ("interactions", "users")]
    public += [replace(s, rows=s.rows.select("item", LINE, user="item").clear()) for s in logs]
    exported = [replace(each, events=each.events.clear(), users={}) for each in exports]
    catalog = assemble(public, exported)[0].catalog
    if not len(catalog):
        cause = "with epsilon the items must be listed, as one that a single user met would show"
        cure = "List all that are public in items.csv. `newcomer convert` writes one to check."
        raise InputError(cause, cure)
    dataset = _assembled(sheets, exports, reading)
    positions = catalog.items.find(dataset.catalog.items)
    profiles = dataset.profiles.with_items(positions[dataset.profiles.items])
    if unlisted := dataset.catalog.items.take(np.flatnonzero(positions == MISSING)):
        warn(f"With epsilon, items that items.csv lacks are left out: {some_of(unlisted)}.")
    return replace(dataset, catalog=catalog, profiles=profiles.where(profiles.items != MISSING))


def _opened(sources: Sources, reading: Reading) -> tuple[list[Sheet], list[ServiceExport]]:
    first, exports, rest = apart_from_exports(sources, reading)
    sheets = open_sources(first + rest, **reading) if first or rest else []
    for sheet in sheets:
        if sheet.is_inferred:
            warn(f"With epsilon, {sheet.part} are described only by a {sheet.part}.csv.")
    return [sheet for sheet in sheets if not sheet.is_inferred], exports


def _assembled(sheets: list[Sheet], exports: list[ServiceExport], reading: Reading) -> Dataset:
    ends, liked_from = reading.get("scale"), reading.get("liked_from")
    is_rated = any(sheet.part == "interactions" and "rating" in sheet for sheet in sheets)
    if ends is None and (is_rated or any(export.scale for export in exports)):
        note("With epsilon, ratings are read as 1 to 5, unless --scale says otherwise.")
        ends = _FIVE_STARS
    dataset = assemble(sheets, exports, scale=ends, liked_from=liked_from)[0]
    people = dataset.profiles.attributes
    columns = {name: replace(column, kind="category") for name, column in people.columns.items()}
    profiles = replace(dataset.profiles, attributes=replace(people, columns=columns))
    scale = None if ends is None else Scale(float(ends[0]), float(ends[1]), liked_from)
    return replace(dataset, profiles=profiles, scale=scale)


def by_item_id(dataset: Dataset) -> Dataset:
    """Items are numbered as they are first read, which spells out the first user's history."""
    names = dataset.catalog.items.names
    order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    catalog = dataset.catalog.take(order)
    items = np.argsort(order).astype(np.int32)[dataset.profiles.items]
    return replace(
        dataset,
        catalog=replace(catalog, attributes=catalog.attributes.compacted()),
        profiles=dataset.profiles.with_items(items),
    )


def without_people(dataset: Dataset) -> Dataset:
    """The catalog, the rating scale, and the names and kinds of the users' columns."""
    nobody = dataset.profiles.take(np.zeros(0, np.int64))
    profiles = replace(nobody, attributes=nobody.attributes.compacted())
    return Dataset(dataset.catalog, profiles, scale=dataset.scale)
