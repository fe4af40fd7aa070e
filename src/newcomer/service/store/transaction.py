"""What one transaction can do to the journals."""

import time
from collections.abc import Sequence

import sqlalchemy as sql

from newcomer.core.dataset import GUEST, digest
from newcomer.service.store.changes import (
    NOBODY,
    TAGS,
    Change,
    Entry,
    Event,
    Forgotten,
    Merged,
    RowUpdate,
    from_json,
    receipts_of,
    to_json,
)
from newcomer.service.store.database import Driver
from newcomer.service.store.schema import SNAPSHOT, clock, people, receipts, values

_TAKE_TURN = f"UPDATE {clock.name} SET last_step = last_step RETURNING last_step"
_PASS_TURN = f"UPDATE {clock.name} SET last_step = ?"
_REWRITE = people.update().where(people.c.step == sql.bindparam("at"))


class Transaction:
    def __init__(self, connection: sql.Connection, *, has_bare_ids: bool) -> None:
        self.connection, self._has_bare_ids = connection, has_bare_ids
        self._driver = Driver(connection)
        # The last step before those that are `appended`.
        self.began_at: int = self._driver.run(_TAKE_TURN)[0][0]
        # Steps keep up with the time, so that they still rise after a backup is restored.
        self.step = max(self.began_at, time.time_ns() // 1000)
        self.appended: list[Entry] = []
        self.has_written = False

    def receive(self, events: Sequence[Event]) -> list[Event]:
        """Those that are no retry: they have no id, or it is new for their user and item."""
        keys = [key.to_bytes(8) for key in receipts_of(events).tolist()]
        known = self._received([key for key, event in zip(keys, events, strict=True) if event.id])
        # Version 1 kept ids alone. Those of events that it deleted could not be migrated.
        bare = self._received([digest(e.id) for e in events if self._has_bare_ids and e.id])
        new, rows = [], list[tuple[bytes]]()
        for key, event in zip(keys, events, strict=True):
            was_deleted = (
                bare and digest(event.id) in bare and self._last_tombstone(digest(event.person))
            )
            if key not in known and not was_deleted:
                new.append(event)
                if event.id:
                    known.add(key)
                    rows.append((key,))
        self._driver.insert(receipts, sorted(rows))
        return new

    def add_events(self, events: Sequence[Event]) -> None:
        sessions = (digest(GUEST + e.session) if e.user and e.session else None for e in events)
        self._append(people, [(e.person, s, e) for e, s in zip(events, sessions, strict=True)])

    def with_events(self, persons: Sequence[str]) -> list[str]:
        """Those of them who have events here that no tombstone has ended."""
        if not persons:
            return []
        theirs = people.c.subject.in_([*map(digest, persons)])
        rows = (
            sql.select(people.c.subject, is_a(people, Event)).where(theirs).order_by(people.c.step)
        )
        ends_in_event = dict(self.connection.execute(rows).tuples().all())
        return [person for person in persons if ends_in_event.get(digest(person))]

    def upsert(self, journal: sql.Table, updates: Sequence[RowUpdate]) -> None:
        """Each takes the place of its subject's earlier one, so edits do not pile up."""
        latest = {update.name: update for update in updates}
        for earlier in self._take_updates(journal, [*latest]):
            latest[earlier.name] = latest[earlier.name].after(earlier)
        self._append(journal, [(name, None, each) for name, each in latest.items()])

    def merge(self, person: str, into: str, until: float) -> None:
        """The events stay where they are, so a long history takes no longer than a short one."""
        self._take_updates(people, [person])
        self._append(people, [(person, digest(into), Merged(until, into))])

    def forget(self, person: str, until: float) -> None:
        """Delete their history, with every history that was merged into it."""
        histories = [(digest(person), self.step + 1)]
        while histories:
            subject, end = histories.pop()
            during = people.c.step.between(self._last_tombstone(subject, end) + 1, end - 1)
            self.connection.execute(people.delete().where(people.c.subject == subject, during))
            merges = people.select().where(people.c.other == subject, during, is_a(people, Merged))
            for step, source, _, text in self.connection.execute(merges).all():
                merge = from_json(text)
                assert isinstance(merge, Merged)
                self._rewrite([(step, NOBODY, Forgotten(merge.until))])
                histories.append((source, step))
        self._remove_id(digest(person))
        self.connection.execute(values.delete().where(values.c.name.startswith(SNAPSHOT)))
        self._append(people, [(person, NOBODY, Forgotten(until))])

    def _remove_id(self, gone: bytes) -> None:
        """From the entries that belong to someone else."""
        naming = people.select().where((people.c.subject == gone) | (people.c.other == gone))
        rewritten: list[tuple[int, bytes | None, Change]] = []
        for step, subject, other, text in self.connection.execute(naming).all():
            match from_json(text):
                case Event() as event if subject == gone:
                    receipt = f"{receipts_of([event])[0]:x}"
                    bare = event._replace(user=None, session=None, receipt=receipt)
                    rewritten.append((step, None, bare))
                case Event() as event:
                    rewritten.append((step, None, event._replace(session=None)))
                case Merged(until) if other == gone:
                    rewritten.append((step, other, Merged(until)))
        self._rewrite(rewritten)

    def _last_tombstone(self, subject: bytes, before: int = 2**62) -> int:
        """The step of the latest forgetting or merge, or 0."""
        theirs = people.c.subject == subject, people.c.step < before, IS_TOMBSTONE
        return self.connection.scalar(sql.select(sql.func.max(people.c.step)).where(*theirs)) or 0

    def _received(self, keys: Sequence[bytes]) -> set[bytes]:
        if not keys:
            return set()
        query = f"SELECT digest FROM {receipts.name} WHERE digest IN ({'?,' * (len(keys) - 1)}?)"
        return {key for (key,) in self._driver.run(query, *keys)}

    def _take_updates(self, journal: sql.Table, names: Sequence[str]) -> list[RowUpdate]:
        theirs = journal.c.subject.in_([*map(digest, names)]), is_a(journal, RowUpdate)
        texts = self.connection.scalars(journal.delete().where(*theirs).returning(journal.c.change))
        return [each for each in map(from_json, texts) if isinstance(each, RowUpdate)]

    def _rewrite(self, entries: Sequence[tuple[int, bytes | None, Change]]) -> None:
        if rows := [{"at": n, "other": other, "change": to_json(c)} for n, other, c in entries]:
            self.connection.execute(_REWRITE, rows)

    def _append(
        self, journal: sql.Table, changes: Sequence[tuple[str, bytes | None, Change]]
    ) -> None:
        """Each change comes after its subject's id, and the entry's `other`."""
        entries = [
            Entry(step, digest(subject), other, change)
            for step, (subject, other, change) in enumerate(changes, self.step + 1)
        ]
        if entries:
            self._driver.insert(journal, [(n, s, other, to_json(c)) for n, s, other, c in entries])
            self.step, self.has_written = entries[-1].step, True
            self._driver.run(_PASS_TURN, self.step)
            self.appended += entries


def is_a(journal: sql.Table, kind: type[Change]) -> sql.ColumnElement[bool]:
    return journal.c.change.startswith(f'["{TAGS[kind]}"')


IS_TOMBSTONE = is_a(people, Forgotten) | is_a(people, Merged)
