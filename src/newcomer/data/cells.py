"""A sheet's column as ids, numbers or flags."""

import unicodedata
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING, Ids
from newcomer.core.errors import warn
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import NO_VALUE, WORDS

_FLAGS = {
    **dict.fromkeys(WORDS["yes"].split(), True),
    **dict.fromkeys(WORDS["no"].split(), False),
}


class Factorised(NamedTuple):
    """Distinct texts by first appearance, and each row's position among them, or `MISSING`."""

    names: list[str]
    codes: Ints

    @classmethod
    def of(cls, cells: pl.Series) -> "Factorised":
        if (numbered := cls._of_serial_numbers(cells)) is not None:
            return numbered
        cells = cells.cast(pl.String)
        names = cells.unique(maintain_order=True).drop_nulls()
        names = names.filter(names.str.strip_chars() != "")
        codes = cells.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int32)
        return cls(names.to_list(), codes.fill_null(MISSING).to_numpy())

    @classmethod
    def _of_serial_numbers(cls, cells: pl.Series) -> "Factorised | None":
        """Most large logs number their ids, and a table finds those far sooner than hashing."""
        numbers = cells.cast(pl.UInt32, strict=False)
        if not len(cells) or numbers.has_nulls():
            return None
        serials = numbers.to_numpy()
        if (span := int(serials.max()) + 1) > len(serials):
            return None
        first = np.full(span, len(serials), np.uint32)
        np.minimum.at(first, serials, np.arange(len(serials), dtype=np.uint32))
        used = serials[np.sort(first[first < len(serials)])]
        names = pl.Series(used).cast(pl.String)
        positions = np.zeros(span, np.int32)
        positions[used] = np.arange(len(used))
        codes = positions[serials]
        # Any other spelling of a number, such as 007 or +7, is longer, and is another id.
        is_plain = cells.dtype.is_integer() or (
            (names.str.len_bytes().gather(codes) == cells.str.len_bytes()).all()
        )
        return cls(names.to_list(), codes) if is_plain else None

    def positions_in(self, ids: Ids) -> Ints:
        """Each row's position in `ids`, or `MISSING`."""
        return np.append(ids.find(self.names), np.int32(MISSING))[self.codes]

    def rows(self) -> list[str]:
        names = [*self.names, ""]
        return [names[code] for code in self.codes.tolist()]


def ids_in(sheet: Sheet, column: str, *, optional: bool = False) -> Factorised:
    """The ids as written, but for the `.0` that a spreadsheet or pandas puts after every one."""
    cells = sheet.rows[column]
    names, codes = Factorised.of(cells if cells.dtype.is_integer() else sheet.text(column))
    heading = sheet.heading(column)
    if not optional and (empty := np.flatnonzero(codes == MISSING)).size:
        cause = f"the column {heading!r} is empty"
        raise sheet.fault(int(empty[0]), cause, "Fill it in, or remove the row.")
    if _all_pointed(names):
        ending = f"ends in {names[0][-2:]!r}, which is dropped"
        warn(f"{sheet.origin}: every id in the column {heading!r} {ending}.")
        names = [name[:-2] for name in names]
    return Factorised(names, codes)


def warn_of_lookalikes(ids: Ids, known: int, noun: str) -> None:
    """Ids stay as written, so one past the first `known` may only look like another."""
    for name in ids.names[known:]:
        plain = unicodedata.normalize("NFC", name).strip()
        if plain != name and plain in ids:
            warn(
                f"The ids {name!a} and {plain!a} differ only in spaces or in how an accent is "
                f"stored, and count as two {noun}."
            )
            return


def without_dot_zero(ids: pl.Series) -> pl.Series:
    """What `ids_in` makes of a column's ids, where no warning is called for."""
    ids = ids.cast(pl.String)
    return ids.str.head(-2) if _all_pointed(Factorised.of(ids).names) else ids


def _all_pointed(names: list[str]) -> bool:
    return bool(names) and all(n.endswith((".0", ",0")) and n[:-2].strip() for n in names)


def trimmed(sheet: Sheet, column: str) -> pl.Series:
    """The cells without the spaces around them, and null where that leaves nothing."""
    return sheet.text(column).str.strip_chars().replace("", None)


def filled(sheet: Sheet, column: str) -> pl.Series:
    """The trimmed cells of a column of numbers or times, and null for the likes of NA."""
    cells = trimmed(sheet, column)
    is_empty = cells.str.to_lowercase().is_in(NO_VALUE).fill_null(False)
    if not is_empty.any():
        return cells
    which = f"{cells.filter(is_empty)[0]!r} in the column {sheet.heading(column)!r}"
    warn(f"{sheet.places(is_empty)}: {which} is read as an empty cell.")
    return cells.set(is_empty, None)


def flags_in(sheet: Sheet, column: str) -> pl.Series:
    """True, false, or null for an empty cell."""
    cells = trimmed(sheet, column).str.to_lowercase()
    flags = cells.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    wrong = cells.is_not_null() & flags.is_null()
    sheet.refuse(column, wrong, "is neither true nor false", "Write true or false.")
    return flags
