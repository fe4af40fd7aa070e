"""Graphs that have ids of their own for items."""

from dataclasses import replace

import polars as pl

from newcomer.core.errors import warn
from newcomer.data.cells import without_point
from newcomer.data.files import File
from newcomer.data.sheet import Sheet


def plain_ids(sheet: Sheet, *columns: str) -> Sheet:
    """These columns' ids as they will be read, so that tables are joined on the same spelling."""
    return replace(
        sheet, rows=sheet.rows.with_columns(without_point(sheet.rows[c]) for c in columns)
    )


def linked(graph: Sheet, links: pl.DataFrame, origin: File) -> Sheet:
    """The triples, with each end that is an `entity` of `links` replaced by its `item`."""
    rows, links = (
        graph.rows,
        links.select("entity", "item").drop_nulls().unique(maintain_order=True),
    )
    entities = links["entity"].implode()
    if not any(rows[end].is_in(entities).any() for end in ("head", "tail")):
        warn(f"{origin}: no item is linked to the graph. Check that its ids are those of the data.")
    for end in ("head", "tail"):
        rows = rows.join(
            links, how="left", left_on=end, right_on="entity", maintain_order="left_right"
        )
        rows = rows.with_columns(pl.coalesce("item", end).alias(end)).drop("item")
    return replace(graph, rows=rows)


def unlinked(entities: Sheet, links: pl.DataFrame) -> Sheet:
    """The entities that are no item."""
    return entities.where(~pl.col("entity").is_in(links["entity"].implode()).fill_null(False))
