"""Writing the list log. It is done in the store's turn, so no other write comes between."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sql

from newcomer.core.dataset import digest
from newcomer.core.times import DAY
from newcomer.service.reporting.arms import Arm, arms_of
from newcomer.service.reporting.list_ids import first_key, time_of
from newcomer.service.reporting.tables import (
    credits,
    inherited_arms,
    lists,
    moves,
    placements,
    trials,
)
from newcomer.service.store.database import Driver

# No list may wait to be written for longer than merges and forgettings are kept for it.
MOVES_KEPT_SECONDS = 3600
MOST_PLACEMENTS, OTHER_PLACEMENT = 100, "other"
# Lists with no placement go by their route. These names are never refused.
OWN_PLACEMENTS = frozenset({"recommend", "similar", "rank", OTHER_PLACEMENT})
CLICK = b""
# Clicks, purchases and revenue.
_NO_CREDITS = (0, 0, 0.0)

_ADD_TO_LIST = sql.text(
    "UPDATE newcomer_lists SET clicks = clicks + :clicks, purchases = purchases + :purchases,"
    " revenue = revenue + :revenue WHERE id = :id"
)
_ADD_TO_TRIAL = sql.text(
    "INSERT INTO newcomer_trials AS old (item, name, step, lists, clicks, purchases, revenue)"
    " VALUES (:item, :name, :step, :lists, :clicks, :purchases, :revenue)"
    " ON CONFLICT (item) DO UPDATE SET step = excluded.step, lists = old.lists + excluded.lists,"
    " clicks = old.clicks + excluded.clicks, purchases = old.purchases + excluded.purchases,"
    " revenue = old.revenue + excluded.revenue"
)
_USE_PLACEMENT = sql.text(
    "INSERT INTO newcomer_placements (name, day) VALUES (:name, :day)"
    " ON CONFLICT (name) DO UPDATE SET day = excluded.day"
)
_PASS_LISTS = sql.text(
    "UPDATE newcomer_lists SET person = :heir, arm = CASE WHEN test = :test THEN :arm ELSE arm END"
    " WHERE person = :person"
)
_PASS_CREDITS = sql.text("UPDATE newcomer_credits SET person = :heir WHERE person = :person")


class Listed(NamedTuple):
    """`seen` is the step of the latest move that its replica knew of when the list was made."""

    id: bytes
    person: bytes | None
    placement: str
    arm: Arm
    after: bytes | None
    items: Sequence[str]
    new_items: Sequence[str]
    seen: int


class Credit(NamedTuple):
    """`purchase` tells purchases apart. It is `CLICK` for a click, so an item has one at most."""

    list: bytes
    item: bytes
    purchase: bytes
    person: bytes
    value: float


@dataclass
class _Tally:
    lists: int = 0
    clicks: int = 0
    purchases: int = 0
    revenue: float = 0

    def add(self, credit: Credit, sign: int) -> None:
        self.clicks += sign * (credit.purchase == CLICK)
        self.purchases += sign * (credit.purchase != CLICK)
        self.revenue += sign * credit.value


class Ledger:
    def __init__(self, connection: sql.Connection, test: str | None) -> None:
        self._connection, self._run, self._test = connection, connection.execute, test

    def add_lists(self, waiting: Sequence[Listed]) -> None:
        """Under the merges and forgettings that came after they were made."""
        span = min(each.id for each in waiting), max(each.id for each in waiting)
        # A commit that seemed to fail may have gone through.
        stored = {
            *self._connection.scalars(sql.select(lists.c.id).where(lists.c.id.between(*span)))
        }
        kept = [each for each in self._moved(waiting) if each.id not in stored]
        if not kept:
            return
        people = {each.person for each in kept if each.person}
        arms = arms_of(self._connection, self._test, people) if self._test else {}
        admitted = self._admit({each.placement: _day_of(each.id) for each in kept})
        rows = [
            (
                each.id,
                _day_of(each.id),
                each.person,
                each.placement if each.placement in admitted else OTHER_PLACEMENT,
                self._test,
                arms.get(each.person or b"", each.arm),
                each.after,
                json.dumps(each.items),
                json.dumps(each.new_items) if each.new_items else "[]",
                *_NO_CREDITS,
            )
            for each in kept
        ]
        Driver(self._connection).insert(lists, rows)
        self._count_trials((item for each in kept for item in each.new_items), +1)
        ids = {each.id for each in kept}
        early = self._run(credits.select().where(credits.c.list.between(*span)))
        self._count_credits([each for each in map(Credit._make, early) if each.list in ids], +1)

    def add_credits(self, claimed: Sequence[Credit]) -> list[Credit]:
        """Returns those that are new, but for any whose list is known to lack the item."""
        if not claimed:
            return []
        theirs = credits.select().where(credits.c.list.in_({each.list for each in claimed}))
        known = {tuple(row[:3]) for row in self._run(theirs)}
        new = [*{each[:3]: each for each in reversed(claimed) if each[:3] not in known}.values()]
        if new := self._count_credits(new, +1):
            self._run(credits.insert(), [each._asdict() for each in new])
        return new

    def clicked_lists(self, people: set[bytes]) -> dict[tuple[bytes, bytes], list[bytes]]:
        """For each person and item, the lists in which they clicked it."""
        theirs = credits.c.person.in_(people), credits.c.purchase == CLICK
        found = defaultdict(list)
        for click in self._run(credits.select().where(*theirs)):
            found[click.person, click.item].append(click.list)
        return found

    def merge(self, heirs: Mapping[bytes, bytes]) -> int:
        """Their lists in this test count for their heir's arm. Returns the last move's step."""
        # Most sessions have nothing to pass on, or have passed it on with an earlier event.
        owners = (sql.select(t.c.person).where(t.c.person.in_(heirs)) for t in (lists, credits))
        if found := self._connection.scalars(sql.union(*owners)).all():
            people = {heirs[person] for person in found}
            arms = arms_of(self._connection, self._test, people) if self._test else {}
            rows = [
                {"person": p, "heir": heirs[p], "test": self._test, "arm": arms.get(heirs[p])}
                for p in found
            ]
            self._run(_PASS_LISTS, rows)
            self._run(_PASS_CREDITS, rows)
        return self._move(heirs)

    def forget(self, person: bytes) -> int:
        """Returns the move's step."""
        their_lists = sql.select(lists.c.id).where(lists.c.person == person)
        for theirs in (credits.c.person == person, credits.c.list.in_(their_lists)):
            deleted = self._run(credits.delete().where(theirs).returning(credits))
            self._count_credits([*map(Credit._make, deleted)], -1)
        deletion = lists.delete().where(lists.c.person == person).returning(lists.c.new_items)
        texts = self._connection.scalars(deletion).all()
        self._count_trials((item for text in texts for item in json.loads(text)), -1)
        self._run(moves.update().where(moves.c.heir == person).values(heir=None))
        return self._move({person: None})

    def expire(self, before: float, most: int) -> bool:
        """Delete up to `most` old lists, and all else that is as old. True if none is left."""
        old = sql.select(lists.c.id).where(lists.c.id < first_key(before)).order_by(lists.c.id)
        first_left = self._connection.scalar(old.offset(most).limit(1))
        end = first_left or first_key(before)
        self._run(lists.delete().where(lists.c.id < end))
        self._run(credits.delete().where(credits.c.list < end))
        if first_left:
            return False
        day, arms = int(before // DAY), inherited_arms
        has_lists = sql.exists().where(lists.c.person == arms.c.person, lists.c.test == arms.c.test)
        self._run(arms.delete().where(arms.c.day < day, ~has_lists))
        self._run(placements.delete().where(placements.c.day < day))
        self._run(trials.delete().where(trials.c.step < _step_at(before)))
        # Twice as long, for clocks that differ.
        needed_from = _step_at(time.time() - 2 * MOVES_KEPT_SECONDS)
        self._run(moves.delete().where(moves.c.step < needed_from))
        return True

    def _move(self, heirs: Mapping[bytes, bytes | None]) -> int:
        self._run(inherited_arms.delete().where(inherited_arms.c.person.in_(heirs)))
        first = self._next_step(moves)
        numbered = enumerate(heirs.items(), first)
        self._run(moves.insert(), [{"step": n, "person": p, "heir": h} for n, (p, h) in numbered])
        return first + len(heirs) - 1

    def _moved(self, waiting: Sequence[Listed]) -> Iterable[Listed]:
        """Each under the person who has its history now, unless that is nobody."""
        unseen = moves.select().where(moves.c.step > min(each.seen for each in waiting))
        later = defaultdict(list)
        for step, person, heir in self._run(unseen.order_by(moves.c.step)):
            later[person].append((step, heir))
        for each in waiting:
            while move := next((m for m in later.get(each.person, ()) if m[0] > each.seen), None):
                each = each._replace(seen=move[0], person=move[1])
                if each.person is None:
                    break
            else:
                yield each

    def _admit(self, days: Mapping[str, int]) -> set[str]:
        """The placements that have room, given those that are in use and their days."""
        known = {row.name: row.day for row in self._run(placements.select())}
        new = [name for name in days if name not in known and name not in OWN_PLACEMENTS]
        admitted = {*known, *new[: max(MOST_PLACEMENTS - len(known), 0)]}
        used = [name for name in days if name in admitted and days[name] > known.get(name, -1)]
        if used:
            self._run(_USE_PLACEMENT, [{"name": name, "day": days[name]} for name in used])
        return admitted | OWN_PLACEMENTS

    def _count_credits(self, changed: Sequence[Credit], sign: int) -> list[Credit]:
        """Add them to their lists, or take them off. Returns all but those for a wrong item."""
        if not changed:
            return []
        read = sql.select(lists.c.id, lists.c.shown, lists.c.new_items)
        found = {
            key: ({digest(item): item for item in json.loads(shown)}, json.loads(new))
            for key, shown, new in self._run(read.where(lists.c.id.in_({c.list for c in changed})))
        }
        valid = [c for c in changed if c.list not in found or c.item in found[c.list][0]]
        by_list, by_item = defaultdict[bytes, _Tally](_Tally), defaultdict[str, _Tally](_Tally)
        for credit in (each for each in valid if each.list in found):
            by_list[credit.list].add(credit, sign)
            names, new_items = found[credit.list]
            if names[credit.item] in new_items:
                by_item[names[credit.item]].add(credit, sign)
        if by_list:
            self._run(_ADD_TO_LIST, [{"id": key, **vars(tally)} for key, tally in by_list.items()])
        self._add_to_trials(by_item)
        return valid

    def _count_trials(self, shown: Iterable[str], sign: int) -> None:
        by_item = defaultdict[str, _Tally](_Tally)
        for item in shown:
            by_item[item].lists += sign
        self._add_to_trials(by_item)

    def _add_to_trials(self, by_item: Mapping[str, _Tally]) -> None:
        if by_item:
            step = self._next_step(trials)
            rows = [
                {"item": digest(item), "name": json.dumps(item), "step": step, **vars(tally)}
                for item, tally in by_item.items()
            ]
            self._run(_ADD_TO_TRIAL, rows)

    def _next_step(self, table: sql.Table) -> int:
        last = self._connection.scalar(sql.select(sql.func.max(table.c.step))) or 0
        return max(last + 1, _step_at(time.time()))


def _day_of(list_id: bytes) -> int:
    return int(time_of(list_id) // DAY)


def _step_at(moment: float) -> int:
    return int(moment * 1e6)
