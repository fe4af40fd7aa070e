"""Sources as a `Dataset`, or as more of one. Reading is extending the empty one."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.events import EventBatch, Heirs, heirs_of
from newcomer.data.attributes import edited_rows
from newcomer.data.changes import new_events, with_export, with_people
from newcomer.data.events import EventRows, EventTable, read_events
from newcomer.data.fees import note_likely_fees, with_fees_hidden
from newcomer.data.frames import Frames
from newcomer.data.options import ReadOptions, checked, recorded, with_recorded
from newcomer.data.patches import Patch, with_items
from newcomer.data.ratings import chosen_scale, kept_scale
from newcomer.data.service_export import MANIFEST, ServiceExport
from newcomer.data.sheet import Part, Sheet
from newcomer.data.sources import Source, Sources, as_list, files_at, open_sources
from newcomer.data.text import with_new_text
from newcomer.data.tombstones import new_tombstones
from newcomer.data.triples import with_graph, with_item_ids
from newcomer.data.vectors import new_pictures, with_new_vectors


def read(sources: Sources, **reading: Unpack[ReadOptions]) -> Dataset:
    """Later sources add to earlier ones."""
    dataset, _ = read_with_events(sources, reading)
    note_likely_fees(dataset)
    return dataset


def read_with_events(
    sources: Sources,
    reading: ReadOptions,
    observe: Callable[[Sequence[Sheet | ServiceExport]], None] = lambda _: None,
) -> tuple[Dataset, list[EventTable]]:
    """Also the events of the first sources. `observe` is shown the tables before they are freed."""
    first, exports, rest = apart_from_exports(sources, checked(reading))
    # The original data comes first, even if it is named last: the exports are changes to it.
    first, rest = (first, rest) if first else (rest, [])
    sheets = open_sources(first, **reading) if first else []
    observe([*sheets, *exports])
    scale, liked_from = reading.get("scale"), reading.get("liked_from")
    dataset, events = assemble(sheets, exports, scale=scale, liked_from=liked_from)
    if rest:
        sheets = open_sources(rest, dataset, **reading)
        observe(sheets)
        dataset, *_ = _extended(dataset, sheets)
    return replace(dataset, reading=recorded(checked(reading))), events


def assemble(
    sheets: list[Sheet],
    exports: Sequence[ServiceExport] = (),
    *,
    scale: tuple[float, float] | None = None,
    liked_from: float | None = None,
) -> tuple[Dataset, list[EventTable]]:
    """The data set, and the events of the sheets that its profiles were made of.

    Takes the interactions out of `sheets`, so that their text is freed once it is read.
    """
    if not (_of(sheets, "interactions") or exports):
        cause = "no table of interactions comes with this"
        cure = "Add interactions.csv. With no history yet, its header user,item is enough."
        raise InputError(cause, cure, sheets[0].origin)
    events = read_events(_pop_sheets(sheets, "interactions"))
    empty = Dataset(scale=chosen_scale(events, exports, scale, liked_from))
    dataset, _, events = _with_sheets(empty, sheets, events)
    for export in exports:
        dataset, _ = with_export(dataset, export)
    return dataset, events


class Extension(NamedTuple):
    """A data set with sources added, and what a fitted model needs to catch up with it.

    `changed` are the items that are new or edited, and any with new events or new triples, except
    triples that lead to a new item. To hide is not to edit. `log` has the new events, and the
    merges and forgettings between them, in order.
    """

    dataset: Dataset
    changed: Ints
    log: list[EventBatch | Heirs]


def extend(
    dataset: Dataset, sources: Sources | ServiceExport, **reading: Unpack[ReadOptions]
) -> Extension:
    if reading.get("scale") is not None or reading.get("liked_from") is not None:
        raise InputError("a fitted model keeps its scale", "To change it, fit again.")
    flags = with_recorded(checked(reading), dataset.reading)
    first, exports, rest = apart_from_exports(sources, flags)
    grown, changed, log = dataset, [np.zeros(0, np.int64)], list[EventBatch | Heirs]()
    changes: list[list[Source] | ServiceExport] = [first, *exports, rest]
    for change in changes:
        if isinstance(change, ServiceExport):
            before, scale = grown, kept_scale([change.table()], grown.scale, change.scale)
            grown, rows = with_export(replace(grown, scale=scale), change)
            changed.append(rows.items)
            log += [heirs_of(new_tombstones(before, grown)), rows.batch(grown.users)]
        elif change:
            grown, items, tables = _extended(grown, open_sources(change, grown, **reading))
            changed.append(items)
            rows = EventRows.of_tables(tables, grown.users, grown.catalog.items, grown.scale)
            log.append(rows.batch(grown.users).by_time())
    changed.append(edited_rows(dataset.catalog.attributes, grown.catalog.attributes))
    changed.append(new_pictures(dataset.catalog, grown.catalog))
    catalog = with_new_vectors(dataset.catalog, with_new_text(dataset.catalog, grown.catalog))
    return Extension(replace(grown, catalog=catalog), np.unique(np.concatenate(changed)), log)


def apart_from_exports(
    sources: Sources | ServiceExport, reading: ReadOptions
) -> tuple[list[Source], list[ServiceExport], list[Source]]:
    """The sources before a service's last export, the exports, and the sources after them."""
    if isinstance(sources, ServiceExport):
        return [], [sources.without_dropped(reading)], []
    first: list[Source] = []
    exports, rest = [], list[Source]()
    for source in as_list(sources):
        if (export := _export_at(source)) is None:
            rest.append(source)
        else:
            exports.append(export.without_dropped(reading))
            first, rest = first + rest, []
    return (first, exports, rest) if exports else (rest, [], [])


def _export_at(source: Source) -> ServiceExport | None:
    if isinstance(source, Frames):
        return None
    if os.path.isfile(path := Path(source)) and os.path.exists(path.with_name(MANIFEST)):  # noqa: PTH110, PTH113
        cause = "is part of a service's export, and would be misread alone"
        raise InputError(cause, f"Give its folder, {path.parent}.", path)
    files = files_at(path) or {}
    return ServiceExport.read(path, files) if MANIFEST in files else None


def _extended(dataset: Dataset, sheets: list[Sheet]) -> tuple[Dataset, Ints, list[EventTable]]:
    events = read_events(_pop_sheets(sheets, "interactions"))
    return _with_sheets(replace(dataset, scale=kept_scale(events, dataset.scale)), sheets, events)


def _with_sheets(
    dataset: Dataset, sheets: Sequence[Sheet], events: list[EventTable]
) -> tuple[Dataset, Ints, list[EventTable]]:
    """Also the items with new events or triples, and the events that counted."""
    users = [Patch.of(sheet, "user") for sheet in _of(sheets, "users")]
    dataset, events, users = new_events(dataset, events, users)
    named = [name for table in events for name in table.items.names]
    catalog, ends = with_catalog(dataset.catalog, sheets, named)
    # A new item is scored from the old ones that it is linked to, but must not move their scores.
    linked = ends[(ends >= 0) & (ends < len(dataset.catalog)).all(axis=1, keepdims=True)]
    grown = with_people(replace(dataset, catalog=catalog), events, users)
    grown = with_fees_hidden(grown, sheets, events, len(dataset.catalog))
    return grown, np.append(linked, catalog.items.find(named)), events


def with_catalog(
    catalog: Catalog, sheets: Sequence[Sheet], named: Sequence[str]
) -> tuple[Catalog, Ints]:
    """With the sheets' items and graph, and the `named` items. Also the new triples' ends."""
    catalog = _with_items(catalog, _of(sheets, "items"), named)
    if any(sheet.is_rdf for sheet in sheets):
        sheets = with_item_ids(sheets, catalog.items, "title" in catalog.attributes.columns)
        catalog = _with_items(catalog, [s for s in _of(sheets, "items") if s.is_rdf], [])
    return with_graph(catalog, _of(sheets, "graph"), _of(sheets, "entities"))


def _with_items(catalog: Catalog, sheets: Sequence[Sheet], named: Sequence[str]) -> Catalog:
    patches = [Patch.of(sheet, "item") for sheet in sheets]
    for origin, names, cells, _ in patches:
        unknown = [name for name in names if name not in catalog.items]
        if unknown and len(catalog) and [*cells.columns] == ["hidden"]:
            warn(f"{origin}: these items were unknown, and are added: {some_of(unknown)}.")
    return with_items(catalog, patches, named)


def _of(sheets: Sequence[Sheet], part: Part) -> list[Sheet]:
    return [sheet for sheet in sheets if sheet.part == part]


def _pop_sheets(sheets: list[Sheet], part: Part) -> list[Sheet]:
    taken = _of(sheets, part)
    sheets[:] = [sheet for sheet in sheets if sheet.part != part]
    return taken
