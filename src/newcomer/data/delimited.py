"""Delimited text as a sheet.

Polars reads a regular file quickly, but fills short rows up and cannot say where a fault is. So
whatever is not one whole row a line goes through the standard library's reader, which can.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from newcomer.core.errors import InputError, warn
from newcomer.data.files import read_text
from newcomer.data.sheet import LINE, Part, Sheet

_SEPARATORS = ",;\t"
_MOST_COLUMNS = 10_000
_LONGEST_CELL = 2**31 - 1
_BATCH = 50_000
# Stands in for a separator of several characters, which neither reader takes.
_UNIT_SEPARATOR = "\x1f"


class _Dialect(NamedTuple):
    separator: str
    quoted: bool
    # Does a space follow each separator? Only then is it no part of an id.
    spaced: bool


def read_table(
    path: Path,
    part: Part,
    *,
    separator: str | None = None,
    names: Sequence[str] | None = None,
    quoted: bool = True,
    published_in: str | None = None,
) -> Sheet:
    """Every cell as text, or null if empty. A file with no header needs `names`."""
    text = read_text(path, published_in=published_in)
    first = re.search(rb"(?m)^.*[^\s,;].*", text[: 1 << 24])
    if first is None:
        cure = "Export it again. Even a table with no rows needs its header."
        raise InputError("the file is empty", cure, path, 1)
    opening = first[0].decode(errors="ignore")
    if separator is None:
        separator = max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", opening).count)
    spaced = 0 < opening.count(separator) == opening.count(f"{separator} ") and not names
    if len(separator) > 1:
        text = text.replace(separator.encode(), _UNIT_SEPARATOR.encode())
        separator = _UNIT_SEPARATOR
    dialect = _Dialect(separator, quoted, spaced)

    records = _records(text, dialect, path)
    line, header = (1, list(names)) if names else next(records, (1, [""]))
    header = [name.strip() for name in header]
    check_header(header, path, line)
    rows = _regular_rows(text, dialect, len(header), has_header=not names) if line == 1 else None
    if rows is None:
        rows = _checked_rows(records, header, path)
    return _named(Sheet(part, str(path), rows, line), header)


def check_header(header: Sequence[str], origin: str | Path, line: int | None) -> None:
    if len(header) > _MOST_COLUMNS:
        cause = f"there are {len(header):,} columns, and the limit is {_MOST_COLUMNS:,}"
        raise InputError(cause, "Give each event or item a row of its own.", origin, line)
    for name, count in Counter(header).items():
        if name and count > 1:
            cause = f"{count} columns are named {name!r}"
            raise InputError(cause, "Give each a name of its own.", origin, line)


def _schema(width: int) -> dict[str, type[pl.String]]:
    return {str(place): pl.String for place in range(width)}


def _regular_rows(
    text: bytes, dialect: _Dialect, width: int, *, has_header: bool
) -> pl.DataFrame | None:
    """The rows, if each line is one and has all its cells."""
    quoted = dialect.quoted and b'"' in text
    if dialect.spaced:
        return None
    try:
        rows = pl.read_csv(
            text,
            has_header=False,
            separator=dialect.separator,
            quote_char='"' if quoted else None,
            schema=_schema(width),
        )
    except pl.exceptions.PolarsError:
        return None
    if quoted and rows.height != text.count(b"\n") + (not text.endswith(b"\n")):
        return None
    # A short row ends in a null. If there are any, the separators must add up.
    if rows[:, -1].has_nulls():
        in_cells = pl.all().str.count_matches(dialect.separator, literal=True).sum()
        between = text.count(dialect.separator.encode())
        between -= sum(rows.select(in_cells).row(0)) if quoted else 0
        last_lines = text[-1000:]
        trailing = max(len(last_lines) - len(last_lines.rstrip(b"\n")) - 1, 0)
        if between != (width - 1) * (rows.height - trailing):
            return None
    if quoted:
        rows = rows.select(pl.all().replace("", None))
    return rows.with_row_index(LINE, offset=1).slice(int(has_header))


def _records(text: bytes, dialect: _Dialect, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, and the line on which it starts."""
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n"),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.spaced,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        cause = "a cell starts with a quotation mark and does not end with one"
        cure = 'Put the whole cell in quotation marks, and double those inside it ("").'
        raise InputError(cause, cure, path, line) from None


def _checked_rows(
    records: Iterator[tuple[int, list[str]]], header: list[str], path: Path
) -> pl.DataFrame:
    width = len(header)
    needed = max((place + 1 for place, name in enumerate(header) if name), default=0)

    def fitted(line: int, cells: list[str]) -> list[str]:
        if len(cells) >= needed and not "".join(cells[width:]).strip():
            return (cells + [""] * width)[:width]
        cause = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)} where {needed} are expected"
        cure = "Complete or remove the row. An empty cell still needs its separator."
        if len(cells) > width:
            cure = "Put quotation marks around a cell that holds the separator."
            cure += " The header must be the first line, with no title above it." * (needed == 1)
        raise InputError(cause, cure, path, line)

    schema = pl.Schema({LINE: pl.get_index_type(), **_schema(width)})
    whole = ((n, *(cells if len(cells) == width else fitted(n, cells))) for n, cells in records)
    batches = [pl.DataFrame(schema=schema)]
    while batch := list(islice(whole, _BATCH)):
        batches.append(pl.DataFrame(batch, schema, orient="row"))
    return pl.concat(batches).with_columns(pl.exclude(LINE).replace("", None))


def _named(sheet: Sheet, header: list[str]) -> Sheet:
    names = {str(place): name for place, name in enumerate(header) if name}
    for place, name in enumerate(header):
        # An unnamed first column is the row numbers that pandas and R write.
        if place and not name and sheet.rows[str(place)].count():
            warn(f"{sheet.origin}: column {place + 1} has no name, and is not used.")
    sheet = sheet.select(*names)
    # Exports that were joined end to end repeat their header.
    if len(names) > 1:
        repeated = sheet.rows.select(pl.all_horizontal(pl.col(k) == v for k, v in names.items()))
        if repeated.to_series().any():
            sheet = sheet.where(~repeated.to_series().fill_null(False))
    sheet = sheet.without_blank_rows()
    return Sheet(sheet.part, sheet.origin, sheet.rows.rename(names), sheet.header_line)
