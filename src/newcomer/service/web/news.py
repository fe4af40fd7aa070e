"""What a request to write may say."""

import unicodedata
from collections.abc import Iterable
from typing import Annotated, ClassVar, Self

from pydantic import ConfigDict, Field, model_validator

from newcomer.core.errors import InputError
from newcomer.recommender.person import written
from newcomer.service.store import changes
from newcomer.service.web import fields
from newcomer.service.web.fields import Id, Name, Number, Time, Values
from newcomer.service.web.questions import Body


class Event(Body):
    """A row of interactions.csv. It needs a user, or a session to stand in for one."""

    user: Id | None = None
    item: Id
    rating: Number | None = Field(None, description="On the model's scale, or else of five stars.")
    weight: Number | None = Field(None, description="Without a rating, 0 or less is only seen.")
    timestamp: Time | None = Field(None, description="A number, or a date in ISO 8601.")
    session: Id | None = None
    id: Id | None = Field(None, description="With the same user and item, it marks a retry.")
    list: Name | None = Field(None, description="The id of the list that led to it.")

    @model_validator(mode="after")
    def _someone_s(self) -> Self:
        if not (self.user or self.session):
            raise InputError("Field required, unless a session stands in for it").concerning("user")
        return self

    def stored(self) -> changes.Event:
        return changes.Event(**vars(self))._replace(id=self.id or "")


class Row(Body):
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
        cells = {}
        for column, value in self.__pydantic_extra__.items():
            cell = str(value).lower() if isinstance(value, bool) else written(value)
            cells[column] = unicodedata.normalize("NFC", cell.strip())
        return cells


class Item(Row):
    """A row of items.csv. Any other field is a column, and null clears its cell."""

    key = "item"
    item: Id
    hidden: bool | None = Field(None, description="Keeps the item out of every list.")

    def cells(self) -> dict[str, str]:
        hiding = {} if self.hidden is None else {"hidden": str(self.hidden).lower()}
        return super().cells() | hiding


class User(Row):
    """A row of users.csv. Any other field is a column, and null clears its cell."""

    key = "user"
    user: Id


def by_id(rows: Iterable[Row]) -> dict[str, dict[str, str]]:
    """Later rows add to earlier ones."""
    merged: dict[str, dict[str, str]] = {}
    for row in rows:
        name = getattr(row, row.key)
        merged[name] = changes.overlaid(merged.get(name, {}), row.cells())
    return merged


class Events(Body):
    events: Annotated[list[Event], Field(max_length=fields.MOST_EVENTS, fail_fast=True)]


class Items(Body):
    items: Annotated[list[Item], Field(max_length=fields.MOST_ROWS, fail_fast=True)]


class Users(Body):
    users: Annotated[list[User], Field(max_length=fields.MOST_ROWS, fail_fast=True)]


class Merge(Body):
    source: Id = Field(alias="from", description="A visitor, who is a stranger afterwards.")
    into: Id


class OneUser(Body):
    user: Id = Field(description="A user, or a guest's session.")


class OneItem(Body):
    item: Id
