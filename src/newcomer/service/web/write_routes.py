"""The routes that change and show what is stored. Each write is all or nothing."""

from typing import Any

from fastapi import FastAPI

from newcomer.service.live import writes
from newcomer.service.live.service import Service
from newcomer.service.web import news
from newcomer.service.web.answers import Counted, Stored
from newcomer.service.web.faults import UnknownError, documented
from newcomer.service.web.lanes import Lanes
from newcomer.service.web.metrics import Metrics


def add_write_routes(app: FastAPI, service: Service, lanes: Lanes, metrics: Metrics) -> None:
    responses = documented(503)

    @app.post("/v1/events", responses=responses)
    async def events(told: news.Events) -> Counted:
        """Store what people did. An event for an unknown item counts once the item comes."""
        new, warnings = await lanes.people.run(
            lambda: writes.add_events(service, [event.stored() for event in told.events])
        )
        metrics.count_events(event.list for event in new)
        return Counted(counted=len(new), warnings=warnings)

    @app.post("/v1/items", responses=responses)
    async def items(told: news.Items) -> Stored:
        """Add items, or change the columns given."""
        rows = news.by_id(told.items)
        if not rows:
            return Stored(warnings=[])
        edit, warnings = await lanes.items.run(lambda: writes.try_items(service, rows))
        vectors: dict[str, str] = {}
        if any(edit.keys.values()):
            vectors, _ = await lanes.texts.run(lambda: edit.encoded(service.encoder, {}))
        await lanes.items.run(lambda: writes.describe_items(service, rows, edit, vectors))
        return Stored(warnings=warnings)

    @app.post("/v1/users", responses=responses)
    async def users(told: news.Users) -> Stored:
        """Add users' attributes, or change the columns given."""
        rows = news.by_id(told.users)
        _, warnings = await lanes.people.run(lambda: writes.describe_users(service, rows))
        return Stored(warnings=warnings)

    @app.post("/v1/users/merge", responses=responses)
    async def merge(told: news.Merge) -> Stored:
        """Move a visitor's history into an account."""
        _, warnings = await lanes.people.run(lambda: writes.merge(service, told.source, told.into))
        return Stored(warnings=warnings)

    @app.post("/v1/users/forget", responses=responses)
    async def forget(told: news.OneUser) -> Stored:
        """Delete a user's events and attributes from the store, and soon from the model file."""
        _, warnings = await lanes.people.run(lambda: writes.forget(service, told.user))
        return Stored(warnings=warnings)

    @app.post("/v1/items/get", responses=documented(404))
    async def item(asked: news.OneItem) -> dict[str, Any]:
        """An item's columns, and whether it is `hidden`."""
        catalog = service.edition.catalog.recommender.dataset.catalog
        if asked.item not in catalog.items:
            raise UnknownError("item")
        (position,) = catalog.items.find([asked.item]).tolist()
        cells = catalog.attributes.row(position)
        return {"item": asked.item, **cells, "hidden": bool(catalog.hidden[position])}

    @app.post("/v1/users/get", responses=documented(404))
    async def user(asked: news.OneUser) -> dict[str, Any]:
        """A user's columns, and their `events`, oldest first."""
        people = service.edition.people
        if (person := people.find(asked.user)) is None:
            raise UnknownError("user")
        events, _ = await lanes.page.run(lambda: people.events(person))
        cells = {column: cell for column, cell in people.cells(person).items() if cell}
        return {"user": asked.user, **cells, "events": events}
