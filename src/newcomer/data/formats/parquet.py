"""A Parquet file as a sheet."""

import io
from dataclasses import replace

import polars as pl

from newcomer.data.files import (
    DEEPEST_NESTING,
    File,
    damage_reported,
    most_unpacked_bytes,
    too_deep,
    too_large,
)
from newcomer.data.frames import read_frame
from newcomer.data.grid import check_header, check_lengths
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import LINE, Part, Sheet

# The least that a cell takes in memory.
_BYTES_A_CELL = 4


def read_parquet(file: File, part: Part, reading: ReadOptions) -> Sheet:
    """The fields of a struct are columns, named like `customer.id`."""
    span = file.span
    data = b"" if span else file.read()
    with damage_reported(file.path):
        table = pl.scan_parquet(span.source if span else io.BytesIO(data), glob=False)
        table = table.slice(span.start, span.end - span.start) if span else table
        for depth in range(DEEPEST_NESTING + 1):
            schema = table.collect_schema()
            if not (structs := [name for name, kind in schema.items() if kind == pl.Struct]):
                break
            if depth == DEEPEST_NESTING:
                raise too_deep(file, None)
            table = table.unnest(structs, separator=".")
        check_header(schema.names(), file, None)
        size = span.source.stat().st_size if span else len(data)
        cells = table.select(pl.len()).collect().item() * len(schema)
        if cells * _BYTES_A_CELL > (room := most_unpacked_bytes(size)):
            raise too_large(file, room)
        # pandas keeps its row numbers under such a name.
        rows = table.drop("__index_level_0__", strict=False).collect()
    sheet = replace(read_frame(rows, part, str(file)), reading=reading)
    sheet = sheet.with_columns(pl.col(LINE) + file.skipped)
    check_lengths(sheet)
    return sheet
