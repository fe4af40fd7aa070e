"""Results as a table for a person, or as a CSV file for a program."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from newcomer.core.atomic import atomic_write

if TYPE_CHECKING:
    import polars as pl

    from newcomer.core.catalog import Catalog
    from newcomer.recommender.results import Ranking, ScoredItem

_NUMBERS = ("rank", "score", "rating")
_ROWS_AT_ONCE = 200_000
# What would move the cursor, restyle the terminal or reverse the line, if it were printed.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def write_csv(out: Path, table: "pl.DataFrame") -> None:
    from newcomer.data.formulas import with_quoted_texts

    table = with_quoted_texts(table, "user", "item", "source")
    with atomic_write(out) as file:
        file.write(table.clear().write_csv().encode())
        for rows in table.iter_slices(_ROWS_AT_ONCE):
            file.write(rows.write_csv(include_header=False).encode())


def write_ranking(
    out: Path, column: str, key: str | None, results: "Ranking", *, explain: bool = False
) -> None:
    """One list, with the same `key` in every row's first `column`."""
    header = [column, "item", "rank", "score", *["reason"] * explain, "title"]
    names, rows = [name for name in results.columns if name != "title"], []
    for rank, each in enumerate(results, 1):
        said = [*[each.reason] * explain, each.title or None, *map(each.columns.get, names)]
        rows.append((key, each.item, rank, each.score, *said))
    write_rows(out, header + [f"item_{name}" if name in header else name for name in names], rows)


def write_rows(out: Path, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    import polars as pl

    table = pl.DataFrame(rows, list(header), orient="row", infer_schema_length=None)
    write_csv(out, table.cast({"score": pl.Float32}))


def print_heading(heading: str, *, gap: bool = False) -> None:
    typer.secho("\n" * gap + printable(heading), bold=True)


def print_results(results: Sequence["ScoredItem"], ranks: Iterable[int] | None = None) -> None:
    from newcomer.numeric.topk import LAST

    names = [name for name in (results[0].columns if results else ()) if name != "title"]
    rows = []
    for rank, each in zip(ranks or range(1, len(results) + 1), results, strict=True):
        score = each.score if each.score > LAST else "last"
        cells = ("" if each.columns[name] is None else str(each.columns[name]) for name in names)
        rows.append((rank, each.item, score, each.title, *cells, each.reason))
    print_table(("rank", "item", "score", "title", *names, "reason"), rows)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A column with nothing in it is left out. No cell is cut or wrapped, so ids can be copied."""
    from rich.cells import cell_len

    columns = []
    for name, values in zip(header, zip(*rows, strict=True), strict=False):
        cells = [name, *(f"{v:.3f}" if isinstance(v, float) else printable(v) for v in values)]
        if any(cells[1:]):
            width = max(map(cell_len, cells))
            padded = ((cell, " " * (width - cell_len(cell))) for cell in cells)
            columns.append([gap + cell if name in _NUMBERS else cell + gap for cell, gap in padded])
    head, *lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)] or ["(none)"]
    typer.echo("\n".join([typer.style(head, dim=True), *lines]))


def name_of(catalog: "Catalog", item: str) -> str:
    return f"{title} ({item})" if (title := catalog.title_of(item)) else item


def printable(value: object) -> str:
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(value))
