"""Sources as a `Dataset`, or as more of one. Reading is extending the empty one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.ids import Ids
from newcomer.data.addresses import with_item_ids
from newcomer.data.attributes import Records, described, edited_rows
from newcomer.data.cells import flags_in, warn_of_lookalikes
from newcomer.data.events import Events, profiles_of, read_events
from newcomer.data.fees import with_fees_hidden
from newcomer.data.options import Reading
from newcomer.data.ratings import chosen_scale, kept_scale
from newcomer.data.sheet import Part, Sheet
from newcomer.data.sources import Sources, open_sources
from newcomer.data.text import with_new_text
from newcomer.data.triples import with_graph


def read(sources: Sources, **reading: Unpack[Reading]) -> Dataset:
    """Later sources add to earlier ones."""
    sheets = open_sources(sources, **reading)
    return assemble(sheets, scale=reading.get("scale"), liked_from=reading.get("liked_from"))[0]


def assemble(
    sheets: list[Sheet],
    *,
    scale: tuple[float, float] | None = None,
    liked_from: float | None = None,
) -> tuple[Dataset, list[Events]]:
    """The data set, and the events that its profiles were made of.

    Takes the interactions out of `sheets`, so that their text is freed once it is read.
    """
    if not _of(sheets, "interactions"):
        cause = "no table of interactions comes with this"
        cure = "Add interactions.csv. With no history yet, its header user,item is enough."
        raise InputError(cause, cure, sheets[0].origin)
    events, counted = read_events(_taken(sheets, "interactions"), Dataset().event_ids)
    empty = Dataset(scale=chosen_scale(events, scale, liked_from), event_ids=counted)
    return with_fees_hidden(_grown(empty, sheets, events)[0], sheets, events), events


def extend(dataset: Dataset, sources: Sources, **reading: Unpack[Reading]) -> tuple[Dataset, Ints]:
    """The data set with the sources added, and the positions of the items that changed.

    Those are the new and the edited, and any with new events or new triples, except triples that
    lead to a new item. To hide is not to edit.
    """
    if reading.get("scale") is not None or reading.get("liked_from") is not None:
        raise InputError("a fitted model keeps its scale", "To change it, fit again.")
    sheets = open_sources(sources, dataset, **reading)
    events, counted = read_events(_taken(sheets, "interactions"), dataset.event_ids)
    scale = kept_scale(events, dataset.scale)
    grown, changed = _grown(replace(dataset, scale=scale, event_ids=counted), sheets, events)
    return replace(grown, catalog=with_new_text(dataset.catalog, grown.catalog)), changed


def _grown(
    dataset: Dataset, sheets: Sequence[Sheet], events: Sequence[Events]
) -> tuple[Dataset, Ints]:
    catalog = _with_items(dataset.catalog, _of(sheets, "items"), events)
    if any(sheet.is_rdf for sheet in sheets):
        sheets = with_item_ids(sheets, catalog.items, "title" in catalog.attributes.columns)
        catalog = _with_items(catalog, [s for s in _of(sheets, "items") if s.is_rdf], [])
    catalog, ends = with_graph(catalog, _of(sheets, "graph"), _of(sheets, "entities"))

    grown, met = _with_people(replace(dataset, catalog=catalog), _of(sheets, "users"), events)

    # A new item hears from the old ones that it is linked to, but must not move their scores.
    linked = ends[(ends >= 0) & (ends < len(dataset.catalog)).all(axis=1, keepdims=True)]
    changed = np.zeros(len(catalog), bool)
    for items in (edited_rows(dataset.catalog.attributes, catalog.attributes), linked, met):
        changed[items] = True
    return grown, np.flatnonzero(changed)


def _with_people(
    dataset: Dataset, sheets: Sequence[Sheet], events: Sequence[Events]
) -> tuple[Dataset, Ints]:
    """And the items of the new events. Adding items alone need not sort every history again."""
    if not (sheets or events):
        return dataset, np.empty(0, np.int64)
    records = [Records.of(sheet, "user") for sheet in sheets]
    named = [*(given.names for given in records), *(table.users.names for table in events)]
    users = _joined(dataset.users, named, "users")
    items = dataset.catalog.items
    profiles = profiles_of(events, users, items, dataset.scale, dataset.profiles)
    attributes = described(dataset.profiles.attributes, users, records, leaving=["user"])
    profiles = replace(profiles, attributes=attributes)
    met = items.find(name for table in events for name in table.items.names)
    return replace(dataset, profiles=profiles, users=users), met


def _with_items(catalog: Catalog, sheets: Sequence[Sheet], events: Sequence[Events]) -> Catalog:
    records = [Records.of(sheet, "item") for sheet in sheets]
    named = [*(given.names for given in records), *(table.items.names for table in events)]
    items = _joined(catalog.items, named, "items")
    hidden = np.pad(catalog.hidden, (0, len(items) - len(catalog)))
    for names, sheet in records:
        if "hidden" in sheet:
            flags = flags_in(sheet, "hidden")
            unknown = [name for name in names if name not in catalog.items]
            if unknown and len(catalog) and len(sheet.columns) == 2:
                warn(
                    f"{sheet.origin}: these items were unknown, and are added: {some_of(unknown)}."
                )
            hidden[items.find(names)[flags.is_not_null().to_numpy()]] = flags.drop_nulls()
    attributes = described(
        catalog.attributes,
        items,
        records,
        leaving=["item", "hidden"],
        texts=["title", "description"],
    )
    return replace(catalog, items=items, attributes=attributes, hidden=hidden)


def _joined(known: Ids, named: Sequence[list[str]], noun: str) -> Ids:
    ids = known.extended(name for names in named for name in names)
    warn_of_lookalikes(ids, len(known), noun)
    return ids


def _of(sheets: Sequence[Sheet], part: Part) -> list[Sheet]:
    return [sheet for sheet in sheets if sheet.part == part]


def _taken(sheets: list[Sheet], part: Part) -> list[Sheet]:
    taken = _of(sheets, part)
    sheets[:] = [sheet for sheet in sheets if sheet.part != part]
    return taken
