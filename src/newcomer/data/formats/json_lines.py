"""JSON records as a sheet: one on each line, or all in one array."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from newcomer.core.errors import InputError
from newcomer.core.progress import progress
from newcomer.data.decoding import read_text
from newcomer.data.files import (
    DEEPEST_NESTING,
    MOST_COLUMNS,
    File,
    most_unpacked_bytes,
    too_deep,
    too_large,
)
from newcomer.data.grid import check_header, check_lengths
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import LINE, Part, Sheet
from newcomer.data.vocabulary import HEADINGS, is_one_of

# Numbers stay as they are written, since an id may be one.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_LINES = HEADINGS["lines"]
_CURE = 'Write one record on each line, like {"user": "ann", "item": "s1"}.'


def read_json(file: File, part: Part, reading: ReadOptions) -> Sheet:
    """`{"a": {"b": 1}}` fills the column `a.b`. Records in a list, such as an order's lines,
    each get a row."""
    text = read_text(file, reading.get("encoding")).decode()
    is_array = text.lstrip().startswith("[")
    columns: dict[str, list[str | None]] = {}
    lines: list[int] = []
    room = most_unpacked_bytes(len(text))
    for line, record in enumerate(_parsed(text, file, 1), 1) if is_array else _lines(text, file):
        if not isinstance(record, dict):
            raise InputError("this is JSON, but no record", _CURE, file, None if is_array else line)
        for row in _rows(record, "", 1, file, line):
            columns |= {name: [None] * len(lines) for name in row if name not in columns}
            for name, cells in columns.items():
                cells.append(row.get(name))
            lines.append(line)
            if len(columns) > MOST_COLUMNS:
                check_header(list(columns), file, line)
            if len(lines) * len(columns) * 8 > room:
                raise too_large(file, room)
    if not lines:
        raise InputError("the file is empty", _CURE, file, 1)
    try:
        table = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    except UnicodeEncodeError:
        cause = "a text holds half of a surrogate pair, such as \\ud83d"
        raise InputError(cause, "Complete or remove that character.", file) from None
    table = table.with_columns(pl.Series(LINE, lines, pl.get_index_type()))
    sheet = Sheet(part, str(file), table, None if is_array else 1, reading=reading)
    check_lengths(sheet)
    return sheet.without_blank_rows()


def _lines(text: str, file: File) -> Iterator[tuple[int, Any]]:
    lines = text.split("\n")
    with progress(f"Reading {file.path.name}", len(lines), "line") as bar:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, _parsed(line, file, number)
            bar.update()


def _parsed(text: str, file: File, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"this is not JSON ({error.msg}, at character {error.colno})"
        raise InputError(cause, _CURE, file, line + error.lineno - 1) from None
    except RecursionError:
        raise too_deep(file, line) from None


def _rows(value: Any, name: str, depth: int, file: File, line: int) -> list[dict[str, str | None]]:
    """The rows that a value fills. Only a list of records gives more than one."""
    if isinstance(value, dict | list) and depth > DEEPEST_NESTING:
        raise too_deep(file, line)
    if isinstance(value, list):
        rows = [row for each in value for row in _rows(each, name, depth + 1, file, line)]
        if any(isinstance(each, dict) for each in value):
            return rows
        return [{name: "|".join(filter(None, (row.get(name) for row in rows))) or None}]
    if not isinstance(value, dict):
        return [{name: json.dumps(value) if isinstance(value, bool) else value or None}]
    shared: dict[str, str | None] = {}
    listed: list[dict[str, str | None]] = []
    own_lines = [k for k, v in value.items() if isinstance(v, list) and is_one_of(k, _LINES)]
    for key, member in value.items():
        column = f"{name}.{key}" if name else key.strip()
        rows = _rows(member, column, depth + 1, file, line)
        # Other lists, such as an order's taxes or an event's parameters, are values.
        is_lines = key in own_lines[:1] or (
            not own_lines and (depth == 1 or isinstance(member, dict))
        )
        if len(rows) > 1 and is_lines:
            listed += rows
        elif len(rows) > 1:
            for each in dict.fromkeys(heading for row in rows for heading in row):
                shared[each] = "|".join(filter(None, (row.get(each) for row in rows))) or None
        else:
            shared |= rows[0] if rows else {}
    return [shared | row for row in listed] or [shared]
