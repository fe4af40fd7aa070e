"""Lines of an order that are no products: postage, fees, and codes that were never sold."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from newcomer.core.catalog import Catalog
from newcomer.core.dataset import Dataset
from newcomer.core.errors import note, some_of
from newcomer.core.scratch import pieces
from newcomer.data.cells import flags_in, without_dot_zero
from newcomer.data.events import EventTable
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import VOCABULARY, mentions, without

_NAMES, _QUALIFIERS = VOCABULARY["fees"]["names"], VOCABULARY["fees"]["qualifiers"]
_MOST_NAMED = 20


def with_fees_hidden(
    dataset: Dataset, sheets: Sequence[Sheet], events: Iterable[EventTable], known: int = 0
) -> Dataset:
    """Of the items past the first `known`, except those whose `hidden` the sheets give."""
    catalog = dataset.catalog
    if dataset.scale is not None or not events:
        return dataset
    stated = {
        name
        for sheet in sheets
        if sheet.part == "items" and "hidden" in sheet
        for name in without_dot_zero(sheet.rows["item"]).filter(
            flags_in(sheet, "hidden").is_not_null()
        )
    }
    free = [item for item in range(known, len(catalog)) if catalog.items[item] not in stated]
    named = [item for item in free if _is_named_like_a_fee(catalog, item)]
    fees = _bought_like_fees(named, events, catalog) if named else []
    unsold = _never_sold(dataset, free) if any(s.is_inferred for s in sheets) else []
    cure = "To list one, give it hidden=false in items.csv."
    if fees:
        note(f"Kept out of lists, as postage or fees: {with_titles(catalog, fees)}. {cure}")
    if unsold:
        codes = some_of([catalog.items[item] for item in unsold])
        note(f"Kept out of lists, as they have no title and were never sold: {codes}. {cure}")
    hidden = catalog.hidden.copy()
    hidden[fees + unsold] = True
    return replace(dataset, catalog=replace(catalog, hidden=hidden))


def likely_fees(dataset: Dataset) -> list[str]:
    """Listed items that have only a fee's name, the most frequent first. Nobody rates postage."""
    catalog = dataset.catalog
    if dataset.scale is not None:
        return []
    uses = sum(np.bincount(p, minlength=len(catalog)) for p in pieces(dataset.profiles.items))
    uses = uses * ~catalog.hidden
    used = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    fees = (
        catalog.items[item]
        for item in used.tolist()
        if _is_named_like_a_fee(catalog, item) and not without(_name(catalog, item), _NAMES)
    )
    return [*islice(fees, _MOST_NAMED)]


def note_likely_fees(dataset: Dataset) -> None:
    if fees := likely_fees(dataset):
        note(fees_in_words(dataset, fees))


def fees_in_words(dataset: Dataset, fees: Sequence[str]) -> str:
    named = with_titles(dataset.catalog, dataset.catalog.items.find(fees).tolist())
    return f"These look like postage or fees, which --drop-item leaves out: {named}."


def _is_named_like_a_fee(catalog: Catalog, item: int) -> bool:
    """As "Bank charges" and "Shipping (UK)" are, and "Carriage clock" is not."""
    name = _name(catalog, item)
    if name.isdigit() or not mentions(name, _NAMES):
        return False
    words = [word for word in without(name, _QUALIFIERS).split() if not word.isdigit()]
    others = without(" ".join(words), _NAMES).split()
    return not others or (len(others) <= 2 and others[-1] != words[-1])


def _name(catalog: Catalog, item: int) -> str:
    return catalog.title(item) or catalog.items[item]


def with_titles(catalog: Catalog, items: Sequence[int]) -> str:
    titled = ((catalog.items[item], catalog.title(item)) for item in items)
    return ", ".join(f"{name} ({title})" if title else name for name, title in titled)


def _bought_like_fees(
    items: list[int], events: Iterable[EventTable], catalog: Catalog
) -> list[int]:
    """Those that come with most orders, or last in them, or never alone, or mostly as a credit."""
    tables = [_order_lines(table, n, catalog) for n, table in enumerate(events)]
    if not any(len(table) for table in tables):
        return []
    order, size = pl.struct("table", "order"), pl.col("size")
    lines = pl.concat(tables).with_columns(size=pl.len().over(order), last=order.is_last_distinct())
    chance = 1 / size
    counts = lines.group_by("item").agg(
        lines=pl.len(),
        orders=order.n_unique(),
        alone=(size == 1).sum(),
        credits=pl.sum("is_credit"),
        last=(pl.col("last") & (size > 1)).sum(),
        # How many standard deviations more often it is the last line than chance would have it.
        lateness=(pl.col("last") - chance).sum() / (chance * (1 - chance)).sum().sqrt(),
    )
    count, alone, orders = pl.col("lines"), pl.col("alone"), pl.col("orders")
    is_common = (2 * orders >= lines.select(order.n_unique()).item()) & (10 * alone <= count)
    is_common &= (orders >= 3) & (orders >= 1.5 * orders.median())
    is_last = (pl.col("lateness").fill_nan(0) >= 3) & (5 * pl.col("last") >= count - alone)
    is_never_alone = (alone == 0) & (count * alone.sum() / (count.sum() - count) >= 5)
    is_credit = (count >= 5) & (pl.col("credits") >= 0.4 * count)
    fees = counts.filter(
        is_common | is_last | is_never_alone | is_credit, pl.col("item").is_in(items)
    )
    return fees.sort("lines", "item", descending=[True, False])["item"].to_list()


def _order_lines(events: EventTable, number: int, catalog: Catalog) -> pl.DataFrame:
    """Without an order's number, its lines are known by their user and time."""
    lines = pl.DataFrame({"item": events.items.positions_in(catalog.items)}).with_columns(
        table=pl.lit(number),
        is_credit=False if events.weights is None else pl.Series(events.weights < 0),
    )
    if "session" in events.lines:
        orders = events.lines.text("session").rank("dense")
    elif events.times is not None:
        moments = pl.DataFrame({"user": events.users.codes, "time": events.times}).fill_nan(None)
        orders = moments.to_struct().rank("dense").set(moments["time"].is_null(), None)
    else:
        orders = pl.repeat(None, len(lines), dtype=pl.UInt32, eager=True)
    return lines.with_columns(order=orders).drop_nulls("order")


def _never_sold(dataset: Dataset, items: list[int]) -> list[int]:
    """Where nearly all have a title, these are codes that only the warehouse used."""
    catalog, events = dataset.catalog, dataset.profiles
    untitled = [item for item in items if not catalog.title(item)]
    if not untitled or 2 * len(untitled) > len(catalog):
        return []
    sold = np.zeros(len(catalog))
    for some, weights in zip(pieces(events.items), pieces(events.weights), strict=True):
        sold += np.bincount(some, weights, len(catalog))
    return [item for item in untitled if not sold[item]]
