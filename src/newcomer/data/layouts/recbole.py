"""RecBole's atomic files, whose headers give each column's type, as in `item_id:token`."""

import re
from dataclasses import replace

import polars as pl

from newcomer.core.errors import InputError, some_of
from newcomer.data.files import File, Files, folder_of
from newcomer.data.formats.delimited import read_delimited
from newcomer.data.layouts.graphs import linked, plain_ids
from newcomer.data.roles import named_by_role
from newcomer.data.sheet import Part, Sheet

_ROLES = {
    "user": "user_id",
    "item": "item_id",
    "session": "session_id",
    "weight": "label",
    "head": "head_id",
    "relation": "relation_id",
    "tail": "tail_id",
    "entity": "entity_id",
}
_SPLITS = ("train", "valid", "test")
_INTERACTIONS = re.compile(rf"(.*?)(?:\.({'|'.join(_SPLITS)}))?\.inter")
# A sequence of tokens is several category values, unless its name says that they are words.
_WORDS = re.compile("title|name|description|text|summary|abstract|author|publisher|brand")
_HISTORY = "item_id_list"


def read_atomic(files: Files) -> list[Sheet]:
    stems = sorted({match[1] for name in files if (match := _INTERACTIONS.fullmatch(name))})
    if len(stems) > 1:
        cause = f"several data sets are here ({some_of(stems)})"
        raise InputError(cause, "Give each a folder of its own.", folder_of(files))
    kinds = {name.removeprefix(f"{stems[0]}."): file for name, file in files.items()}
    splits = ["inter"] if "inter" in kinds else [f"{split}.inter" for split in _SPLITS]
    sheets = _unrolled([_read(kinds[kind], "interactions") for kind in splits if kind in kinds])
    if "item" in kinds:
        items = _read(kinds["item"], "items")
        title = next((name for name in items.columns if name.endswith("_title")), "title")
        sheets.append(named_by_role(items, {"title": title}))
    items_named = pl.concat([plain_ids(s.needing("item"), "item").rows["item"] for s in sheets])
    if "user" in kinds:
        sheets.append(_read(kinds["user"], "users"))
    if "kg" in kinds:
        graph = _read(kinds["kg"], "graph").needing("head", "relation", "tail")
        sheets.append(
            _linked(graph, kinds["link"], items_named.unique()) if "link" in kinds else graph
        )
    return sheets


def _read(file: File, part: Part) -> Sheet:
    sheet = read_delimited(file, part, {"separator": "\t"}, quoted=False)
    columns = {}
    for heading in sheet.columns:
        name, _, kind = map(str.strip, heading.partition(":"))
        cells = pl.col(heading).str.strip_chars()
        if kind == "token_seq" and name != _HISTORY and not _WORDS.search(name):
            # Where values have spaces of their own, the published files put commas between them.
            between = r"\s*,\s*" if sheet.rows[heading].str.contains(",").any() else r"\s+"
            cells = cells.str.replace_all(between, "|")
        if kind != "float_seq":
            columns[name] = cells
    return named_by_role(sheet.select(**columns), _ROLES)


def _unrolled(sheets: list[Sheet]) -> list[Sheet]:
    """A sequential file's row repeats the items before it, so only a user's first list counts."""
    seen = pl.Series(dtype=pl.String)
    unrolled = []
    for sheet in sheets:
        if _HISTORY in sheet:
            person = "session" if "session" in sheet and "user" not in sheet else "user"
            people = sheet.needing(person, "item").rows[person]
            is_first = people.is_first_distinct() & ~people.is_in(seen.implode())
            earlier = pl.when(is_first).then(pl.col(_HISTORY)).fill_null("").str.extract_all(r"\S+")
            rows = sheet.select(person, item=pl.concat_list(earlier, pl.concat_list("item"))).rows
            sheet, seen = replace(sheet, rows=rows.explode("item")), pl.concat([seen, people])
        unrolled.append(sheet)
    return unrolled


def _linked(graph: Sheet, file: File, items: pl.Series) -> Sheet:
    """Only `.link` makes an entity an item: one that merely has an item's id gets another."""

    def apart(column: str) -> pl.Expr:
        ids = pl.col(column)
        return (
            pl.when(ids.is_in(items.implode())).then("entity:" + ids).otherwise(ids).alias(column)
        )

    links = plain_ids(
        _read(file, "entities").needing("item_id", "entity"), "item_id", "entity"
    ).rows
    links = links.select(apart("entity"), item="item_id")
    graph = plain_ids(graph, "head", "tail").select(apart("head"), "relation", apart("tail"))
    return linked(graph, links.filter(pl.col("item").is_in(items.implode())), file)
