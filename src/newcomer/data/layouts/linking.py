"""Graphs that have ids of their own for items."""

from dataclasses import replace

import polars as pl

from newcomer.data.sheet import Sheet


def linked(graph: Sheet, links: pl.DataFrame) -> Sheet:
    """The triples, with each end that is an `entity` of `links` replaced by its `item`."""
    rows, links = (
        graph.rows,
        links.select("entity", "item").drop_nulls().unique(maintain_order=True),
    )
    for end in ("head", "tail"):
        rows = rows.join(
            links, how="left", left_on=end, right_on="entity", maintain_order="left_right"
        )
        rows = rows.with_columns(pl.coalesce("item", end).alias(end)).drop("item")
    return replace(graph, rows=rows)


def unlinked(entities: Sheet, links: pl.DataFrame) -> Sheet:
    """The entities that are no item."""
    return entities.where(~pl.col("entity").is_in(links["entity"].implode()).fill_null(False))
