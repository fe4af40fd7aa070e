"""Numbers as people write them: 4.5 or 4,5, with marks between thousands or a currency sign."""

import polars as pl

from newcomer.core.arrays import Floats
from newcomer.core.errors import note, warn
from newcomer.data.cells import filled
from newcomer.data.sheet import Sheet

# Leaves room to add up weights in single precision.
_LARGEST = 1e30
# The mark that starts decimals, and that between thousands.
_MARKS = {"point": (".", ","), "comma": (",", ".")}
_CURRENCY_OR_SPACE = r"^\p{Sc}\s?|\s?\p{Sc}$|(\d)[\s'’](\d{3})"
_NUMERAL = r"^-?\p{Sc}?\s?-?\d[\d.,\s'’]{0,30}\p{Sc}?$"
_THOUSANDS_POINT = r"^-?[1-9]\d{0,2}\.\d{3}$"
# Cells that only one decimal mark explains.
_SHOWS = {"point": r"^-?[\d,]+\.\d\d?$", "comma": r"^-?[\d.]+,\d\d?$"}
_WHICH = "Say which mark starts the decimals, with --decimal comma or --decimal point."


def numbers_in(sheet: Sheet, column: str) -> Floats:
    """In single precision, with NaN for an empty cell."""
    cure = "Write it like 4 or 4.5, or leave the cell empty."
    return as_numbers(sheet, column, "is not a usable number", cure).cast(pl.Float32).to_numpy()


def as_numbers(sheet: Sheet, column: str, problem: str, cure: str) -> pl.Series:
    cells = sheet.rows[column]
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() > cells.null_count() or _may_group_by_points(sheet, cells):
        cells = filled(sheet, column)
        plain, two_ways = _plain(sheet, column, cells)
        sheet.refuse(column, two_ways, "may have a decimal mark or a mark for thousands", _WHICH)
        numbers = plain.cast(pl.Float64, strict=False)
    unreadable = cells.is_not_null() & ~(numbers.abs() <= _LARGEST).fill_null(False)
    sheet.refuse(column, unreadable, problem, cure)
    return numbers


def with_plain_numbers(sheet: Sheet, column: str, cells: pl.Series) -> pl.Series:
    """An attribute's cells, spelled like 1234.5 if nearly all that have a digit are numbers."""
    is_formatted = cells.str.contains(r"[,\p{Sc}\xa0\u202f]").any()
    if not (is_formatted or _may_group_by_points(sheet, cells)):
        return cells
    nearly_all = 0.95 * int(cells.str.contains(r"\d").sum())
    if not int(cells.str.contains(_NUMERAL).sum()) >= nearly_all > 0:
        return cells
    plain, two_ways = _plain(sheet, column, cells)
    if two_ways.any():
        cell = cells.filter(two_ways)[0]
        cause = f"{cell!r} in the column {sheet.heading(column)!r} can be read in two ways"
        warn(f"{sheet.places(two_ways)}: {cause}, and stays as written. {_WHICH}")
        return cells
    return plain.fill_null(cells) if plain.count() >= nearly_all else cells


def _may_group_by_points(sheet: Sheet, cells: pl.Series) -> bool:
    """Where semicolons separate cells, 1.234 is as likely to be a thousand as not."""
    mark = sheet.reading.get("decimal") or ("comma" if sheet.separator == ";" else "point")
    return bool(sheet.separator and mark == "comma" and cells.str.contains(_THOUSANDS_POINT).any())


def _plain(sheet: Sheet, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells under the decimal mark that suits more of them, and which have two readings."""
    # Twice, because each match takes up the digits that the next would start with.
    bare = cells.str.replace_all(_CURRENCY_OR_SPACE, "$1$2").str.replace_all(
        _CURRENCY_OR_SPACE, "$1$2"
    )
    readings = {mark: _parsed(bare, *marks) for mark, marks in _MARKS.items()}
    point, comma = readings.values()
    two_ways = (point != comma).fill_null(False)
    mark: str | None = "comma" if comma.count() > point.count() else "point"
    if point.count() == comma.count() and two_ways.any():
        has_commas = cells.str.contains(",").any() or _may_group_by_points(sheet, cells)
        mark = sheet.reading.get("decimal") or _mark_elsewhere(sheet) if has_commas else "point"
    if mark == "comma":
        note(f"{sheet.origin}: the column {sheet.heading(column)!r} has decimal commas.")
    return readings[mark or "point"], two_ways & (mark is None)


def _parsed(cells: pl.Series, decimals: str, thousands: str) -> pl.Series:
    """Spelled like 1234.5, and null where the marks are not in their places."""
    whole = rf"([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d+)"
    number = rf"^[-+]?({whole}(\{decimals}\d*)?|\{decimals}\d+)([eE][-+]?\d+)?$"
    plain = cells.str.replace_all(thousands, "", literal=True).str.replace(",", ".")
    return plain.set(~cells.str.contains(number).fill_null(False), None)


def _mark_elsewhere(sheet: Sheet) -> str | None:
    """The one decimal mark that the table's other numbers show, if there is one."""
    opening = sheet.rows.head(10_000).select(pl.col(pl.String))
    shown = [m for m, look in _SHOWS.items() if any(c.str.contains(look).any() for c in opening)]
    return shown[0] if len(shown) == 1 else None
