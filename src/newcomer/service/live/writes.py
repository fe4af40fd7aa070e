"""Each write: one transaction, after which the very next list has it."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import reduce
from itertools import compress
from operator import and_

from newcomer.core.dataset import GUEST
from newcomer.core.errors import InputError, for_argument, some_of, warn
from newcomer.core.times import latest_date
from newcomer.data.patches import Rows
from newcomer.data.personal import personal_columns
from newcomer.data.weights import sent_meaning
from newcomer.recommender.resolve import parse_attributes
from newcomer.service.live.edit import Edit
from newcomer.service.live.people import LiveProfiles
from newcomer.service.live.service import Service
from newcomer.service.reporting.ledger import Credit
from newcomer.service.store import schema
from newcomer.service.store.changes import Event, RowUpdate
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.transaction import Transaction

MOST_COLUMNS = 1000


def add_events(service: Service, events: Sequence[Event]) -> tuple[list[Event], list[Credit]]:
    """Returns those that had not come before, and the clicks and purchases among them.

    One with an empty id gets its own. One with both a user and a session joins what that session
    did as a guest to the user.
    """
    people, catalog = service.state.people, service.state.recommender.dataset.catalog
    events = [_checked(event, people, n) for n, event in enumerate(events)]
    if unknown := [
        item for item in dict.fromkeys(e.item for e in events) if item not in catalog.items
    ]:
        warn(f"These items are unknown, and their events count once they come: {some_of(unknown)}.")
    words = dict.fromkeys(event.event for event in events if event.event)
    if unknown := [w for w in words if not sent_meaning(w, people.event_weights).is_known]:
        warn(f"These kinds of event are not known, and count as likes: {some_of(unknown)}.")
    in_files = reduce(and_, (arm.state.people.in_file(events) for arm in service.served.values()))
    with service.writing() as transaction:
        new = transaction.receive([*compress(events, ~in_files)])
        # No spreadsheet takes such an id for a number.
        new = [e if e.id else e._replace(id=f"n{secrets.token_hex(10)}") for e in new]
        transaction.add_events(new)
        visits = {GUEST + e.session: e.user for e in reversed(new) if e.session and e.user}
        for guest in transaction.with_events([*visits]):
            transaction.merge(guest, visits[guest], people.until(guest))
        service.lists.merge(transaction, _sessions_of_users(new, transaction, people))
        credits = service.lists.credit(transaction, new, people.event_weights)
    return new, credits


def _sessions_of_users(
    events: Sequence[Event], transaction: Transaction, people: LiveProfiles
) -> dict[str, str]:
    """Lists that were asked for under a session are its user's, unless a user has that id too."""
    owners = {e.session: e.user for e in reversed(events) if e.session and e.user}
    users = {*transaction.with_events([*owners])}
    return {s: user for s, user in owners.items() if not (s in users or s in people.dataset.users)}


def _checked(event: Event, people: LiveProfiles, number: int) -> Event:
    if event.rating is not None:
        low, high = people.scale.low, people.scale.high
        if not low <= event.rating <= high:
            cause = f"{event.rating:g} is outside the scale of {low:g} to {high:g}"
            cure = "Correct the rating, or fit again with a wider --scale."
            raise InputError(cause, cure).for_argument(f"events.{number}.rating")
        event = event._replace(scale=(low, high))
    if (event.timestamp or 0) > latest_date() and not people.allows_future:
        warn("A timestamp lies in the future, so the order of arrival stands in for it.")
        event = event._replace(timestamp=None)
    return event


def upsert_users(service: Service, rows: Rows) -> None:
    """A column that the model lacks is kept for the next fit, unless it has personal details."""
    attributes = service.state.people.dataset.profiles.attributes
    known = {column.casefold() for column in attributes.columns}
    sent = dict.fromkeys(column for cells in rows.values() for column in cells)
    new = [column for column in sent if column.casefold() not in known]
    columns = {column: [cells.get(column, "") for cells in rows.values()] for column in sent}
    personal = personal_columns(columns, attributes.columns)
    for column, held in personal.items():
        warn(f"Skipped the attribute {column!r}, which holds {held}. It is not stored.")
    if later := [column for column in new if column not in personal]:
        warn(f"The model does not know {some_of(later)}. That is stored for the next fit.")
    rows = {name: {c: row[c] for c in row if c not in personal} for name, row in rows.items()}
    with for_argument("users"):
        for cells in rows.values():
            parse_attributes(attributes, {c: cell for c, cell in cells.items() if c not in new})
    with service.writing() as transaction:
        transaction.upsert(schema.people, [RowUpdate(n, {**rows[n]}, {}) for n in rows])


def merge(service: Service, source: str, into: str) -> None:
    """All of the source's events move, and its attributes fill those that the other lacks."""
    with _changing_people(service, source, into) as (transaction, people):
        if (person := people.find(source) or source) == into:
            return
        filled = {column.casefold() for column, cell in people.cells(into).items() if cell}
        theirs = people.cells(person)
        transaction.merge(person, into, people.until(person))
        service.lists.merge(transaction, {source: into})
        if gained := {c: cell for c, cell in theirs.items() if cell and c.casefold() not in filled}:
            transaction.upsert(schema.people, [RowUpdate(into, gained, {})])


def forget(service: Service, name: str) -> None:
    """Someone unknown may yet be in the original data, as a user or as a guest."""
    with _changing_people(service, name) as (transaction, people):
        guest = GUEST + name
        unknown = [name] if people.is_known(guest) else [name, guest]
        for person in [found] if (found := people.find(name)) else unknown:
            transaction.forget(person, people.until(person))
        service.lists.forget(transaction, name)
    with suppress(UnavailableError):
        service.scrub()


def validate_items(service: Service, rows: Rows) -> Edit:
    """Items are tried and encoded first, so that nothing is stored which cannot be served."""
    recommender = service.state.recommender
    before = recommender.dataset.catalog
    with for_argument("items"):
        columns = set(before.attributes.columns).union(*rows.values())
        if len(columns) > max(MOST_COLUMNS, len(before.attributes.columns)):
            cure = "Give each fact as a column's value, not as its name."
            raise InputError(f"the items would have more than {MOST_COLUMNS:,} columns", cure)
        edit = Edit.of(before, rows)
    if len(edit.after) > len(before) and not recommender.model.places_new_items:
        warn(f"The model {recommender.model.name} cannot place new items, and ranks them last.")
    return edit


def upsert_items(service: Service, rows: Rows, edit: Edit, vectors: Mapping[str, str]) -> None:
    described = []
    for (name, cells), item in zip(rows.items(), edit.after.items.find(rows).tolist(), strict=True):
        own = {key: vectors[key]} if (key := edit.keys.get(item)) else {}
        described.append(RowUpdate(name, edit.stored(item, cells), own))
    with service.writing(schema.items) as transaction:
        transaction.upsert(schema.items, described)


@contextmanager
def _changing_people(service: Service, *names: str) -> Iterator[tuple[Transaction, LiveProfiles]]:
    """For a write that depends on what is known of these people, on any replica."""
    # Most of the reading is done before the turn, for which other replicas wait.
    service.catch_up(schema.people)
    for name in names:
        service.state.people.find(name)
    with service.writing() as transaction:
        (state := service.state).followers[schema.people].catch_up()
        yield transaction, state.people
