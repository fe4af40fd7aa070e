"""Reading data so that no user leaves a trace in what is public."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from newcomer.core.catalog import MISSING, Catalog, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, note, some_of, warn
from newcomer.core.scale import Scale
from newcomer.data.options import ReadOptions, checked, recorded
from newcomer.data.patches import Patch, patched, patches_of
from newcomer.data.personal import by_heading, in_words
from newcomer.data.reading import apart_from_exports, assemble, extend
from newcomer.data.service_export import ServiceExport
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.sources import Sources, data_files_in, open_sources
from newcomer.data.tombstones import Tombstones

_FIVE_STARS = (1.0, 5.0)


def read_declared(sources: Sources, **reading: Unpack[ReadOptions]) -> Dataset:
    """For a privacy budget: nothing that all users share is inferred from their rows.

    One user's row could change the rating scale, a column's kind, or what an export's spare
    column describes. That would be published, and would change every other user's update.
    """
    return _assembled(*_opened(sources, reading), reading)


def read_private(sources: Sources, **reading: Unpack[ReadOptions]) -> Dataset:
    """As `read_declared`, and with a catalog that no interaction decides on."""
    sheets, exports = _opened(sources, reading)
    logs = [sheet for sheet in sheets if sheet.part == "interactions"]
    public = [sheet for sheet in sheets if sheet.part not in ("interactions", "users")]
    public += [replace(s, rows=s.rows.select("item", LINE, user="item").clear()) for s in logs]
    exported = [replace(each, events=each.events.clear(), users={}) for each in exports]
    catalog = assemble(public, exported)[0].catalog
    if not len(catalog):
        cause = (
            "with epsilon the items must be listed, as one that a single user has seen would show"
        )
        cure = "List all that are public in items.csv. `newcomer convert` writes one to check."
        raise InputError(cause, cure)
    dataset = _assembled(sheets, exports, reading)
    if unlisted := [item for item in dataset.catalog.items if item not in catalog.items]:
        warn(f"With epsilon, items that items.csv lacks are left out: {some_of(unlisted)}.")
    return with_catalog(dataset, catalog)


def with_catalog(dataset: Dataset, catalog: Catalog) -> Dataset:
    """The events of items that it lacks are left out."""
    positions = catalog.items.find(dataset.catalog.items).astype(np.int32)
    profiles = dataset.profiles.with_items(positions[dataset.profiles.items])
    return replace(dataset, catalog=catalog, profiles=profiles.where(profiles.items != MISSING))


def _opened(sources: Sources, reading: ReadOptions) -> tuple[list[Sheet], list[ServiceExport]]:
    first, exports, rest = apart_from_exports(sources, checked(reading))
    sheets = open_sources(first + rest, **reading) if first or rest else []
    for sheet in sheets:
        if sheet.is_inferred:
            warn(f"With epsilon, {sheet.part} are described only by a {sheet.part}.csv.")
    return [sheet for sheet in sheets if not sheet.is_inferred], exports


def _assembled(sheets: list[Sheet], exports: list[ServiceExport], reading: ReadOptions) -> Dataset:
    ends, liked_from = reading.get("scale"), reading.get("liked_from")
    is_rated = any(sheet.part == "interactions" and "rating" in sheet for sheet in sheets)
    if ends is None and (is_rated or any(export.scale for export in exports)):
        note("With epsilon, ratings are read as 1 to 5, unless --scale says otherwise.")
        ends = _FIVE_STARS
    people = [sheet for sheet in sheets if sheet.part == "users"]
    sheets = [sheet for sheet in sheets if sheet.part != "users"]
    sheets += [replace(sheet, rows=sheet.rows.select("user", LINE)) for sheet in people]
    unnamed = [replace(export, users={}) for export in exports]
    dataset = assemble(sheets, unnamed, scale=ends, liked_from=liked_from)[0]
    profiles = replace(dataset.profiles, attributes=_attributes(dataset, people, exports))
    scale = None if ends is None else Scale(float(ends[0]), float(ends[1]), liked_from)
    return replace(dataset, profiles=profiles, scale=scale, reading=recorded(checked(reading)))


def _attributes(dataset: Dataset, sheets: list[Sheet], exports: list[ServiceExport]) -> Table:
    """The headings of `sheets` alone say which columns there are, and which are personal."""
    patches, forgotten = (
        [Patch.of(sheet, "user") for sheet in sheets],
        Tombstones(dataset.tombstones),
    )
    headings = {name: by_heading(name) for patch in patches for name in patch.cells.columns}
    if personal := {name: why for name, why in headings.items() if why}:
        warn(f"{sheets[0].origin}: {in_words(personal)}.")
    patches += [patch for export in exports for patch in patches_of(export.origin, export.users)]
    named = {name for patch in patches for name in patch.names}
    gone = {name for name in named if name not in dataset.users or forgotten.of(name)}
    table = patched(Table(0), dataset.users, [patch.without(gone) for patch in patches])
    kept = (name for name in table.columns if name in headings and name not in personal)
    return Table(table.size, {name: replace(table.columns[name], kind="category") for name in kept})


def by_item_id(dataset: Dataset) -> Dataset:
    """Items are numbered as they are first read, which spells out the first user's history."""
    names = dataset.catalog.items.names
    order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    catalog = dataset.catalog.take(order)
    attributes, pictures = catalog.attributes.compacted(), catalog.pictures
    catalog = replace(catalog, attributes=attributes, pictures=pictures and pictures.compacted())
    return with_catalog(dataset, catalog)


def without_people(dataset: Dataset) -> Dataset:
    """The catalog, the scale, the names and kinds of the users' columns, and the reading flags."""
    nobody = dataset.profiles.take(np.zeros(0, np.int64))
    profiles = replace(nobody, attributes=nobody.attributes.compacted())
    flags = {k: v for k, v in dataset.reading.items() if k not in ("drop_users", "guests")}
    return Dataset(dataset.catalog, profiles, scale=dataset.scale, reading=flags)


_PUBLIC = ("items.", "graph.", "entities.")


def read_catalogue(source: Path, **reading: Unpack[ReadOptions]) -> Dataset:
    """The public part of a data folder. The rest is not read."""
    files = data_files_in(source) if source.is_dir() else [source]
    public = [file for file in files if file.name.lower().startswith(_PUBLIC)]
    if not source.exists():
        raise InputError("does not exist", "Name a folder that has items.csv.", source)
    # A catalogue has no ratings. Those flags are for the nodes.
    reading["scale"] = reading["liked_from"] = None
    dataset = extend(Dataset(), public, **reading)[0] if public else Dataset()
    if not len(dataset.catalog):
        cure = "List them all in items.csv. `newcomer convert` writes one from a data set."
        raise InputError("names no items for the catalogue", cure, source)
    if private := [file.name for file in files if file not in public]:
        warn(f"{source}: a server reads the catalogue alone, and not {some_of(private)}.")
    return by_item_id(dataset)
