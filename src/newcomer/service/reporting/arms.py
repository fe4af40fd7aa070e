"""Which of a test's two models a person gets."""

from collections.abc import Collection, Mapping
from typing import Literal

import sqlalchemy as sql

from newcomer.core.dataset import digest
from newcomer.service.reporting.tables import inherited_arms as inherited
from newcomer.service.reporting.tables import lists

Arm = Literal["a", "b"]

_INHERITED = sql.select(inherited.c.person, inherited.c.arm).where(
    inherited.c.test == sql.bindparam("test"), inherited.c.person.in_(sql.bindparam("people"))
)


def hashed_arm(test: str, person: bytes) -> Arm:
    """The same on every replica, and unrelated to their arm in any other test."""
    return "b" if digest(person.hex() + test)[0] & 1 else "a"


def arms_of(connection: sql.Connection, test: str, people: Collection[bytes]) -> dict[bytes, Arm]:
    found = connection.execute(_INHERITED, {"test": test, "people": [*people]})
    return {person: hashed_arm(test, person) for person in people} | dict(found.all())


def inherit_arms(
    connection: sql.Connection, test: str, heirs: Mapping[bytes, bytes], day: int
) -> None:
    """Each heir goes on in the arm of whoever is merged into them, unless they have had one."""
    arms, people = arms_of(connection, test, heirs), [*{*heirs.values()}]
    settled = {*connection.scalars(_INHERITED, {"test": test, "people": people})}
    listed = sql.select(lists.c.person).where(lists.c.test == test, lists.c.person.in_(people))
    settled.update(connection.scalars(listed.distinct()))
    taken = {heir: arms[person] for person, heir in reversed([*heirs.items()])}
    rows = [
        {"person": heir, "test": test, "arm": arm, "day": day}
        for heir, arm in taken.items()
        if heir not in settled
    ]
    if rows:
        connection.execute(inherited.insert(), rows)
