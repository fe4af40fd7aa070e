"""An export's rows, made into interactions: orders filled in, guests marked, the unwanted out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import polars as pl

from newcomer.core.errors import choose_from, some_of, warn
from newcomer.data.cells import trimmed
from newcomer.data.names import NO_VALUE, says_total
from newcomer.data.notes import note
from newcomer.data.options import Reading
from newcomer.data.roles import role_columns
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.vocabulary import plain
from newcomer.data.weights import word_columns

_NOBODY = (*NO_VALUE, "guest", "anonymous", "unknown")


def tidied(sheet: Sheet) -> Sheet:
    """A data folder's own columns are taken at their word. An export's are taken as meant."""
    sheet = _without_sums(sheet)
    if "user" in sheet:
        sheet = _with_guests(sheet)
    if sheet.heading("item").casefold() != "item":
        sheet = _with_items(_with_whole_orders(sheet) if "session" in sheet else sheet)
    return without_dropped(sheet)


def without_dropped(sheet: Sheet) -> Sheet:
    for column, flag, ids in _drops(sheet.reading):
        if column in sheet and (dropped := _is_among(sheet, column, ids)).any():
            note(f"{sheet.places(dropped)}: left out by {flag}.")
            sheet = sheet.where(~dropped)
    return sheet


def warn_of_absent(sheets: Sequence[Sheet], reading: Reading) -> None:
    """An id that is mistyped would otherwise stay in, unnoticed."""
    for column, flag, ids in [*_drops(reading), ("user", "--guest", reading.get("guests") or ())]:
        having = [sheet for sheet in sheets if column in sheet]
        if absent := [i for i in ids if not any(_is_among(s, column, [i]).any() for s in having)]:
            warn(f"{flag} names {some_of(absent)}, and the data has no such {column}.")
    if given := reading.get("event_weights"):
        columns = [trimmed(sheet, column) for sheet in sheets for column in word_columns(sheet)]
        found = [word for cells in columns for word in cells.drop_nulls().unique().sort()]
        for kind in (kind for kind in given if plain(kind) not in map(plain, found)):
            cure = choose_from(kind, found[:20]) if columns else "Give --column event=NAME."
            warn(f"--event-weight has no effect on {kind!r}, as no row has it. {cure}")


def _drops(reading: Reading) -> list[tuple[str, str, Collection[str]]]:
    items, users = reading.get("drop_items"), reading.get("drop_users")
    both = (("item", "--drop-item", items), ("user", "--drop-user", users))
    return [(column, flag, ids) for column, flag, ids in both if ids]


def _is_among(sheet: Sheet, column: str, ids: Collection[str]) -> pl.Series:
    """With or without the `.0` that is dropped later."""
    return sheet.text(column).is_in([*ids, *(f"{each}.0" for each in ids)]).fill_null(False)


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
    """Exports write NULL or Guest where an order has no customer."""
    guests = list(sheet.reading.get("guests") or ())
    if "session" in sheet and sheet.heading("user").casefold() != "user":
        users = sheet.text("user").drop_nulls().unique().sort()
        if nobody := users.filter(users.str.to_lowercase().is_in(_NOBODY)).to_list():
            note(f"{sheet.origin}: the user {some_of(nobody)} is taken for a guest.")
            guests += nobody
    if not guests:
        return sheet
    named = pl.when(~_is_among(sheet, "user", guests)).then(pl.col("user"))
    return replace(sheet, rows=sheet.rows.with_columns(user=named))


def _with_whole_orders(sheet: Sheet) -> Sheet:
    """Some shops write an order's customer, time and status on its first line alone."""
    gaps = [c for c in ("user", "timestamp", "status") if c in sheet and sheet.rows[c].has_nulls()]
    order = pl.col("session")
    if "status" in gaps and sheet.where(order.is_first_distinct()).rows["status"].has_nulls():
        # Then it is each line's own, and most lines have none.
        gaps.remove("status")
    filled = (
        pl.coalesce(column, pl.when(order.is_not_null()).then(pl.first(column).over(order)))
        for column in gaps
    )
    return replace(sheet, rows=sheet.rows.with_columns(filled))


def _with_items(sheet: Sheet) -> Sheet:
    """A product with no code goes by its name. A line with neither is a fee or a comment."""
    if not sheet.rows["item"].has_nulls():
        return sheet
    for title in role_columns(replace(sheet, part="items"), "title")[:1]:
        if (by_name := sheet.rows["item"].is_null() & sheet.rows[title].is_not_null()).any():
            lack = f"{sheet.heading('item')!r} is empty"
            warn(f"{sheet.places(by_name)}: {lack}, so {title!r} is the item's id.")
            items = sheet.text("item").fill_null(sheet.text(title))
            sheet = replace(sheet, rows=sheet.rows.with_columns(items))
    return sheet.skipping(sheet.rows["item"].is_null(), f"for want of {sheet.heading('item')!r}")
