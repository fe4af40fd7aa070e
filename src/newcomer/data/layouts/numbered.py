"""The layouts of KGAT and KGCN: bare numbers, where an item's number is also its entity's."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from newcomer.data.files import Files, read_text
from newcomer.data.sheet import LINE, Part, Sheet

_CURE = "Correct the line, or copy or download the data set again."


def read_kgat(files: Files) -> list[Sheet]:
    """Each line is a user and then its items. The published split is joined up again."""
    splits = [files[name] for name in ("train.txt", "valid.txt", "test.txt") if name in files]
    numbers = pl.col("numbers").list
    sheets = []
    for lines in (_lines_of_numbers(path, "interactions") for path in splits):
        rows = lines.select(user=numbers.first(), item=numbers.slice(1)).rows
        sheets.append(Sheet("interactions", lines.origin, rows.explode("item").drop_nulls()))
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
    """Rows with label 0 were sampled from what a user never met, so they are no events."""
    labelled = _columns(files["ratings_final.txt"], "interactions", ("user", "item", "label"))
    label = labelled.rows["label"]
    labelled.refuse("label", ~label.is_in(["0", "1"]), "is neither 0 nor 1", _CURE)
    items = labelled.select("item").where(pl.col("item").is_first_distinct())
    likes = labelled.where(label == "1").select("user", "item")
    return [likes, Sheet("items", items.origin, items.rows), *_graph(files)]


def _graph(files: Files) -> list[Sheet]:
    if "kg_final.txt" not in files:
        return []
    return [_columns(files["kg_final.txt"], "graph", ("head", "relation", "tail"))]


def _columns(path: Path, part: Part, names: Sequence[str]) -> Sheet:
    lines = _lines_of_numbers(path, part)
    counts = lines.rows["numbers"].list.len()
    for row in (counts != len(names)).arg_true().head(1):
        cause = f"the line has {counts[row]} numbers, and needs these: {', '.join(names)}"
        raise lines.fault(row, cause, _CURE)
    return lines.select(*(pl.col("numbers").list.get(n).alias(c) for n, c in enumerate(names)))


def _lines_of_numbers(path: Path, part: Part) -> Sheet:
    lines = _lines(path, part)
    text = lines.rows["text"]
    for row in text.str.contains(r"[^0-9 \t]").arg_true().head(1):
        cause = f"{text[row][:60]!r} is not whole numbers with spaces between them"
        raise lines.fault(row, cause, _CURE)
    return lines.select(numbers=pl.col("text").str.replace_all(r"\s{2,}|\t", " ").str.split(" "))


def _id_map(path: Path, part: Part) -> Sheet:
    """Below a header, an original id, its number, and perhaps more."""
    entries = _lines(path, part)
    entries = entries.where(~pl.col("text").str.contains("remap_id"))
    parts = pl.col("text").str.extract_groups(r"^(?<name>.*?)\s+(?<number>[0-9]+)(?:\s+\S+)?$")
    entries = entries.select("text", parts.struct.unnest())
    entries.refuse("text", entries.rows["number"].is_null(), "has no number", _CURE)
    return entries


def _lines(path: Path, part: Part) -> Sheet:
    text = pl.Series(read_text(path).decode().split("\n"), dtype=pl.String).str.strip_chars()
    rows = pl.DataFrame({"text": text}).with_row_index(LINE, offset=1)
    return Sheet(part, str(path), rows).without_blank_rows()
