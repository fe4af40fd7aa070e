"""What text files and workbooks share: rows of cells, one of which is the header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import polars as pl

from newcomer.core.errors import InputError, warn
from newcomer.data.files import LONGEST_CELL, MOST_COLUMNS, too_long
from newcomer.data.formulas import unquoted
from newcomer.data.options import ReadOptions
from newcomer.data.roles import keys_named
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.vocabulary import WORDS, is_one_of

# How far down the header is looked for.
OPENING_ROWS = 30
_FIGURE = re.compile(r"[-$€£¥(]*[\d\s.,]+[$€£¥%)]*")


def header_among(rows: Sequence[Sequence[str]], reading: ReadOptions) -> int:
    """Which of the first rows names the columns. Titles and an export's details come before it.

    It is the first that names both a user and an item, or the like. Failing that, it is as wide
    as all above it, and if possible names one.
    """
    widest, candidates = 0, {}
    for place, cells in enumerate(rows):
        keys, width = keys_named(cells, reading.get("columns") or {}), len([*filter(None, cells)])
        if keys > 1:
            return place
        if width >= max(widest, 1):
            widest, candidates[place] = width, (keys, width > 1)
    return max(candidates, key=candidates.__getitem__, default=0)


def says_total(cells: Sequence[str | None]) -> bool:
    """Is this row a word such as "Total", and otherwise only figures?"""
    said = [cell.strip() for cell in cells if cell and cell.strip()]
    is_total = bool(said) and is_one_of(said[0], WORDS["totals"])
    return is_total and all(map(_FIGURE.fullmatch, said[1:]))


def warn_of_title(origin: str, lines: Sequence[int], title: str) -> None:
    if lines:
        which = f"lines {lines[0]} to {lines[-1]}" if len(lines) > 1 else f"line {lines[0]}"
        warn(f"{origin}, {which}: skipped as a title above the header ({title[:40]!r}).")


def check_header(header: Sequence[str], origin: str | PathLike[str], line: int | None) -> None:
    if len(header) > MOST_COLUMNS:
        cause = f"there are {len(header):,} columns, and the limit is {MOST_COLUMNS:,}"
        raise InputError(cause, "Give each event or item a row of its own.", origin, line)
    for name, count in Counter(header).items():
        if name and count > 1:
            cause = f"{count} columns are named {name[:60]!r}"
            raise InputError(cause, "Give each a name of its own.", origin, line)


def check_lengths(sheet: Sheet) -> None:
    for cells in sheet.rows.select(pl.col(pl.String)):
        # Counting bytes is far quicker than counting characters.
        if (cells.str.len_bytes() > LONGEST_CELL).any():
            for line in sheet.rows[LINE].filter(cells.str.len_chars() > LONGEST_CELL).head(1):
                raise too_long(sheet.origin, line)


def numbered(width: int) -> dict[str, type[pl.String]]:
    """The schema of a grid, until its columns get their names."""
    return {str(place): pl.String for place in range(width)}


def named(sheet: Sheet, header: Sequence[str]) -> Sheet:
    """The grid under its header's names, with only the rows that are records."""
    check_lengths(sheet)
    names = {str(place): name for place, name in enumerate(header) if name}
    for place, name in enumerate(header):
        # An unnamed first column is the row numbers that pandas and R write.
        if place and not name and sheet.rows[str(place)].count():
            warn(f"{sheet.origin}: column {place + 1} has no name, and is not used.")
    sheet = sheet.select(*names)
    # Exports that were joined end to end repeat their header.
    if len(names) > 1 and (sheet.rows[(first := next(iter(names)))] == names[first]).any():
        same = pl.all_horizontal(pl.col(place) == name for place, name in names.items())
        sheet = sheet.skipping(sheet.rows.select(same).to_series(), "as a repeat of the header")
    sheet = sheet.without_blank_rows()
    if len(sheet) > 1 and says_total(sheet.rows.drop(LINE).row(-1)):
        sheet = sheet.skipping(sheet.rows[LINE] == sheet.rows[LINE][-1], "as a row of totals")
    spelled = unquoted(pl.Series(list(names.values()), dtype=pl.String))
    return replace(sheet, rows=sheet.rows.rename(dict(zip(names, spelled, strict=True))))
