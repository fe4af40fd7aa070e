"""A workbook's worksheets as sheets."""

import io
import zipfile
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING

import polars as pl

from newcomer.core.errors import InputError, choose_from
from newcomer.core.progress import progress
from newcomer.data import grid
from newcomer.data.files import File, damage_reported, most_unpacked_bytes, too_large
from newcomer.data.options import ReadOptions
from newcomer.data.sheet import LINE, Part, Sheet

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# What a cell takes in memory, even an empty one.
_BYTES_A_CELL = 32
_BATCH = 50_000


def read_workbook(file: File, part: Part, reading: ReadOptions) -> list[Sheet]:
    """The worksheet that is asked for, or else each that is visible and holds something."""
    from python_calamine import SheetVisibleEnum, load_workbook

    data, wanted = file.read(), reading.get("sheet")
    room = most_unpacked_bytes(len(data))
    with damage_reported(file.path):
        if zipfile.is_zipfile(io.BytesIO(data)):
            size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).filelist)
            if size > room:
                raise too_large(file, room)
        book = load_workbook(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        fitted = reading.get("recorded", {}).get("sheet", "")
        if wanted is None and fitted.casefold() in map(str.casefold, book.sheet_names):
            wanted = fitted
        if wanted is not None and len(book.sheet_names) > 1:
            names = [name for name in book.sheet_names if name.casefold() == wanted.casefold()]
            if not names:
                cause = f"there is no sheet {wanted!r}"
                raise InputError(cause, choose_from(wanted, book.sheet_names), file)
        pages = [page for page in map(book.get_sheet_by_name, names) if page.height]
        cells_in_all = sum(page.height * page.width for page in pages)
        if cells_in_all * _BYTES_A_CELL > room:
            cause = f"this spans {cells_in_all:,} cells, past the limit for a file of its size"
            raise InputError(cause, "Delete stray cells far below or beside the table.", file)
        grids = [_cells_in(page) for page in pages]
    if not pages:
        cure = "Export it again. Even a table with no rows needs its header."
        raise InputError("the workbook is empty", cure, file)
    sheets = []
    for page, cells in zip(pages, grids, strict=True):
        origin = f"{file} [{page.name}]" if len(pages) > 1 else str(file)
        sheets.append(_below_header(Sheet(part, origin, cells, reading=reading, name=page.name)))
    return sheets


def _cells_in(page: "CalamineSheet") -> pl.DataFrame:
    rows = ([_as_text(value) for value in row] for row in page.iter_rows())
    frames = []
    with progress(f"Reading {page.name}", page.height, "row") as bar:
        while batch := list(islice(rows, _BATCH)):
            frames.append(pl.DataFrame(batch, grid.numbered(len(batch[0])), orient="row"))
            bar.update(len(batch))
    return pl.concat(frames).with_row_index(LINE, offset=1)


def _as_text(value: object) -> str | None:
    """As the spreadsheet shows it. It has one kind of number, so the id 17850 comes as 17850.0."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return _as_text(value.total_seconds())
    return str(value).replace("\0", "") or None


def _below_header(sheet: Sheet) -> Sheet:
    sheet = sheet.without_blank_rows()
    opening = sheet.rows.head(grid.OPENING_ROWS)
    rows = [[(cell or "").strip() for cell in row] for row in opening.drop(LINE).iter_rows()]
    if not rows:
        return sheet.select()
    top = grid.header_among(rows, sheet.reading)
    *above, line = opening[LINE][: top + 1]
    grid.warn_of_title(sheet.origin, above, " ".join(filter(None, rows[0])))
    grid.check_header(rows[top], sheet.origin, line)
    return grid.named(replace(sheet, rows=sheet.rows.slice(top + 1), header_line=line), rows[top])
