"""Tables of triples and entities, joined to a catalog."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog
from newcomer.core.ids import MISSING
from newcomer.data.attributes import Records, described
from newcomer.data.cells import Coded, ids_in, trimmed
from newcomer.data.formulas import unquoted
from newcomer.data.roles import unused_columns
from newcomer.data.sheet import Sheet


def with_graph(
    catalog: Catalog, graphs: Sequence[Sheet], entities: Sequence[Sheet]
) -> tuple[Catalog, Ints]:
    """The catalog with these triples and entities too, and the ends of the new triples."""
    records = [_entities_in(sheet, catalog) for sheet in entities]
    facts = [
        (ids_in(sheet, "head"), _relations_in(sheet), ids_in(sheet, "tail")) for sheet in graphs
    ]
    named = [name for given in records for name in given.names]
    named += [name for head, _, tail in facts for name in head.names + tail.names]
    entity_ids = catalog.entities.extended(name for name in named if name not in catalog.items)
    relations = catalog.relations.extended(name for _, kind, _ in facts for name in kind.names)

    def ends(column: Coded) -> Ints:
        items = column.positions_in(catalog.items)
        return np.where(items == MISSING, ~column.positions_in(entity_ids), items)

    given = [np.stack([ends(h), r.positions_in(relations), ends(t)], axis=1) for h, r, t in facts]
    triples = np.concatenate([_with_arrived_items(catalog), *given])
    is_new = np.ones(len(triples), bool)
    is_new[: len(catalog.triples)] = (triples[: len(catalog.triples)] != catalog.triples).any(
        axis=1
    )
    if is_new.any():
        frame = pl.DataFrame(triples, orient="row")
        first = frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        triples, is_new = triples[first], is_new[first]
    texts = described(
        catalog.entity_texts, entity_ids, records, leaving=["entity"], texts=["name", "description"]
    )
    grown = replace(
        catalog, entities=entity_ids, entity_texts=texts, relations=relations, triples=triples
    )
    return grown, triples[is_new][:, ::2]


def _relations_in(sheet: Sheet) -> Coded:
    """A relation is a word and no id, so stray spaces make no other one."""
    words = unquoted(trimmed(sheet, "relation").str.normalize("NFC"))
    return ids_in(sheet.select(relation=pl.lit(words)), "relation")


def _entities_in(sheet: Sheet, catalog: Catalog) -> Records:
    """Without the rows that name an item, which the table of items describes."""
    sheet = replace(sheet, rows=sheet.rows.drop(unused_columns(sheet)))
    names, sheet = Records.of(sheet, "entity")
    is_entity = pl.Series(catalog.items.find(names) == MISSING)
    return Records([name for name in names if name not in catalog.items], sheet.where(is_entity))


def _with_arrived_items(catalog: Catalog) -> Ints:
    """The triples, in which an entity whose id has since become an item's is that item."""
    triples = catalog.triples.copy()
    items = catalog.items.find(catalog.entities)
    ends = triples[:, ::2]
    entities = ~ends[ends < 0]
    ends[ends < 0] = np.where(items[entities] == MISSING, ~entities, items[entities])
    return triples
