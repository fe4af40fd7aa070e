"""Postage and fees, which are lines of an order but no products."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.data.cells import flags_in, without_point
from newcomer.data.events import Events
from newcomer.data.notes import note
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import VOCABULARY, mentions


def with_fees_hidden(
    dataset: Dataset, sheets: Sequence[Sheet], events: Sequence[Events]
) -> Dataset:
    """Items are hidden if both their name and their place in orders say fee."""
    catalog = dataset.catalog
    orders = [table for table in events if "session" in table.lines]
    if dataset.scale is not None or not orders:
        return dataset
    lines = pl.concat(
        pl.DataFrame(
            {"order": t.lines.text("session"), "item": t.items.positions_in(catalog.items)}
        )
        for t in orders
    )
    is_last = pl.col("order").is_last_distinct() & ~pl.col("order").is_first_distinct()
    shares = lines.with_columns(last=is_last).group_by("item").agg(pl.mean("last"), pl.len())
    stated = {
        name
        for sheet in sheets
        if sheet.part == "items" and "hidden" in sheet
        for name in without_point(sheet.rows["item"]).filter(
            flags_in(sheet, "hidden").is_not_null()
        )
    }
    fees = [
        item
        for item in shares.filter(pl.col("last") >= 0.5, pl.col("len") >= 5)["item"].sort()
        if mentions(catalog.title(item) or catalog.items[item], VOCABULARY["fees"]["names"])
        and catalog.items[item] not in stated
    ]
    if not fees:
        return dataset
    note(f"Kept out of lists, as postage or fees: {', '.join(catalog.items.take(np.array(fees)))}.")
    hidden = catalog.hidden.copy()
    hidden[fees] = True
    return replace(dataset, catalog=replace(catalog, hidden=hidden))
