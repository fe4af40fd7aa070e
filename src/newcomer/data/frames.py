"""Data frames as a source."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from newcomer.core.errors import InputError
from newcomer.data.grid import check_header
from newcomer.data.sheet import LINE, Part, Sheet


@dataclass(frozen=True, eq=False)
class Frames:
    """What `from_frames` returns: a source, to use wherever a data folder can be."""

    sheets: tuple[Sheet, ...]


def from_frames(
    interactions: Any = None,
    *,
    items: Any = None,
    users: Any = None,
    graph: Any = None,
    entities: Any = None,
    folder: str | PathLike[str] = ".",
) -> Frames:
    """A source made of pandas, Polars or Arrow frames with the columns of a data folder's files.

    Ids of any type become text. A cell that holds a list has several category values. The files
    that the column `image` names must lie in the `folder`.
    """
    given: dict[Part, Any] = {
        "interactions": interactions,
        "items": items,
        "users": users,
        "graph": graph,
        "entities": entities,
    }
    if all(frame is None for frame in given.values()):
        raise InputError("from_frames was given no frame", "Give at least one.")
    sheets = (read_frame(frame, part) for part, frame in given.items() if frame is not None)
    return Frames(tuple(replace(sheet, folder=Path(folder).absolute()) for sheet in sheets))


def read_frame(native: Any, part: Part, origin: str = "") -> Sheet:
    origin = origin or f"the frame of {part}"
    if hasattr(native, "iloc") and hasattr(native, "columns"):
        # A named index of pandas is a column, as after `set_index("item")` or `groupby`.
        levels = [name for name in native.index.names if name and name not in native.columns]
        native = native.reset_index(levels) if levels else native
        columns = [_from_pandas(cells).alias(str(name)) for name, cells in native.items()]
    elif isinstance(native, pl.DataFrame | pl.LazyFrame):
        columns = native.lazy().collect().get_columns()
    elif hasattr(native, "__arrow_c_stream__") and hasattr(native, "columns"):
        columns = pl.DataFrame(native).get_columns()
    else:
        cause = f"a {type(native).__name__} is not a data frame"
        raise InputError(cause, "Give a pandas, Polars or Arrow frame.", origin)
    check_header([cells.name.strip() for cells in columns], origin, None)
    rows = pl.DataFrame({c.name.strip(): _as_cells(c, origin) for c in columns if c.name.strip()})
    return Sheet(part, origin, rows.with_row_index(LINE, offset=1), None).without_blank_rows()


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind != "O":
        return pl.Series(column)
    # Python objects may be of mixed types, and need no Arrow library this way.
    values = zip(column.tolist(), column.isna().tolist(), strict=True)
    return pl.Series([None if null else _as_text(value) for value, null in values], dtype=pl.String)


def _as_cells(cells: pl.Series, origin: str) -> pl.Series:
    """Numbers stay numbers, and all else becomes the text that a file would hold."""
    if cells.dtype.is_numeric():
        return cells.fill_nan(None) if cells.dtype.is_float() else cells
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / 1e6
    try:
        if isinstance(cells.dtype, pl.List | pl.Array):
            return cells.cast(pl.List(pl.String)).list.join("|")
        return cells.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        cause = f"the column {cells.name!r} holds values of the type {cells.dtype}"
        raise InputError(cause, "Turn them into text or numbers, or drop it.", origin) from error


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple) or np.ndim(value):
        return "|".join(str(each) for each in value if each is not None)
    return str(value)
