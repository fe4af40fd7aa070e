"""One table as it was given, which knows where each of its rows came from."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import polars as pl

from newcomer.core.errors import InputError, some_of, warn
from newcomer.data.options import ReadOptions

# Which of a data folder's five files a table stands for.
Part = Literal["interactions", "items", "users", "graph", "entities"]

# The column of line numbers. No file can have one of this name.
LINE = "\0line"


@dataclass(frozen=True, eq=False)
class Sheet:
    """`rows` has the table's columns and `LINE`. `headings` are the names before any renaming.

    A frame has no lines, so there `LINE` counts rows and `header_line` is None. `name` is the
    file's or the worksheet's, and only delimited text has a `separator`.
    """

    part: Part
    origin: str
    rows: pl.DataFrame
    header_line: int | None = 1
    headings: dict[str, str] = field(default_factory=dict)
    reading: ReadOptions = field(default_factory=ReadOptions)
    name: str = ""
    separator: str = ""
    is_rdf: bool = False
    # Made from the spare columns of the interactions, and not given as a table.
    is_inferred: bool = False
    # Where the files of its pictures are.
    folder: Path | None = None

    def __len__(self) -> int:
        return self.rows.height

    def __contains__(self, column: str) -> bool:
        return column in self.rows.columns

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows.columns if name != LINE]

    @property
    def is_export(self) -> bool:
        """Does it call its items otherwise than a data folder does?"""
        return self.heading("item").casefold() != "item"

    def heading(self, column: str) -> str:
        return self.headings.get(column, column)

    def text(self, column: str) -> pl.Series:
        return self.rows[column].cast(pl.String)

    def select(self, *columns: str | pl.Expr, **named: str | pl.Expr) -> "Sheet":
        return replace(self, rows=self.rows.select(LINE, *columns, **named))

    def with_columns(self, *columns: pl.Expr | pl.Series, **named: pl.Expr) -> "Sheet":
        return replace(self, rows=self.rows.with_columns(*columns, **named))

    def drop(self, *columns: str) -> "Sheet":
        return replace(self, rows=self.rows.drop(columns))

    def where(self, kept: pl.Series | pl.Expr) -> "Sheet":
        return replace(self, rows=self.rows.filter(kept))

    def skipping(self, flagged: pl.Series, why: str) -> "Sheet":
        """Without the flagged rows, which a warning counts and names."""
        flagged = flagged.fill_null(False)
        if not flagged.any():
            return self
        warn(f"{self.places(flagged)}: skipped {why}.")
        return self.where(~flagged)

    def without_blank_rows(self) -> "Sheet":
        blank = None
        for column in self.columns:
            if self.rows[column].dtype.is_numeric():
                empty = self.rows[column].is_null()
            else:
                empty = self.text(column).str.strip_chars().fill_null("") == ""
            blank = empty if blank is None else blank & empty
            if not blank.any():
                return self
        return self if blank is None else self.where(~blank)

    def renamed(self, names: dict[str, str]) -> "Sheet":
        headings = {names.get(old, old): self.heading(old) for old in self.columns}
        return replace(self, rows=self.rows.rename(names), headings=headings)

    def needing(self, *columns: str, cure: str = "") -> "Sheet":
        for column in columns:
            if column not in self:
                found = some_of([self.heading(name)[:40] for name in self.columns], most=12)
                cause = f"there is no column {column!r}, only {found or 'unnamed ones'}"
                cure = cure or "Put that name in the header."
                raise InputError(cause, cure, self.origin, self.header_line)
        return self

    def fault(self, row: int, cause: str, cure: str) -> InputError:
        line = self.rows[LINE][row]
        if self.header_line is None:
            return InputError(cause, cure, f"{self.origin}, row {line}")
        return InputError(cause, cure, self.origin, line)

    def refuse(self, column: str, wrong: pl.Series, problem: str, cure: str) -> None:
        """Stop at the first cell of the column that is flagged as wrong, if there is one."""
        if count := int(wrong.sum()):
            row = wrong.arg_true()[0]
            cell = str(self.rows[column][row])
            shown = repr(cell if len(cell) <= 60 else f"{cell[:60]}…")
            others = f" (the first of {count:,} such rows)" if count > 1 else ""
            cause = f"{shown} in the column {self.heading(column)!r} {problem}{others}"
            raise self.fault(row, cause, cure)

    def places(self, flagged: pl.Series) -> str:
        """The first few flagged rows, for a warning."""
        lines = self.rows[LINE].filter(flagged)
        unit = ("row" if self.header_line is None else "line") + "s" * (len(lines) > 1)
        more = f" and {len(lines) - 3:,} more ({len(lines):,} in all)" if len(lines) > 3 else ""
        return f"{self.origin}, {unit} {', '.join(map(str, lines.head(3)))}{more}"
