"""The log of lists, with what is credited to them."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "newcomer_lists",
        Column("id", LargeBinary, primary_key=True),
        Column("day", Integer, nullable=False),
        Column("person", LargeBinary, index=True),
        Column("placement", Text, nullable=False),
        Column("test", Text),
        Column("arm", Text, nullable=False),
        Column("after", LargeBinary),
        *_required(Text, "shown", "new_items"),
        *_required(Integer, "clicks", "purchases"),
        Column("revenue", Double, nullable=False),
    )
    op.create_table(
        "newcomer_credits",
        *(Column(name, LargeBinary, primary_key=True) for name in ("list", "item", "purchase")),
        Column("person", LargeBinary, nullable=False, index=True),
        Column("value", Double, nullable=False),
    )
    op.create_table(
        "newcomer_trials",
        Column("item", LargeBinary, primary_key=True),
        Column("name", Text, nullable=False),
        Column("step", BigInteger, nullable=False, index=True),
        *_required(BigInteger, "lists", "clicks", "purchases"),
        Column("revenue", Double, nullable=False),
    )
    op.create_table(
        "newcomer_moves",
        Column("step", BigInteger, primary_key=True, autoincrement=False),
        Column("person", LargeBinary, nullable=False),
        Column("heir", LargeBinary),
    )
    op.create_table(
        "newcomer_arms",
        Column("person", LargeBinary, primary_key=True),
        Column("test", Text, primary_key=True),
        Column("arm", Text, nullable=False),
        Column("day", Integer, nullable=False, index=True),
    )
    op.create_table(
        "newcomer_placements",
        Column("name", Text, primary_key=True),
        Column("day", Integer, nullable=False),
    )


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]
