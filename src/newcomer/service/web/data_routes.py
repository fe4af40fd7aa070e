"""The routes that change and show what is stored. Each write is all or nothing."""

import math
import unicodedata
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from fastapi import FastAPI
from pydantic import ConfigDict, Field, model_validator

from newcomer.core.errors import InputError
from newcomer.recommender.resolve import to_cell
from newcomer.service.live import writes
from newcomer.service.live.service import Service
from newcomer.service.store import changes
from newcomer.service.web import fields
from newcomer.service.web.errors import NotFoundError, error_responses
from newcomer.service.web.executors import Executors
from newcomer.service.web.fields import Id, Name, Number, Time, Values
from newcomer.service.web.metrics import Metrics
from newcomer.service.web.schemas import Body, EventsResponse, WriteResponse

_LONGEST_VECTOR = 8192
_Picture = Annotated[
    Annotated[str, Field(pattern="^data:")] | Values,
    fields.or_else("a data: URL, or a web address"),
]
_Vector = Annotated[
    Annotated[list[Number], Field(max_length=_LONGEST_VECTOR)]
    | Annotated[str, Field(max_length=30 * _LONGEST_VECTOR)]
    | Values,
    fields.or_else(f"a list of at most {_LONGEST_VECTOR:,} finite numbers"),
]


class SentEvent(Body):
    """A row of interactions.csv. It needs a user, or a session to stand in for one."""

    user: Id | None = None
    item: Id
    rating: Number | None = Field(None, description="On the model's scale, or else of five stars.")
    weight: Number | None = Field(None, description="Without a rating, 0 or less is only seen.")
    timestamp: Time | None = Field(None, description="A number, or a date in ISO 8601.")
    session: Id | None = None
    id: Id | None = Field(None, description="With the same user and item, it marks a retry.")
    event: Name | None = Field(None, description="Its kind: view, click, cart, purchase, like…")
    value: Number | None = Field(None, description="Money, as for a purchase.")
    list: Name | None = Field(None, description="The id of the list that led to it.")

    @model_validator(mode="after")
    def _has_a_person(self) -> Self:
        if not (self.user or self.session):
            raise InputError("Field required, unless a session stands in for it").for_argument(
                "user"
            )
        return self

    def stored(self) -> changes.Event:
        cells: dict[str, Any] = vars(self) | {"id": self.id or ""}
        return changes.Event(**cells)


class SentRow(Body):
    """Any other field is a column. A list is several values, and null clears the cell."""

    model_config = ConfigDict(
        extra="allow", json_schema_extra={"maxProperties": fields.MOST_COLUMNS}
    )
    __pydantic_extra__: dict[str, Values | None]
    key: ClassVar[str]

    @model_validator(mode="after")
    def _plain_columns(self) -> Self:
        if len(self.model_fields_set) > fields.MOST_COLUMNS:
            raise ValueError(f"A row can have at most {fields.MOST_COLUMNS} columns")
        for column in self.__pydantic_extra__:
            is_plain = column.isprintable() and 0 < len(column) <= fields.LONGEST_ID
            if (
                not is_plain
                or column != column.strip()
                or column.casefold() in type(self).model_fields
            ):
                raise ValueError(f"A column cannot be called {column[:50]!r}")
        return self

    def cells(self) -> dict[str, str]:
        """As they would be read from a file."""
        return {column: _cell(value) for column, value in self.__pydantic_extra__.items()}


def _cell(value: object) -> str:
    cell = str(value).lower() if isinstance(value, bool) else to_cell(value)
    return unicodedata.normalize("NFC", cell.strip())


class SentItem(SentRow):
    """A row of items.csv. Any other field is a column, and null clears its cell."""

    key = "item"
    item: Id
    hidden: bool | None = Field(None, description="Keeps the item out of every list.")
    listed_at: Time | None = Field(None, description="When it came on offer.")
    image: _Picture | None = Field(None, description="A data: URL. No address is fetched.")
    vector: _Vector | None = Field(None, description="Your own, as wide as those at the fit.")

    @model_validator(mode="before")
    @classmethod
    def _in_any_letter_case(cls, sent: object) -> object:
        if not isinstance(sent, dict):
            return sent
        return {c.lower() if c.lower() in ("image", "vector") else c: sent[c] for c in sent}

    def cells(self) -> dict[str, str]:
        cells = super().cells()
        for column in sorted(self.model_fields_set & {"image", "vector"}):
            cells[column] = _cell(getattr(self, column))
        if self.hidden is not None:
            cells["hidden"] = str(self.hidden).lower()
        if "listed_at" in self.model_fields_set:
            cells["listed_at"] = to_cell(self.listed_at)
        return cells


class SentUser(SentRow):
    """A row of users.csv. Any other field is a column, and null clears its cell."""

    key = "user"
    user: Id


def _by_id(rows: Iterable[SentRow]) -> dict[str, dict[str, str]]:
    """Later rows add to earlier ones."""
    merged: dict[str, dict[str, str]] = {}
    for row in rows:
        name = getattr(row, row.key)
        merged[name] = changes.overlaid(merged.get(name, {}), row.cells())
    return merged


class EventsBody(Body):
    events: Annotated[list[SentEvent], Field(max_length=fields.MOST_EVENTS, fail_fast=True)]


class ItemsBody(Body):
    items: Annotated[list[SentItem], Field(max_length=fields.MOST_ROWS, fail_fast=True)]


class UsersBody(Body):
    users: Annotated[list[SentUser], Field(max_length=fields.MOST_ROWS, fail_fast=True)]


class MergeBody(Body):
    source: Id = Field(alias="from", description="A visitor, who is a stranger afterwards.")
    into: Id


class UserBody(Body):
    user: Id = Field(description="A user, or a guest's session.")


class ItemBody(Body):
    item: Id


def add_data_routes(app: FastAPI, service: Service, executors: Executors, metrics: Metrics) -> None:
    responses = error_responses(503)

    @app.post("/v1/events", responses=responses)
    async def events(body: EventsBody) -> EventsResponse:
        """Store what people did. An event for an unknown item counts once the item comes."""
        (new, credits), warnings = await executors.people.run(
            lambda: writes.add_events(service, [event.stored() for event in body.events])
        )
        metrics.count_events(len(new), credits)
        return EventsResponse(counted=len(new), warnings=warnings)

    @app.post("/v1/items", responses=responses)
    async def items(body: ItemsBody) -> WriteResponse:
        """Add items, or change the columns given."""
        rows = _by_id(body.items)
        if not rows:
            return WriteResponse(warnings=[])
        edit, warnings = await executors.items.run(lambda: writes.validate_items(service, rows))
        vectors: dict[str, str] = {}
        if any(edit.keys.values()):
            vectors, _ = await executors.texts.run(lambda: edit.encoded(service.encoder, {}))
        await executors.items.run(lambda: writes.upsert_items(service, rows, edit, vectors))
        return WriteResponse(warnings=warnings)

    @app.post("/v1/users", responses=responses)
    async def users(body: UsersBody) -> WriteResponse:
        """Add users' attributes, or change the columns given."""
        rows = _by_id(body.users)
        _, warnings = await executors.people.run(lambda: writes.upsert_users(service, rows))
        return WriteResponse(warnings=warnings)

    @app.post("/v1/users/merge", responses=responses)
    async def merge(body: MergeBody) -> WriteResponse:
        """Move a visitor's history into an account."""
        _, warnings = await executors.people.run(
            lambda: writes.merge(service, body.source, body.into)
        )
        return WriteResponse(warnings=warnings)

    @app.post("/v1/users/forget", responses=responses)
    async def forget(body: UserBody) -> WriteResponse:
        """Delete a user's events and attributes from the store, and soon from the model file."""
        _, warnings = await executors.people.run(lambda: writes.forget(service, body.user))
        return WriteResponse(warnings=warnings)

    @app.post("/v1/items/get", responses=error_responses(404))
    async def item(body: ItemBody) -> dict[str, Any]:
        """An item's columns, and whether it is `hidden`."""
        catalog = service.state.recommender.dataset.catalog
        if body.item not in catalog.items:
            raise NotFoundError("item")
        (position,) = catalog.items.find([body.item]).tolist()
        cells: dict[str, Any] = catalog.attributes.row(position)
        if not math.isnan(listed_at := catalog.listing_times()[position]):
            cells["listed_at"] = listed_at
        return {"item": body.item, **cells, "hidden": bool(catalog.hidden[position])}

    @app.post("/v1/users/get", responses=error_responses(404, 503))
    async def user(body: UserBody) -> dict[str, Any]:
        """A user's columns, their `events`, oldest first, and the latest `lists` that they had."""
        held, _ = await executors.page.run(lambda: _held_of(service, body.user))
        return held


def _held_of(service: Service, name: str) -> dict[str, Any]:
    people = service.state.people
    if (person := people.find(name)) is None:
        raise NotFoundError("user")
    cells = {column: cell for column, cell in people.cells(person).items() if cell}
    held = {"user": name, **cells, "events": people.events(person)}
    return held | {"lists": lists} if (lists := service.lists.shown_to(name)) else held
