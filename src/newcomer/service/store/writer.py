"""What one transaction can do to the journals."""

import time
from collections.abc import Sequence

import sqlalchemy as sql

from newcomer.service.store.changes import (
    Change,
    Description,
    Event,
    Forgotten,
    digest,
    from_json,
    to_json,
)
from newcomer.service.store.schema import clock, people, receipts

_TAKE_TURN = clock.update().values(step=clock.c.step).returning(clock.c.step)
_PASS_TURN = clock.update()


class Writer:
    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        # Steps keep up with the time, so that they still rise after a backup is restored.
        self._step: int = max(connection.execute(_TAKE_TURN).scalar_one(), time.time_ns() // 1000)

    def unreceived(self, ids: Sequence[str]) -> set[str]:
        """Those of the events' ids that come for the first time."""
        if not (by_digest := {digest(name): name for name in ids}):
            return set()
        known = sql.select(receipts.c.digest).where(receipts.c.digest.in_(list(by_digest)))
        for received in self._connection.scalars(known):
            del by_digest[received]
        if by_digest:
            self._connection.execute(receipts.insert(), [{"digest": key} for key in by_digest])
        return set(by_digest.values())

    def add_events(self, events: Sequence[Event]) -> None:
        self._append(people, [(event.person, event) for event in events])

    def describe(self, journal: sql.Table, descriptions: Sequence[Description]) -> None:
        """Each takes the place of its subject's earlier one, so edits do not pile up."""
        latest = {description.name: description for description in descriptions}
        described = journal.c.subject.in_([digest(name) for name in latest])
        replaced = journal.delete().where(described, journal.c.change.startswith('["Description"'))
        for text in self._connection.scalars(replaced.returning(journal.c.change)):
            if isinstance(earlier := from_json(text), Description):
                latest[earlier.name] = latest[earlier.name].after(earlier)
        self._append(journal, list(latest.items()))

    def forget(self, person: str) -> list[Change]:
        """Remove and return all that concerns a person, oldest first."""
        theirs = people.delete().where(people.c.subject == digest(person))
        removed = self._connection.execute(theirs.returning(people.c.step, people.c.change)).all()
        self._append(people, [(person, Forgotten())])
        return [from_json(text) for _, text in sorted(removed)]

    def _append(self, journal: sql.Table, changes: Sequence[tuple[str, Change]]) -> None:
        rows = [
            {"step": step, "subject": digest(name), "change": to_json(change)}
            for step, (name, change) in enumerate(changes, self._step + 1)
        ]
        if rows:
            self._step += len(rows)
            self._connection.execute(journal.insert(), rows)
            self._connection.execute(_PASS_TURN, {"step": self._step})
