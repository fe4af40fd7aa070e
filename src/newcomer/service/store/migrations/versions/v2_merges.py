"""Merges are entries, a receipt covers id, user and item, and only sent cells are kept."""

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql
from alembic import op

from newcomer.core.dataset import GUEST, digest
from newcomer.core.progress import progress
from newcomer.core.receipts import hashed, mixed

revision = "2"
down_revision = "1"

_PAGE = 5000


def upgrade() -> None:
    # A replica of version 1 that is still running can then write nothing.
    op.alter_column("newcomer_clock", "step", new_column_name="last_step")
    for name in ("newcomer_people", "newcomer_items"):
        op.add_column(name, sql.Column("other", sql.LargeBinary))
        _rewrite(name)
        where = sql.text("other IS NOT NULL")
        op.create_index(
            f"ix_{name}_other", name, ["other"], sqlite_where=where, postgresql_where=where
        )
    values = op.create_table(
        "newcomer_values",
        sql.Column("name", sql.Text, primary_key=True),
        sql.Column("value", sql.LargeBinary, nullable=False),
    )
    if op.get_bind().scalar(sql.text("SELECT 1 FROM newcomer_receipts LIMIT 1")):
        op.bulk_insert(values, [{"name": "bare ids", "value": b""}])


def _rewrite(journal: str) -> None:
    connection, step = op.get_bind(), 0
    later = sql.text(
        f"SELECT step, change FROM {journal} WHERE step > :step ORDER BY step LIMIT :n"
    )
    update = sql.text(f"UPDATE {journal} SET change = :change, other = :other WHERE step = :step")
    with progress("Upgrading the store", total=0, unit="change") as bar:
        while page := connection.execute(later, {"step": step, "n": _PAGE}).all():
            changes = [(step, *json.loads(text)) for step, text in page]
            connection.execute(update, [_row(*change) for change in changes])
            _add_receipts([fields for _, tag, fields in changes if tag == "Event"])
            step = page[-1].step
            bar.update(len(page))


def _row(step: int, tag: str, fields: dict[str, Any]) -> dict[str, Any]:
    other = digest(GUEST + fields["session"]) if {"user", "session"} <= fields.keys() else None
    if tag == "Description":
        fields = {"name": fields["name"], "cells": fields["given"], "vectors": fields["vectors"]}
    elif tag == "Forgotten":
        # A step is a time in microseconds.
        fields, other = {"until": step / 1e6}, bytes(16)
    return {
        "step": step,
        "other": other,
        "change": json.dumps([tag, fields], separators=(",", ":")),
    }


def _add_receipts(events: Sequence[dict[str, Any]]) -> None:
    people = hashed(event.get("user") or GUEST + event["session"] for event in events)
    keys = mixed(hashed(e["id"] for e in events), people, hashed(e["item"] for e in events))
    insert = sql.text("INSERT INTO newcomer_receipts VALUES (:key) ON CONFLICT DO NOTHING")
    if events:
        op.get_bind().execute(insert, [{"key": key.to_bytes(8)} for key in keys.tolist()])
