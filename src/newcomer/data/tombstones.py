"""Carrying out forgettings and merges on a data set, and on older rows that come after them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING, Ids
from newcomer.core.dataset import Dataset, Tombstone, digest
from newcomer.core.errors import warn
from newcomer.core.receipts import Receipts, hashed
from newcomer.core.times import are_past_dates
from newcomer.data.cells import Factorised
from newcomer.data.events import EventRows, EventTable


class Tombstones:
    """They apply together, since each names where its history is by now."""

    def __init__(self, tombstones: Iterable[Tombstone]) -> None:
        self.all = list(tombstones)
        self._by_subject = defaultdict[str, list[int]](list)
        for number in sorted(range(len(self.all)), key=lambda n: self.all[n].step):
            self._by_subject[self.all[number].subject].append(number)

    def of(self, name: str) -> list[int]:
        """The person's own, oldest first."""
        return self._by_subject.get(digest(name).hex(), []) if self.all else []

    def covering(self, people: Factorised, times: Floats | None, *, undated: bool = True) -> Ints:
        """For each event, the first of its person's that came after it, or `MISSING`.

        `undated` says whether events with no date count as old.
        """
        times = np.full(len(people.codes), np.nan) if times is None else times
        times = np.where(are_past_dates(times), times, -np.inf if undated else np.inf)
        own = [self.of(name) for name in people.names]
        untils = np.array([*(each.until for each in self.all), np.nan])
        found = np.full(len(times), MISSING)
        for place in reversed(range(max(map(len, own), default=0))):
            numbers = np.array([*(n[place] if place < len(n) else MISSING for n in own), MISSING])
            numbers = numbers[people.codes]
            found = np.where(times <= untils[numbers], numbers, found)
        return found

    def redirected(self, people: Factorised, covering: Ints) -> Factorised:
        """Whose each event is now. That of a forgotten person is `MISSING`."""
        names = Ids(tuple(people.names)).extended(each.into for each in self.all if each.into)
        targets = np.append(names.find(each.into or "" for each in self.all), MISSING)
        return Factorised([*names], np.where(covering == MISSING, people.codes, targets[covering]))

    def applied_to(self, events: EventTable, *, undated: bool) -> EventTable:
        if not self.all:
            return events
        covering = self.covering(events.users, events.times, undated=undated)
        users = self.redirected(events.users, covering)
        if (gone := users.codes == MISSING).any():
            where = events.lines.places(pl.Series(gone))
            warn(f"{where}: left out, as they are of people who asked to be forgotten since.")
        return replace(events, users=users, sent_keys=events.keys()).where(~gone)


def without_subjects(dataset: Dataset, tombstones: Tombstones) -> tuple[Dataset, EventRows, Ints]:
    """The data set without their subjects' old rows and attributes.

    Also the rows that move to someone else, and the number of each one's tombstone.
    """
    profiles, rows = dataset.profiles, EventRows.of(dataset.profiles)
    if not tombstones.all:
        return dataset, rows.take(nothing := np.zeros(0, np.int64)), nothing
    people = Factorised([*dataset.users], rows.people)
    covering = tombstones.covering(people, profiles.times)
    is_subject = np.array([bool(tombstones.of(name)) for name in people.names], bool)
    left = profiles.where(covering == MISSING)
    staying = np.flatnonzero(~is_subject | (left.lengths > 0))
    attributes = profiles.attributes.take(np.where(is_subject[staying], MISSING, staying))
    if is_subject.any():
        attributes = attributes.compacted()
    remaining = replace(
        dataset,
        users=Ids(tuple(dataset.users.take(staying))),
        profiles=replace(left.take(staying), attributes=attributes),
        receipts=_redirected(dataset.receipts, people.names, tombstones),
    )
    moving = np.flatnonzero(np.array([*(bool(t.into) for t in tombstones.all), False])[covering])
    return remaining, rows.take(moving), covering[moving]


def new_tombstones(before: Dataset, after: Dataset) -> list[Tombstone]:
    known = {each.key for each in before.tombstones}
    return [each for each in after.tombstones if each.key not in known]


def joined(known: Sequence[Tombstone], given: Sequence[Tombstone]) -> tuple[Tombstone, ...]:
    """Both kinds. Where the newer know that a history moved on or was forgotten, that holds."""
    older, newer = sorted([known, given], key=lambda each: max((t.step for t in each), default=0))
    latest = Tombstones(newer)

    def followed(tombstone: Tombstone) -> Tombstone:
        moves = (latest.all[number] for number in latest.of(tombstone.into or ""))
        move = next((each for each in moves if each.step > tombstone.step), tombstone)
        return replace(tombstone, into=move.into)

    return tuple({each.key: each for each in (*map(followed, older), *newer)}.values())


def _redirected(receipts: Receipts, names: list[str], tombstones: Tombstones) -> Receipts:
    """A forgotten person's go too, as they could be guessed."""
    if not len(receipts.keys):
        return receipts
    numbers = {owner: number for number, owner in enumerate(hashed(names).tolist())}
    owners, codes = np.unique(receipts.owners, return_inverse=True)
    people = Factorised(names, np.array([numbers.get(o, MISSING) for o in owners.tolist()])[codes])
    now = tombstones.redirected(people, tombstones.covering(people, receipts.times))
    return replace(receipts, owners=hashed([*now.names, ""])[now.codes]).where(now.codes != MISSING)
