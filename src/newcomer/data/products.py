"""A shop's export of its products, made into a table of items."""

import html
from collections.abc import Collection, Iterable
from dataclasses import replace

import polars as pl

from newcomer.core.errors import note
from newcomer.data.roles import ROLES
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.vocabulary import HEADINGS, is_named, mentions

_UNSEEN = r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->"
_BREAK = r"(?i)</?(p|div|br|li|ul|ol|h\d|tr|td|table)\b[^<>]*>"
_TAG = r"</?[A-Za-z][^<>]*>"


def as_items(sheet: Sheet, ids: Iterable[Collection[str]]) -> Sheet:
    """With one row for each item, and plain text. `ids` are those that the interactions use."""
    if "description" in sheet and (
        sheet.is_export or mentions(sheet.heading("description"), "html")
    ):
        sheet = sheet.with_columns(_without_html(sheet.text("description")))
    if not sheet.is_export:
        return sheet
    for column in sheet.columns:
        if is_named(column, HEADINGS["lists"]) and not sheet.text(column).str.contains(r"\|").any():
            sheet = sheet.with_columns(sheet.text(column).str.replace_all(r"\s*,\s*", "|"))
    shared = [c for c in sheet.columns if is_named(sheet.heading(c), HEADINGS["variant_of"])]
    return _with_variants(sheet, shared[0], ids) if shared else sheet


def _without_html(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(r"</\w+>|<br\b|&#?\w+;").any():
        return cells
    bare = (
        cells.str.replace_all(_UNSEEN, "").str.replace_all(_BREAK, "\n").str.replace_all(_TAG, "")
    )
    texts = pl.Series(cells.name, [text and html.unescape(text) for text in bare], pl.String)
    return texts.str.replace_all(r"\s*\n\s*", "\n").str.strip_chars()


def _with_variants(sheet: Sheet, product: str, ids: Iterable[Collection[str]]) -> Sheet:
    """A product's first row describes it. The later ones add variants and pictures."""
    rows = sheet.rows.with_columns(pl.exclude(LINE).cast(pl.String))
    is_first = pl.col(product).is_first_distinct() | pl.col(product).is_null()
    later = rows.filter(~is_first)
    inherited = [column for column in sheet.columns if not later[column].count()]
    rows = rows.with_columns(
        pl.when(is_first).then(column).otherwise(pl.first(column).over(product))
        for column in inherited
    )
    item = pl.col("item")
    if "title" in sheet:
        # Orders name a product by its title where it has no SKU.
        used = pl.Series([name for names in ids for name in names], dtype=pl.String).implode()
        is_unused = ~item.is_in(used).fill_null(False)
        by_title = (item.count().over(product) == 0) | (is_unused & pl.col("title").is_in(used))
        item = pl.when(by_title).then("title").otherwise(item)
    rows = rows.with_columns(item=item).drop_nulls("item")

    def merged(column: str) -> pl.Expr:
        cells = pl.col(column).drop_nulls()
        if is_named(column, HEADINGS["options"]):
            return cells.unique(maintain_order=True).str.join("|").replace("", None)
        return cells.first()

    others = [column for column in rows.columns if column != "item"]
    rows = rows.group_by("item", maintain_order=True).agg(map(merged, others)).select(rows.columns)
    if len(rows) < len(sheet):
        note(f"{sheet.origin}: with variants joined, {len(sheet):,} rows are {len(rows):,} items.")
    sheet = replace(sheet, rows=rows)
    is_free = product not in ROLES["items"] and "variant_of" not in sheet
    return sheet.renamed({product: "variant_of"}) if is_free else sheet
