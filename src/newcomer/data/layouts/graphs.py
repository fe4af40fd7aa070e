"""Knowledge graphs that have ids of their own for items. Those of films join a MovieLens set."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from newcomer.core.errors import InputError, warn
from newcomer.data.cells import without_dot_zero
from newcomer.data.files import File, Files, companion
from newcomer.data.formats.delimited import read_delimited
from newcomer.data.layouts.movielens import films_of
from newcomer.data.roles import find_column
from newcomer.data.sheet import Part, Sheet


def read_mindreader(files: Files, others: Sequence[Files]) -> list[Sheet]:
    """MindReader's Wikidata graph. A film's IMDb id leads from MovieLens to its entity."""
    movielens = next((other for other in others if "links.csv" in other), None)
    if movielens is None:
        raise _alone(files["triples.csv"], "a MovieLens set that has links.csv")
    films = _columns(movielens["links.csv"], "items", item="movieId", imdb="imdbId")
    mapping = _columns(files["mapping.csv"], "entities", entity="uri", imdb="imdbId")
    # As a number, because a spreadsheet drops the leading zeros.
    number = pl.col("imdb").str.strip_prefix("tt").cast(pl.Int64, strict=False)
    links = films.rows.select("item", number).join(
        mapping.rows.select("entity", number), on="imdb", maintain_order="left_right"
    )
    graph = _columns(
        files["triples.csv"], "graph", head="head_uri", relation="relation", tail="tail_uri"
    )
    names = companion(files, "entities.csv", "MindReader's graph")
    entities = _columns(names, "entities", entity="uri", name="name")
    return [linked(graph, links, files["mapping.csv"]), unlinked(entities, links)]


def read_dbpedia(files: Files, others: Sequence[Files]) -> list[Sheet]:
    """The DBpedia graph of MovieLens-1M. Its numbers are replaced by its addresses and names."""
    films = next((films for other in others if (films := films_of(other, {})) is not None), None)
    if films is None:
        raise _alone(files["i2kg_map.txt"], "MovieLens-1M or a later set (100K has other ids)")

    def table(name: str, part: Part, /, **columns: str) -> Sheet:
        return _columns(companion(files, name, "the graph of MovieLens-1M"), part, **columns)

    nodes = table("e_map.txt", "entities", number="eid", entity="entity", name="name")
    relations = table("r_map.txt", "graph", number="id", name="name")
    links = table("i2kg_map.txt", "items", entity="entity", item="pid").rows
    listed = plain_ids(films.needing("item"), "item").rows["item"]
    links = links.filter(pl.col("item").is_in(listed.implode()))
    graph = table(
        "kg_final.txt", "graph", head="entity_head", relation="relation", tail="entity_tail"
    )
    graph = graph.select(
        head=_looked_up(graph, "head", nodes, "entity"),
        relation=_looked_up(graph, "relation", relations, "name"),
        tail=_looked_up(graph, "tail", nodes, "entity"),
    )
    entities = nodes.select("entity", pl.col("name").str.replace_all("_", " "))
    return [linked(graph, links, files["i2kg_map.txt"]), unlinked(entities, links)]


def plain_ids(sheet: Sheet, *columns: str) -> Sheet:
    """These columns' ids as they will be read, so that tables are joined on the same spelling."""
    return sheet.with_columns(*(without_dot_zero(sheet.rows[column]) for column in columns))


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


def _columns(file: File, part: Part, /, **columns: str) -> Sheet:
    sheet = read_delimited(file, part, {})
    found = {new: find_column(old, sheet.columns) or old for new, old in columns.items()}
    sheet = sheet.needing(*found.values()).select(**found)
    return plain_ids(sheet.select(pl.col(*columns).str.strip_chars()), *columns)


def _looked_up(graph: Sheet, column: str, key: Sheet, wanted: str) -> pl.Expr:
    names = dict(key.rows.select("number", wanted).drop_nulls().iter_rows())
    found = graph.rows[column].replace_strict(names, default=None, return_dtype=pl.String)
    cure = "Copy or download the whole graph again."
    graph.refuse(column, found.is_null(), f"is not listed in {key.origin}", cure)
    return pl.lit(found)


def _alone(file: File, partner: str) -> InputError:
    cure = f"Give the folder of {partner} as another source."
    return InputError("this graph of films has no films to be joined to", cure, file.path.parent)
