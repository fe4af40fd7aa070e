"""Layouts of bare numbers. In KGAT's and KGCN's, an item's number is also its entity's."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from newcomer.data.decoding import read_text
from newcomer.data.files import File, Files, companion
from newcomer.data.sheet import LINE, Part, Sheet

_CURE = "Correct the line, or copy or download the data set again."
_ID = (pl.col(LINE) - 1).cast(pl.String)


def read_kgat(files: Files) -> list[Sheet]:
    """Each line is a user and then its items. The published split is joined up again."""
    splits = [files[name] for name in ("train.txt", "valid.txt", "test.txt") if name in files]
    numbers = pl.col("numbers").list
    sheets = []
    for lines in (_lines_of_numbers(file, "interactions") for file in splits):
        sheets.append(_exploded(lines.select(user=numbers.first(), item=numbers.slice(1)), "item"))
    if "item_list.txt" in files:
        sheets.append(_id_map(files["item_list.txt"], "items").select(item="number"))
    for graph in _graph(files):
        relation = pl.col("relation")
        if "relation_list.txt" in files:
            names = _id_map(files["relation_list.txt"], "graph").rows.select("number", "name")
            relation = relation.replace(dict(names.iter_rows()))
        sheets.append(graph.select("head", relation, "tail"))
    return sheets


def read_kgcn(files: Files) -> list[Sheet]:
    """Rows with label 0 are sampled negatives, and no events."""
    labelled = _columns(files["ratings_final.txt"], "interactions", ("user", "item", "label"))
    label = labelled.rows["label"]
    labelled.refuse("label", ~label.is_in(["0", "1"]), "is neither 0 nor 1", _CURE)
    items = labelled.select("item").where(pl.col("item").is_first_distinct())
    likes = labelled.where(label == "1").select("user", "item")
    return [likes, Sheet("items", items.origin, items.rows), *_graph(files)]


def read_citeulike(files: Files) -> list[Sheet]:
    """A line's number, from 0, is an id. On it are a count, and then that many other ids."""
    libraries = _lists(companion(files, "users.dat", "CiteULike"), "interactions")
    sheets = [_exploded(libraries.select(user="id", item="listed"), "item")]
    words = _lines(companion(files, "tags.dat", "CiteULike"), "items").rows
    tag = pl.element().replace_strict(words.select(_ID)[:, 0], words["text"], default=None)
    articles = _lists(files["item-tag.dat"], "items")
    sheets.append(articles.select(item="id", tags=pl.col("listed").list.eval(tag).list.join("|")))
    if "citations.dat" in files:
        cited = _lists(files["citations.dat"], "graph")
        pairs = _exploded(
            cited.select(head="id", relation=pl.lit("citation"), tail="listed"), "tail"
        )
        # Each is listed at both its ends.
        sheets.append(pairs.where(pl.col("head").cast(int) <= pl.col("tail").cast(int)))
    return sheets


def _lists(file: File, part: Part) -> Sheet:
    lines, numbers = _lines_of_numbers(file, part), pl.col("numbers").list
    lines = lines.select(id=_ID, count=numbers.first(), listed=numbers.slice(1))
    wrong = lines.rows["count"] != lines.rows["listed"].list.len().cast(pl.String)
    lines.refuse("count", wrong, "is not the number of ids that follow it", _CURE)
    return lines


def _exploded(sheet: Sheet, column: str) -> Sheet:
    return replace(sheet, rows=sheet.rows.explode(column).drop_nulls())


def _graph(files: Files) -> list[Sheet]:
    if "kg_final.txt" not in files:
        return []
    return [_columns(files["kg_final.txt"], "graph", ("head", "relation", "tail"))]


def _columns(file: File, part: Part, names: Sequence[str]) -> Sheet:
    lines = _lines_of_numbers(file, part)
    counts = lines.rows["numbers"].list.len()
    for row in (counts != len(names)).arg_true().head(1):
        cause = f"the line has {counts[row]} numbers, and needs these: {', '.join(names)}"
        raise lines.fault(row, cause, _CURE)
    return lines.select(*(pl.col("numbers").list.get(n).alias(c) for n, c in enumerate(names)))


def _lines_of_numbers(file: File, part: Part) -> Sheet:
    lines = _lines(file, part)
    text = lines.rows["text"]
    for row in text.str.contains(r"[^0-9 \t]").arg_true().head(1):
        cause = f"{text[row][:60]!r} is not whole numbers with spaces between them"
        raise lines.fault(row, cause, _CURE)
    return lines.select(numbers=pl.col("text").str.replace_all(r"\s{2,}|\t", " ").str.split(" "))


def _id_map(file: File, part: Part) -> Sheet:
    """Below a header, an original id, its number, and perhaps more."""
    entries = _lines(file, part)
    entries = entries.where(~pl.col("text").str.contains("remap_id"))
    parts = pl.col("text").str.extract_groups(r"^(?<name>.*?)\s+(?<number>[0-9]+)(?:\s+\S+)?$")
    entries = entries.select("text", parts.struct.unnest())
    entries.refuse("text", entries.rows["number"].is_null(), "has no number", _CURE)
    return entries


def _lines(file: File, part: Part) -> Sheet:
    text = pl.Series(read_text(file).decode().split("\n"), dtype=pl.String).str.strip_chars()
    rows = pl.DataFrame({"text": text}).with_row_index(LINE, offset=1)
    return Sheet(part, str(file), rows).without_blank_rows()
