"""Each write: one transaction, after which the very next list has it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from newcomer.core.errors import InputError, concerning, some_of, warn
from newcomer.recommender.person import known_cells
from newcomer.service.live.archive import new_id
from newcomer.service.live.edit import Edit, Rows
from newcomer.service.live.people import People, scale_of
from newcomer.service.live.service import Service
from newcomer.service.store import schema
from newcomer.service.store.changes import Description, Event, Forgotten
from newcomer.service.store.writer import Writer

MOST_COLUMNS = 1000


def add_events(service: Service, events: Sequence[Event]) -> list[Event]:
    """Returns those that had not come before. One with an empty id gets its own."""
    dataset = service.edition.shelf.recommender.dataset
    scale = scale_of(dataset)
    for n, event in enumerate(events):
        if event.rating is not None and not scale.low <= event.rating <= scale.high:
            cause = f"{event.rating:g} is outside the scale of {scale.low:g} to {scale.high:g}"
            cure = "Correct the rating, or fit again with a wider --scale."
            raise InputError(cause, cure).concerning(f"events.{n}.rating")
    named = dict.fromkeys(event.item for event in events)
    if unknown := [item for item in named if item not in dataset.catalog.items]:
        warn(f"These items are unknown, and their events count once they come: {some_of(unknown)}.")
    with service.store.writing() as writer:
        unreceived, new = writer.unreceived([event.id for event in events if event.id]), []
        for event in events:
            if not event.id or event.id in unreceived:
                unreceived.discard(event.id)
                new.append(event._replace(id=event.id or new_id()))
        writer.add_events(new)
    service.latest().people_follower.catch_up()
    return new


def describe_users(service: Service, rows: Rows) -> None:
    with concerning("users"):
        for cells in rows.values():
            known_cells(service.edition.people.archive.dataset.profiles.attributes, cells)
    with _changing_people(service) as (writer, people):
        described = [Description(name, {**rows[name]}, people.cells(name), {}) for name in rows]
        writer.describe(schema.people, described)


def merge(service: Service, source: str, into: str) -> None:
    """All of the source's events move, and its attributes fill those that the other lacks."""
    with _changing_people(service) as (writer, people):
        if (person := people.called(source)) == into:
            return
        theirs, own = people.cells(person), people.cells(into)
        past = writer.forget(person)
        events = [change for change in past if isinstance(change, Event)]
        if not any(isinstance(change, Forgotten) for change in past):
            events = people.archive.events(person, without=events) + events
        writer.add_events([event._replace(user=into) for event in events])
        filled = {column.casefold() for column, cell in own.items() if cell}
        if gained := {c: cell for c, cell in theirs.items() if cell and c.casefold() not in filled}:
            writer.describe(schema.people, [Description(into, gained, own, {})])


def forget(service: Service, user: str) -> None:
    with _changing_people(service) as (writer, people):
        writer.forget(person := people.called(user))
    service.store.scrub()
    if person in people.archive.dataset.users:
        warn(
            "Their history is no longer used, but stays in the model file, with what was learned "
            "from it, until you fit again without their rows."
        )


def try_items(service: Service, rows: Rows) -> Edit:
    """Items are tried and encoded first, so that nothing is stored which cannot be served."""
    recommender = service.edition.shelf.recommender
    before = recommender.dataset.catalog
    with concerning("items"):
        columns = set(before.attributes.columns).union(*rows.values())
        if len(columns) > max(MOST_COLUMNS, len(before.attributes.columns)):
            cure = "Give each fact as a column's value, not as its name."
            raise InputError(f"the items would have more than {MOST_COLUMNS:,} columns", cure)
        edit = Edit.of(before, rows)
    if len(edit.after) > len(before) and not recommender.model.places_new_items:
        warn(f"The model {recommender.model.name} cannot place new items, and ranks them last.")
    return edit


def describe_items(service: Service, rows: Rows, edit: Edit, vectors: Mapping[str, str]) -> None:
    after, described = edit.after, []
    for (name, cells), item in zip(rows.items(), after.items.find(rows).tolist(), strict=True):
        own = {key: vectors[key]} if (key := edit.keys.get(item)) else {}
        described.append(Description(name, {**cells}, after.attributes.row(item), own))
    with service.store.writing() as writer:
        writer.describe(schema.items, described)
    service.latest().items_follower.catch_up()


@contextmanager
def _changing_people(service: Service) -> Iterator[tuple[Writer, People]]:
    """For a write that depends on what is known of people, on any replica."""
    with service.store.writing() as writer:
        edition = service.edition
        edition.people_follower.catch_up()
        yield writer, edition.people
    service.latest().people_follower.catch_up()
