"""Texts that a spreadsheet would run as formulas. An apostrophe before one keeps it text."""

import polars as pl

# Apostrophes count too, so that a text which had one of its own comes back with it.
_FORMULA = r"'*\s*[=+\-@]"
_NUMBER = r"^[+\-](\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?$"


def quoted(texts: pl.Series) -> pl.Series:
    """To write to a CSV file. Never for ids, which programs must get back as they were written."""
    is_risky = texts.str.contains(f"^{_FORMULA}") & ~texts.str.contains(_NUMBER)
    return ("'" + texts).zip_with(is_risky.fill_null(False), texts).alias(texts.name)


def unquoted(texts: pl.Series) -> pl.Series:
    return texts.str.replace(f"^'({_FORMULA})", "$1")


def with_quoted_texts(table: pl.DataFrame, *ids: str) -> pl.DataFrame:
    """The header and every column of text but the `ids`."""
    texts = (quoted(cells) for cells in table.select(pl.col(pl.String)) if cells.name not in ids)
    header = quoted(pl.Series(table.columns, dtype=pl.String))
    return table.with_columns(texts).rename(dict(zip(table.columns, header, strict=True)))
