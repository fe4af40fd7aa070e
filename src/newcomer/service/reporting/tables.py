"""The tables of the list log. People and items go by their digests, and text lists are JSON."""

from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Table, Text

from newcomer.service.store.schema import metadata

# An id starts with its time, so a period is a range of ids. `after` is the page before.
lists = Table(
    "newcomer_lists",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("day", Integer, nullable=False),
    Column("person", LargeBinary, index=True),
    Column("placement", Text, nullable=False),
    Column("test", Text),
    Column("arm", Text, nullable=False),
    Column("after", LargeBinary),
    Column("shown", Text, nullable=False),
    Column("new_items", Text, nullable=False),
    Column("clicks", Integer, nullable=False),
    Column("purchases", Integer, nullable=False),
    Column("revenue", Double, nullable=False),
)

# A row is a `Credit`. It may come before its list, which another replica has yet to write.
credits = Table(
    "newcomer_credits",
    metadata,
    Column("list", LargeBinary, primary_key=True),
    Column("item", LargeBinary, primary_key=True),
    Column("purchase", LargeBinary, primary_key=True),
    Column("person", LargeBinary, nullable=False, index=True),
    Column("value", Double, nullable=False),
)

# How each item fared while it was new. `step` is that of the latest change.
trials = Table(
    "newcomer_trials",
    metadata,
    Column("item", LargeBinary, primary_key=True),
    Column("name", Text, nullable=False),
    Column("step", BigInteger, nullable=False, index=True),
    Column("lists", BigInteger, nullable=False),
    Column("clicks", BigInteger, nullable=False),
    Column("purchases", BigInteger, nullable=False),
    Column("revenue", Double, nullable=False),
)

# The latest merges and forgettings, for lists that wait in a replica. A forgetting has no `heir`.
moves = Table(
    "newcomer_moves",
    metadata,
    Column("step", BigInteger, primary_key=True, autoincrement=False),
    Column("person", LargeBinary, nullable=False),
    Column("heir", LargeBinary),
)

# The arms that accounts took over from their first visits.
inherited_arms = Table(
    "newcomer_arms",
    metadata,
    Column("person", LargeBinary, primary_key=True),
    Column("test", Text, primary_key=True),
    Column("arm", Text, nullable=False),
    Column("day", Integer, nullable=False, index=True),
)

# `day` is the latest on which it had a list.
placements = Table(
    "newcomer_placements",
    metadata,
    Column("name", Text, primary_key=True),
    Column("day", Integer, nullable=False),
)
