"""Orders that hold all their lines in one row, as a row for each line.

The lines are in numbered columns, such as `line_item_2` and `Product Item 2 SKU`, or all in one. A
cell may pack several fields, as in `name:Mug|sku:M1|quantity:2`, or be JSON.
"""

import json
import re
from collections import defaultdict
from dataclasses import replace

import polars as pl

from newcomer.core.errors import note
from newcomer.data.roles import role_columns
from newcomer.data.sheet import LINE, Sheet
from newcomer.data.vocabulary import HEADINGS, is_one_of, mentions, without, words_of

_FIELDS = ("product_id", "sku", "name", "quantity", "price")
_SYNONYMS = {"qty": "quantity", "title": "name", "product_name": "name", "product_sku": "sku"}
_PACKED = re.compile(r"(?:^|\|)\s*([\w ]+?)\s*[:=]([^|]*)")
_HAS_FIELDS = r'(^|[|{,])\s*"?(sku|product_id|name)"?\s*[:=]'
# A semicolon that starts another line, and is no part of a name.
_NEXT_LINE = re.compile(r";(?=\s*(?:id|name|sku|product_id)[:=])")


def with_a_row_for_each_line(sheet: Sheet) -> Sheet:
    """Any other table stays as it is."""
    slots = defaultdict[int, dict[str, str]](dict)
    for column in sheet.columns:
        if slot := _slot_of(sheet, column):
            slots[slot[0]][slot[1]] = column
    used = [column for columns in slots.values() for column in columns.values()]
    orders = sheet.drop(*used)
    if not slots or role_columns(orders, "item"):
        return sheet
    if not any(role_columns(orders, role) for role in ("user", "session", "id")):
        return sheet
    rows, lines = [], []
    for row, cells in enumerate(sheet.rows[used].cast(pl.String).iter_rows(named=True)):
        for _, columns in sorted(slots.items()):
            given = {field: cells[column] for field, column in columns.items() if cells[column]}
            for line in _unpacked(given.pop("", "")) or [{}] * bool(given):
                rows.append(row)
                lines.append(line | given)
    fields = {
        f"line_items.{field}": [line.get(field) or None for line in lines] for field in _FIELDS
    }
    table = pl.DataFrame({name: cells for name, cells in fields.items() if any(cells)})
    if table.is_empty():
        return sheet
    note(f"{sheet.origin}: each order's lines are read from {used[0]!r} and its like.")
    wide = orders.rows[rows].hstack(table)
    if not (role_columns(orders, "session") or role_columns(orders, "id")):
        wide = wide.with_columns(session=f"{sheet.name}:" + pl.col(LINE).cast(pl.String))
    return replace(sheet, rows=wide)


def _slot_of(sheet: Sheet, column: str) -> tuple[int, str] | None:
    """The line's number, and which of its fields the column holds, or "" for all."""
    words = words_of(column)
    numbers = [word for word in words if word.isdigit()]
    rest = " ".join(word for word in words if not word.isdigit())
    if len(numbers) != 1:
        if not is_one_of(rest, HEADINGS["lines"]):
            return None
        is_packed = sheet.text(column).drop_nulls().head(1).str.contains(_HAS_FIELDS).any()
        return (0, "") if is_packed else None
    field = without(rest, HEADINGS["lines"])
    field = "product_id" if field == "id" else _SYNONYMS.get(field, field)
    is_of_a_line = mentions(rest, HEADINGS["lines"]) or field in ("sku", "quantity")
    return (int(numbers[0]), field) if is_of_a_line and field in ("", *_FIELDS) else None


def _unpacked(cell: str) -> list[dict[str, str]]:
    try:
        records = json.loads(cell, parse_int=str, parse_float=str) if cell[:1] in "[{" else None
    except (ValueError, RecursionError):
        records = None
    if records is None:
        records = [dict(_PACKED.findall(part)) for part in _NEXT_LINE.split(cell)]
    lines = [
        {_field(key): value.strip() for key, value in record.items() if isinstance(value, str)}
        for record in (records if isinstance(records, list) else [records])
        if isinstance(record, dict)
    ]
    named = [line for line in lines if line.keys() & {"product_id", "sku", "name"}]
    return named or [{"name": cell.strip()}] * bool(cell.strip(" []{}"))


def _field(key: str) -> str:
    name = "_".join(words_of(key))
    return _SYNONYMS.get(name, name)
