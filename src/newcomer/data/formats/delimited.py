"""Delimited text as a sheet.

Polars reads a regular file quickly, but fills short rows up and cannot say where a fault is. So
whatever is not one whole row a line goes through the standard library's reader, which can.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import polars as pl

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.data import grid
from newcomer.data.decoding import read_text
from newcomer.data.files import LONGEST_CELL, File, too_long
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import LINE, Part, Sheet

# Of two that split a line alike, the first is less likely to be part of a cell.
_SEPARATORS = ("\t", ";", ",", "|")
_FILLED_LINE = re.compile(rb"(?m)^[^\S\n]*+[,;|\"\t ]*+\S.*")
# A first line by which Excel is told the separator.
_DECLARATION = re.compile(rb'(?i)"?sep=([\t !#-~])"?[,;\t ]*(?=\n)')
_BATCH = 50_000
# Stands in for a separator of several bytes, which Polars does not take.
_UNIT_SEPARATOR = "\x1f"


class _Dialect(NamedTuple):
    separator: str
    quoted: bool
    # Does a space follow each separator? Only then is it no part of an id.
    spaced: bool


def read_delimited(
    file: File,
    part: Part,
    reading: ReadOptions,
    *,
    names: Sequence[str] | None = None,
    quoted: bool = True,
) -> Sheet:
    """Every cell as text, or null if empty. A file with no header needs `names`."""
    text, separator = read_text(file, reading.get("encoding")), reading.get("separator")
    if declared := _DECLARATION.match(text):
        separator, text = separator or declared[1].decode(), text[declared.end() :]
    fitted = reading.get("recorded", {}).get("separator")
    if separator is None and fitted not in (None, *_SEPARATORS):
        separator = fitted if fitted.encode() in text.lstrip().partition(b"\n")[0] else None
    if separator and len(separator.encode()) > 1:
        text = text.replace(separator.encode(), _UNIT_SEPARATOR.encode())
        separator = _UNIT_SEPARATOR
    opening = list(islice(_FILLED_LINE.finditer(text), 1 if names else grid.OPENING_ROWS))
    if not opening:
        cure = "Export it again. Even a table with no rows needs its header."
        raise InputError("the file is empty", cure, file, 1)
    samples = [match[0][:4_000].decode(errors="ignore") for match in opening]
    dialects = [_dialect_of(sample, separator, quoted) for sample in samples]
    rows = [_cells(sample, d.separator) for sample, d in zip(samples, dialects, strict=True)]
    top = grid.header_among(rows, reading)
    *above, line = (text.count(b"\n", 0, match.start()) + 1 for match in opening[: top + 1])
    grid.warn_of_title(str(file), above, samples[0])
    text, dialect = text[opening[top].start() :], dialects[top]

    records = _records(text, dialect, file, line + file.skipped)
    header = [name.strip() for name in names or next(records, (line, [""]))[1]]
    grid.check_header(header, file, line)
    cells = _regular_rows(text, dialect, len(header), line + file.skipped)
    if cells is None:
        cells = _checked_rows(records, header, file, text.count(b"\n"))
    elif not names:
        cells = cells.slice(1)
    sheet = Sheet(part, str(file), cells, line, reading=reading, separator=dialect.separator)
    return grid.named(sheet, header)


def _dialect_of(line: str, separator: str | None, quoted: bool) -> _Dialect:
    """Of one line, because cells below the header are full of commas and bars of their own."""
    if separator is None:
        widths = {each: len(_cells(line, each)) for each in _SEPARATORS}
        separator = max(widths, key=widths.__getitem__) if max(widths.values()) > 1 else ","
    return _Dialect(separator, quoted, 0 < line.count(separator) == line.count(f"{separator} "))


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _regular_rows(text: bytes, dialect: _Dialect, width: int, line: int) -> pl.DataFrame | None:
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
            schema=grid.numbered(width),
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
    return rows.with_row_index(LINE, offset=line)


def _records(
    text: bytes, dialect: _Dialect, file: File, first: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, and the line on which it starts."""
    csv.field_size_limit(LONGEST_CELL)
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n"),
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.spaced,
        strict=True,
    )
    line = first
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + first
    except csv.Error as error:
        if "field limit" in str(error):
            raise too_long(file, line) from None
        cause = "a cell starts with a quotation mark and does not end with one"
        cure = 'Put the whole cell in quotation marks, and double those inside it ("").'
        raise InputError(cause, cure, file, line) from None


def _checked_rows(
    records: Iterator[tuple[int, list[str]]], header: list[str], file: File, lines: int
) -> pl.DataFrame:
    width = len(header)
    needed = max((place + 1 for place, name in enumerate(header) if name), default=0)

    def fitted(line: int, cells: list[str]) -> list[str]:
        if (len(cells) >= needed or grid.says_total(cells)) and not "".join(cells[width:]).strip():
            return (cells + [""] * width)[:width]
        cause = f"the row has {len(cells)} cell{'s' * (len(cells) > 1)} where {needed} are expected"
        cure = "Complete or remove the row. An empty cell still needs its separator."
        if len(cells) > width:
            cure = "Put quotation marks around a cell that holds the separator."
            cure += " If the separator is an unusual one, give --separator." * (needed == 1)
        raise InputError(cause, cure, file, line)

    schema = pl.Schema({LINE: pl.get_index_type(), **grid.numbered(width)})
    whole = ((n, *(cells if len(cells) == width else fitted(n, cells))) for n, cells in records)
    batches = [pl.DataFrame(schema=schema)]
    with progress(f"Reading {file.path.name}", lines, "line") as bar:
        while batch := list(islice(whole, _BATCH)):
            batches.append(pl.DataFrame(batch, schema, orient="row"))
            bar.update(len(batch))
    return pl.concat(batches).with_columns(pl.exclude(LINE).replace("", None))
