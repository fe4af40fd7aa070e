"""The tables as the latest migration leaves them."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, MetaData, Table, Text, text

VERSION_TABLE = "newcomer_version"
metadata = MetaData()

# One row: the last step that was handed out. Every write starts by updating it, so writes take
# turns, and no step is committed after a higher one.
clock = Table("newcomer_clock", metadata, Column("last_step", BigInteger, nullable=False))

# The key of each event that came with an id. It outlasts the event, so a late retry is known.
receipts = Table("newcomer_receipts", metadata, Column("digest", LargeBinary, primary_key=True))


# Starts the names of the values that hold live statistics.
SNAPSHOT = "snapshot"
# What replicas share apart from the journals, by name.
values = Table(
    "newcomer_values",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)


def _journal(name: str) -> Table:
    """A row is an `Entry`."""
    step, has_other = BigInteger().with_variant(Integer, "sqlite"), text("other IS NOT NULL")
    return Table(
        name,
        metadata,
        Column("step", step, primary_key=True, autoincrement=False),
        Column("subject", LargeBinary, nullable=False, index=True),
        Column("other", LargeBinary),
        Column("change", Text, nullable=False),
        Index(f"ix_{name}_other", "other", sqlite_where=has_other, postgresql_where=has_other),
    )


people, items = _journal("newcomer_people"), _journal("newcomer_items")
