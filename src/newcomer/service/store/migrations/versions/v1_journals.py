"""The clock, the receipts, and the journals of people and of items."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    clock = op.create_table("newcomer_clock", Column("step", BigInteger, nullable=False))
    op.bulk_insert(clock, [{"step": 0}])
    op.create_table("newcomer_receipts", Column("digest", LargeBinary, primary_key=True))
    # Only a key of the type INTEGER is the row's own id in SQLite.
    step = BigInteger().with_variant(Integer, "sqlite")
    for name in ("newcomer_people", "newcomer_items"):
        op.create_table(
            name,
            Column("step", step, primary_key=True, autoincrement=False),
            Column("subject", LargeBinary, nullable=False, index=True),
            Column("change", Text, nullable=False),
        )
