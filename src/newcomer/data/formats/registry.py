"""Which format a file has. Its ending says so, and any unknown one is delimited text."""

from collections.abc import Callable
from dataclasses import replace

from newcomer.core.errors import some_of, warn
from newcomer.data.files import File
from newcomer.data.formats.delimited import read_delimited
from newcomer.data.formats.json_lines import read_json
from newcomer.data.formats.parquet import read_parquet
from newcomer.data.formats.rdf import read_rdf
from newcomer.data.formats.workbooks import read_workbook
from newcomer.data.options import ReadOptions
from newcomer.data.order_lines import with_a_row_for_each_line
from newcomer.data.sheet import Part, Sheet

GRAPHS = (".nt", ".ttl")
DELIMITED, PARQUET = (".csv", ".tsv", ".psv", ".tab"), (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_READERS: dict[str, Callable[[File, Part, ReadOptions], Sheet]] = {
    **dict.fromkeys(DELIMITED, read_delimited),
    **dict.fromkeys(JSON, read_json),
    **dict.fromkeys(PARQUET, read_parquet),
}
TABLES = (*_READERS, *_WORKBOOKS)


def read_sheets(file: File, part: Part, reading: ReadOptions) -> list[Sheet]:
    """All that the file holds. A graph's sheets have parts of their own."""
    if file.ending in GRAPHS:
        return read_rdf(file, reading)
    if file.ending in _WORKBOOKS:
        sheets = read_workbook(file, part, reading)
    else:
        sheets = [_READERS.get(file.ending, read_delimited)(file, part, reading)]
    sheets = [replace(sheet, folder=file.path.parent) for sheet in sheets]
    sheets = sheets if len(sheets) > 1 else [replace(sheets[0], name=file.stem)]
    return [*map(with_a_row_for_each_line, sheets)] if part == "interactions" else sheets


def read_table(file: File, part: Part, reading: ReadOptions) -> Sheet:
    """The one table that a file stands for: a workbook's sheet of that name, or its first."""
    sheets = read_sheets(file, part, reading)
    chosen = next((sheet for sheet in sheets if sheet.name.casefold() == part), sheets[0])
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        cure = "To read another, name it with --sheet."
        warn(f"{file}: the sheet {chosen.name!r} is read, and not {some_of(others)}. {cure}")
    return chosen
