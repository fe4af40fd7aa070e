"""The columns that describe items, users or entities: each a category, a number or text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from newcomer.core.arrays import Ints, Mask
from newcomer.core.catalog import MISSING, Column, Ids, Kind, Table, number_in, values_in
from newcomer.core.errors import some_of, warn
from newcomer.data.cells import Factorised, trimmed
from newcomer.data.formulas import unquoted
from newcomer.data.numbers import with_plain_numbers
from newcomer.data.sheet import Sheet
from newcomer.data.vectors import vector_in
from newcomer.data.vocabulary import NO_VALUE

_NO_VALUE = {*NO_VALUE, "unknown"}
# Digits in such a column, or after a leading zero, name something and measure nothing.
_NAME_OF_CODES = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode|category))$|[a-z]I[dD]$")
_LEADING_ZERO = re.compile(r"0\d+$")
# As in 4,5 or $12 or (3.25).
_FORMATTED_NUMBER = re.compile(r"[$€£¥(−\- ]*\d[\d\s.,]{0,20}[$€£¥%)\-]?$")
_NEARLY_ALL = 0.95
_WORDS_IN_PROSE = 5
_ROWS_TO_SEE_REPEATS = 20
_AS_WRITTEN = ("title", "description", "name", "image", "vector")


def attribute_in(sheet: Sheet, column: str) -> Column:
    """Its kind is settled once it is joined to the rest of its table."""
    cells = trimmed(sheet, column).str.normalize("NFC")
    cells = unquoted(cells) if sheet.separator else cells
    is_words = column in _AS_WRITTEN or _NAME_OF_CODES.search(column)
    names, codes = Factorised.of(cells if is_words else with_plain_numbers(sheet, column, cells))
    return Column("category", Ids(tuple(names)), codes)


def kind_of(name: str, column: Column, roles: Mapping[str, Kind]) -> Kind:
    """`roles` are the columns whose names tell their kind."""
    role = roles.get(name)
    if role and (role != "vector" or _are_vectors(column.cells.names[:_ROWS_TO_SEE_REPEATS])):
        return role
    uses = np.bincount(column.codes[column.codes != MISSING], minlength=len(column.cells))
    cells = {
        cell: count
        for cell, count in zip(column.cells, uses.tolist(), strict=True)
        if count and cell.strip().casefold() not in _NO_VALUE
    }
    if not cells or _NAME_OF_CODES.search(name):
        return "category"
    if _measures(name, cells):
        return "number"
    return "text" if _describes(cells) else "category"


def warn_of_non_numbers(origin: str, given: Table, known: Table) -> None:
    for name, column in given.columns.items():
        is_numeric = name in known.columns and known.columns[name].kind == "number"
        if is_numeric and (odd := _non_numbers(column.cells)):
            warn(
                f"{origin}: the column {name!r} holds plain numbers like 1234.5, so these count "
                f"as missing: {some_of([cell[:40] for cell in odd], most=3)}."
            )


def edited_rows(before: Table, after: Table, *, only_text: bool = False) -> Ints:
    """The rows of `after`, which grew from `before`, that are new or differ."""
    edited: Mask = np.arange(after.size) >= before.size
    for name, column in after.columns.items():
        if column.kind == "text" or not only_text:
            old = before.columns[name].codes if name in before.columns else MISSING
            edited[: before.size] |= column.codes[: before.size] != old
    return np.flatnonzero(edited)


def _are_vectors(cells: Sequence[str]) -> bool:
    """A shop of clip art may say "yes" in a column of this name."""
    return any(len(vector_in(cell)) > 1 for cell in cells)


def _non_numbers(cells: Iterable[str]) -> list[str]:
    """The cells that say something, but are no number."""
    said = (cell for cell in cells if cell.strip().casefold() not in _NO_VALUE)
    return [cell for cell in said if math.isnan(number_in(cell))]


def _measures(name: str, cells: dict[str, int]) -> bool:
    if any(map(_LEADING_ZERO.match, cells)):
        return False
    odd = _non_numbers(cells)
    is_numeric = sum(cells[cell] for cell in odd) <= (1 - _NEARLY_ALL) * sum(cells.values())
    if odd and (is_numeric or all(map(_FORMATTED_NUMBER.match, odd))):
        outcome = "these count as missing" if is_numeric else "it is read as categories"
        warn(
            f"The column {name!r} has cells that are no plain numbers like 1234.5, so {outcome}: "
            f"{some_of([cell[:40] for cell in odd], most=3)}."
        )
    return is_numeric


def _describes(cells: dict[str, int]) -> bool:
    """Sentences that seldom repeat are text, and so are phrases that next to never do."""
    rows = sum(cells.values())
    values = [value for cell in cells for value in values_in(cell)]
    words = sum(len(value.split()) for value in values) / max(len(values), 1)
    # Some scripts put no spaces between words, and use three bytes or more for a character.
    wide = sum(len(v.encode(errors="ignore")) > 2.5 * len(v) > 40 for v in values)
    if words >= _WORDS_IN_PROSE or 2 * wide > len(values):
        return 2 * len(cells) > rows
    unique = len(values) == len(cells) >= _NEARLY_ALL * rows
    return unique and words >= 2 and rows >= _ROWS_TO_SEE_REPEATS
