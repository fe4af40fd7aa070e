"""Which of a data folder's five files a table stands for, where its name does not say."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from newcomer.core.errors import InputError, note, some_of, warn
from newcomer.data.cells import without_dot_zero
from newcomer.data.roles import ROLES, find_column, names_role, role_columns
from newcomer.data.sheet import LINE, Part, Sheet
from newcomer.data.vocabulary import VOCABULARY, mentions, plain


def is_named_for(part: Part, name: str) -> bool:
    """Does the name of a file or a worksheet say so, as `products_export_1` does for items?"""
    return mentions(name, VOCABULARY["tables"][part])


def is_log(table: Sheet) -> bool:
    is_named = table.name == "interactions"
    return is_named or (
        table.name not in ROLES and _part_of(table, is_alone=False) == "interactions"
    )


def with_parts(tables: Sequence[Sheet], *, all_wanted: bool, beside: bool = False) -> list[Sheet]:
    """The tables with their parts, and with those that only add columns to another joined to it.

    Unless they are `all_wanted`, as when each was named, a table that fits nowhere is skipped.
    `beside` says that they come with other tables, whose parts are known.
    """
    parts = [_part_of(table, is_alone=len(tables) == 1 and not beside) for table in tables]
    placed = [replace(t, part=part) for t, part in zip(tables, parts, strict=True) if part]
    spare = [table for table, part in zip(tables, parts, strict=True) if not part]
    if not (placed or beside or all_wanted):
        # Reading it as interactions says which column is lacking.
        return [max(tables, key=len)]
    if not all_wanted:
        _check_alike([sheet for sheet in placed if sheet.part == "interactions"])
    used: list[Sheet] = []
    # Where orders name a customer's record and not the customer, that table is a step on the way.
    steps = [s for s in placed if s.part == "users" and "user" in (s.reading.get("columns") or {})]
    joined = [
        _with_lookups(_without_record(sheet) if sheet in steps else sheet, spare, steps, used)
        for sheet in placed
    ]
    unused = [table for table in spare if table not in used]
    if all_wanted:
        return joined + unused
    if unused:
        names = some_of([table.origin for table in unused])
        warn(f"Not read, as they hold no interactions and no row for each item or user: {names}.")
    return joined


def _part_of(table: Sheet, *, is_alone: bool) -> Part | None:
    def having(role: str, part: Part = "interactions") -> list[str]:
        return role_columns(table, role, part)

    if find_column("entity", table.columns) and not having("user"):
        return "entities"
    if all(having(role, "graph") for role in ("head", "relation", "tail")):
        return "graph"
    user, item, session = having("user"), having("item"), having("session")
    if item and (user or session):
        return "interactions"
    if session:
        return None
    if is_named_for("items", table.name) and having("item", "items"):
        return "items"
    if is_named_for("users", table.name) and having("user", "users"):
        return "users"
    if not (keys := item or user) or table.rows[keys[0]].is_duplicated().any():
        return None
    # A short log whose user column has an unknown name also has each item once.
    has_events = any(map(having, ("rating", "weight", "timestamp")))
    if is_alone and not (item and having("title", "items") and not has_events):
        return None
    return "items" if item else "users"


def _check_alike(logs: Sequence[Sheet]) -> None:
    """Tables with the same columns are one log in parts. Others may be wish lists or results."""
    if len({frozenset(map(plain, log.columns)) for log in logs}) > 1:
        cause = f"several unlike tables hold interactions: {some_of([log.origin for log in logs])}"
        cure = "Give the paths of the files that you mean, or for a workbook --sheet NAME."
        raise InputError(cause, cure)


def _with_lookups(
    sheet: Sheet, spare: Sequence[Sheet], steps: Sequence[Sheet], used: list[Sheet]
) -> Sheet:
    """Such as each line's order, or each product's aisle."""
    for table in spare:
        if (wider := _joined(sheet, table)) is not None:
            sheet = wider
            used.append(table)
    for table in steps if sheet.part == "interactions" else ():
        user = role_columns(table, "user")
        if not set(user) <= set(sheet.columns):
            sheet = _joined(sheet, table.select(*dict.fromkeys([table.columns[0], *user]))) or sheet
    return sheet


def _without_record(users: Sheet) -> Sheet:
    """The number of a customer's record says nothing of the customer."""
    record, *rest = users.columns
    is_step = names_role("users", "user", record) and record not in role_columns(users, "user")
    return users.select(*rest) if is_step else users


def _joined(sheet: Sheet, table: Sheet) -> Sheet | None:
    """None unless the table has one row for each value of a key that the sheet has too."""
    orders = role_columns(table, "session") if sheet.part == "interactions" else []
    own = {plain(column): column for column in sheet.columns}
    key = next((c for c in orders or table.columns[:1] if plain(c) in own), None)
    more = [column for column in table.columns if plain(column) not in own]
    if key is None or not more or (sheet.part == "interactions" and role_columns(table, "item")):
        return None
    rows = table.rows.select(without_dot_zero(table.rows[key]).alias(LINE), *more).unique()
    if rows[LINE].is_duplicated().any():
        return None
    keys = pl.DataFrame({LINE: without_dot_zero(sheet.rows[own[plain(key)]])})
    if not keys[LINE].is_in(rows[LINE].implode()).any():
        return None
    found = keys.join(rows, on=LINE, how="left", maintain_order="left").drop(LINE)
    note(f"{table.origin}: joined to {sheet.origin} by {key}.")
    return replace(sheet, rows=sheet.rows.hstack(found))
