"""An export's rows, made into interactions: orders filled in, guests marked, the unwanted out."""

from collections.abc import Collection, Sequence

import polars as pl

from newcomer.core.errors import choose_from, note, some_of, warn
from newcomer.data.cells import trimmed
from newcomer.data.grid import says_total
from newcomer.data.options import ReadOptions
from newcomer.data.roles import columns_with, platform_of, role_columns, unused_columns
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.vocabulary import HEADINGS, NO_VALUE, WORDS, is_named, mentions, plain

_NOBODY = (*NO_VALUE, "(not set)", *WORDS["nobody"].split())
_ZERO = r"^\D*0+([.,]0*)?\D*$"


def cleaned(sheet: Sheet) -> Sheet:
    """A data folder's own columns are taken at their word. An export's are taken as meant."""
    sheet = _without_sums(sheet)
    if "user" in sheet:
        sheet = _with_guests(sheet)
    if sheet.is_export:
        sheet = _with_items(_with_whole_orders(sheet) if "session" in sheet else sheet)
        sheet = _with_stock_corrections(sheet)
    return without_dropped(sheet)


def without_dropped(sheet: Sheet) -> Sheet:
    for column, flag, ids in _drops(sheet.reading):
        if column in sheet and (dropped := _is_among(sheet, column, ids)).any():
            note(f"{sheet.places(dropped)}: left out by {flag}.")
            sheet = sheet.where(~dropped)
    return sheet


def warn_of_absent(sheets: Sequence[Sheet], reading: ReadOptions) -> None:
    """An id that is mistyped would otherwise stay in, unnoticed."""
    for column, flag, ids in _named_ids(reading):
        having = [sheet for sheet in sheets if column in sheet]
        if absent := [i for i in ids if not any(_is_among(s, column, [i]).any() for s in having)]:
            warn(f"{flag} names {some_of(absent)}, and the data has no such {column}.")
    if given := reading.get("event_weights"):
        logs = [sheet for sheet in sheets if sheet.part == "interactions"]
        columns = [trimmed(log, c) for log in logs for c in columns_with(log, "event", "status")]
        found = [word for cells in columns for word in cells.drop_nulls().unique().sort()]
        for kind in (kind for kind in given if plain(kind) not in map(plain, found)):
            cure = choose_from(kind, found[:20]) if columns else "Give --column event=NAME."
            warn(f"--event-weight has no effect on {kind!r}, as no row has it. {cure}")


def flagged_rows(sheet: Sheet) -> Sheet:
    """As few of a log's rows as show `warn_of_absent` what it has."""
    kept = pl.repeat(False, len(sheet), eager=True)
    for column, _, ids in _named_ids(sheet.reading):
        if column in sheet:
            kept |= _is_among(sheet, column, ids) & sheet.rows[column].is_first_distinct()
    if sheet.reading.get("event_weights"):
        for column in columns_with(sheet, "event", "status"):
            kept |= sheet.rows[column].is_first_distinct()
    return sheet.where(kept)


def _named_ids(reading: ReadOptions) -> list[tuple[str, str, Collection[str]]]:
    guests = reading.get("guests")
    return _drops(reading) + ([("user", "--guest", guests)] if guests else [])


def _drops(reading: ReadOptions) -> list[tuple[str, str, Collection[str]]]:
    items, users = reading.get("drop_items"), reading.get("drop_users")
    both = (("item", "--drop-item", items), ("user", "--drop-user", users))
    return [(column, flag, ids) for column, flag, ids in both if ids]


def _is_among(sheet: Sheet, column: str, ids: Collection[str]) -> pl.Series:
    """With or without the `.0` that is dropped later."""
    spellings = [each + ending for each in ids for ending in ("", ".0", ",0")]
    return sheet.text(column).is_in(spellings).fill_null(False)


def _without_sums(sheet: Sheet) -> Sheet:
    """A last row of figures, about nobody and nothing, is what a spreadsheet added up."""
    if len(sheet) < 2:
        return sheet
    last = sheet.rows.row(-1, named=True)
    if any(last.get(key) is not None for key in ("user", "item", "session")):
        return sheet
    figures = [str(last[column]) for column in sheet.columns if last[column] is not None]
    if not says_total(["total", *figures]):
        return sheet
    return sheet.skipping(sheet.rows[LINE] == last[LINE], "as a row of totals")


def _with_guests(sheet: Sheet) -> Sheet:
    """Where an order has no customer, the browser's id or else the order's stands in."""
    guests = list(sheet.reading.get("guests") or ())
    visitors = [c for c in unused_columns(sheet) if is_named(c, HEADINGS["visitor"])][:1]
    is_own = sheet.heading("user").casefold() == "user"
    has_stand_in = bool(visitors) or "session" in sheet or "id" in sheet
    if has_stand_in and not is_own and (nobody := _names_for_nobody(sheet)):
        note(f"{sheet.origin}: the user {some_of(nobody)} is taken for a guest.")
        guests += nobody
    if guests:
        named = pl.when(~_is_among(sheet, "user", guests)).then(pl.col("user"))
        sheet = sheet.with_columns(user=named)
    if is_own or not sheet.rows["user"].has_nulls():
        return sheet
    for column in visitors:
        note(f"{sheet.origin}: {column!r} stands in where {sheet.heading('user')!r} is empty.")
        users = sheet.text("user").fill_null(sheet.text(column))
        return sheet.with_columns(users).drop(column)
    if guests and "id" in sheet and "session" not in sheet:
        return sheet.with_columns(session=pl.col("id"))
    return sheet


def _names_for_nobody(sheet: Sheet) -> list[str]:
    """Exports write NULL or Guest. WooCommerce writes 0, with which others start to count."""
    users = sheet.text("user").drop_nulls().unique().sort()
    nobody = users.filter(users.str.to_lowercase().is_in(_NOBODY)).to_list()
    order = "session" if "session" in sheet else LINE
    is_zero = _is_among(sheet, "user", ["0"])
    if is_zero.any() and mentions(sheet.heading("user"), WORDS["customers"]):
        orders = sheet.rows.filter(~is_zero).group_by("user").agg(pl.n_unique(order))[order]
        is_busiest = (orders < sheet.rows[order].filter(is_zero).n_unique()).all()
        is_first_number = _is_among(sheet, "user", ["1"]).any() and not platform_of(sheet)
        nobody += ["0"] * (is_busiest or not is_first_number)
    return nobody


def _with_whole_orders(sheet: Sheet) -> Sheet:
    """Some shops write an order's customer, time, status and cancelling on its first line alone."""
    order = pl.col("session")

    def is_of_the_order(column: str) -> bool:
        if column in ("user", "timestamp"):
            return True
        of_a_line = f"{HEADINGS['returned']} {HEADINGS['quantity']} item line lineitem"
        later = sheet.rows.filter(~order.is_first_distinct())[column]
        return not (later.count() or mentions(sheet.heading(column), of_a_line))

    columns = columns_with(sheet, "user", "timestamp", "status", "cancelled")
    gaps = [c for c in columns if sheet.rows[c].has_nulls() and is_of_the_order(c)]
    return sheet.with_columns(
        *(
            pl.coalesce(column, pl.when(order.is_not_null()).then(pl.first(column).over(order)))
            for column in gaps
        )
    )


def _with_items(sheet: Sheet) -> Sheet:
    """A product with no code goes by its name. A line with neither is a fee or a comment."""
    if (is_unset := _is_among(sheet, "item", ["(not set)"])).any():
        sheet = sheet.with_columns(sheet.text("item").set(is_unset, None))
    if not sheet.rows["item"].has_nulls():
        return sheet
    for title in role_columns(sheet, "title", "items")[:1]:
        names = sheet.text(title).replace("(not set)", None)
        if (by_name := sheet.rows["item"].is_null() & names.is_not_null()).any():
            lack = f"{sheet.heading('item')!r} is empty"
            warn(f"{sheet.places(by_name)}: {lack}, so {title!r} is the item's id.")
            sheet = sheet.with_columns(sheet.text("item").fill_null(names))
    return sheet.skipping(sheet.rows["item"].is_null(), f"for want of {sheet.heading('item')!r}")


def _with_stock_corrections(sheet: Sheet) -> Sheet:
    """A line with no customer and no price is no sale, and its text is a remark such as "wet"."""
    spare = unused_columns(sheet)
    prices = [column for column in spare if is_named(column, HEADINGS["price"])]
    if not (prices and "user" in sheet and "weight" in sheet):
        return sheet
    is_free = sheet.text(prices[0]).str.contains(_ZERO).fill_null(False)
    corrections = is_free & sheet.rows["user"].is_null()
    if not corrections.any() or 2 * is_free.sum() > len(sheet):
        return sheet
    why = "with no customer and no price, these correct the stock. They are no likes"
    note(f"{sheet.places(corrections)}: {why}, and describe no item.")
    is_sale = pl.lit(~corrections)
    return sheet.with_columns(
        *(pl.when(is_sale).then(pl.col(column)) for column in spare),
        weight=pl.when(is_sale)
        .then("weight")
        .otherwise(pl.lit(0).cast(sheet.rows["weight"].dtype)),
    )
