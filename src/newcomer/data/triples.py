"""Tables of triples and entities, joined to a catalog."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.errors import note
from newcomer.data.cells import Factorised, ids_in, trimmed
from newcomer.data.formulas import unquoted
from newcomer.data.patches import Patch, patched
from newcomer.data.roles import unused_columns
from newcomer.data.sheet import Sheet


def with_graph(
    catalog: Catalog, graphs: Sequence[Sheet], entities: Sequence[Sheet]
) -> tuple[Catalog, Ints]:
    """The catalog with these triples and entities too, and the ends of the new triples."""
    patches = [_entities_in(sheet, catalog) for sheet in entities]
    facts = [
        (ids_in(sheet, "head"), _relations_in(sheet), ids_in(sheet, "tail")) for sheet in graphs
    ]
    named = [name for patch in patches for name in patch.names]
    named += [name for head, _, tail in facts for name in head.names + tail.names]
    entity_ids = catalog.entities.extended(name for name in named if name not in catalog.items)
    relations = catalog.relations.extended(name for _, kind, _ in facts for name in kind.names)

    def ends(column: Factorised) -> Ints:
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
    texts = patched(
        catalog.entity_texts, entity_ids, patches, {"name": "text", "description": "text"}
    )
    grown = replace(
        catalog, entities=entity_ids, entity_texts=texts, relations=relations, triples=triples
    )
    return grown, triples[is_new][:, ::2]


def with_item_ids(sheets: Sequence[Sheet], items: Ids, titled: bool) -> list[Sheet]:
    """The sheets, with an item's id wherever an RDF address such as <shop/s1> stands for it.

    Unless the items are `titled` already, their labels and descriptions become their texts.
    """
    graphs = [sheet for sheet in sheets if sheet.is_rdf]
    ends = (sheet.rows[c] for sheet in graphs for c in ("head", "tail", "entity") if c in sheet)
    ids = _ids_of(pl.concat(ends).unique(maintain_order=True).to_list(), items, graphs[0].origin)
    renamed = []
    for sheet in sheets:
        if sheet.is_rdf:
            named = (pl.col(c).replace(ids) for c in ("head", "tail", "entity") if c in sheet)
            sheet = sheet.with_columns(*named)
        renamed.append(sheet)
        if sheet.is_rdf and sheet.part == "entities" and not titled:
            texts = sheet.where(pl.col("entity").is_in(list(items)))
            texts = texts.select(item="entity", title="name", description="description")
            filled = [column for column in texts.columns if (texts.rows[column] != "").any()]
            renamed += [replace(texts.select(*filled), part="items")] if filled else []
    return renamed


def _ids_of(addresses: list[str], items: Ids, origin: str) -> dict[str, str]:
    """Only one namespace holds the items, so that <genre/1> is not taken for <item/1>."""
    namespaces: dict[str, dict[str, str]] = defaultdict(dict)
    for address in addresses:
        last = "" if address.startswith(('"', "_:")) else re.split("[/#:]", address)[-1]
        if address in items:
            namespaces[""][address] = address
        elif last and unquote(last) in items:
            namespaces[address.removesuffix(last)][address] = unquote(last)
    prefix = max(namespaces, key=lambda name: len(namespaces[name]), default="")
    if prefix:
        note(f"{origin}: {len(namespaces[prefix]):,} items are found as <{prefix}ID>.")
    return namespaces[prefix]


def _relations_in(sheet: Sheet) -> Factorised:
    """A relation is a word and no id, so stray spaces make no other one."""
    words = unquoted(trimmed(sheet, "relation").str.normalize("NFC"))
    return ids_in(sheet.select(relation=pl.lit(words)), "relation")


def _entities_in(sheet: Sheet, catalog: Catalog) -> Patch:
    """Without the rows that name an item, which the table of items describes."""
    patch = Patch.of(sheet.drop(*unused_columns(sheet)), "entity")
    return patch.without({name for name in patch.names if name in catalog.items})


def _with_arrived_items(catalog: Catalog) -> Ints:
    """The triples, in which an entity whose id has since become an item's is that item."""
    triples = catalog.triples.copy()
    items = catalog.items.find(catalog.entities)
    ends = triples[:, ::2]
    entities = ~ends[ends < 0]
    ends[ends < 0] = np.where(items[entities] == MISSING, ~entities, items[entities])
    return triples
