"""An RDF graph's addresses, such as <https://shop.example/item/s1>, as items' ids."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from newcomer.core.ids import Ids
from newcomer.data.notes import note
from newcomer.data.sheet import Sheet


def with_item_ids(sheets: Sequence[Sheet], items: Ids, titled: bool) -> list[Sheet]:
    """The sheets, with an item's id wherever an address stands for the item.

    Unless the items are `titled` already, their labels and descriptions become their texts.
    """
    graphs = [sheet for sheet in sheets if sheet.is_rdf]
    ends = (sheet.rows[c] for sheet in graphs for c in ("head", "tail", "entity") if c in sheet)
    ids = _ids_of(pl.concat(ends).unique(maintain_order=True).to_list(), items, graphs[0].origin)
    renamed = []
    for sheet in sheets:
        if sheet.is_rdf:
            named = (pl.col(c).replace(ids) for c in ("head", "tail", "entity") if c in sheet)
            sheet = replace(sheet, rows=sheet.rows.with_columns(named))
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
