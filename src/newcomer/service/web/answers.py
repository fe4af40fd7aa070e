"""What the routes answer with."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Warnings = Annotated[list[str], Field(description="What did not go as asked, for people to read.")]

_MOST_WARNINGS = 10


def few(warnings: list[str]) -> list[str]:
    return list(dict.fromkeys(warnings))[:_MOST_WARNINGS]


class Listed(BaseModel):
    item: str
    score: float
    title: str
    reason: str | None = Field(None, description="With `explain`.")


class Listing(BaseModel):
    items: Annotated[list[Listed], Field(description="In the order to show.")]
    personal: bool = Field(description="False if a stranger would get the same scores.")
    ignored: Annotated[list[str], Field(description="The unknown items that the request named.")]
    warnings: Warnings
    list: str = Field(description="Send it with the events that this list leads to.")


class Stored(BaseModel):
    """The write is durable, and the next list has it."""

    warnings: Warnings


class Counted(Stored):
    counted: int = Field(description="The events whose id had not come before.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Lists are served in either case.")
    model: str
    items: int
    problems: Annotated[list[str], Field(description="Why it is degraded, for people to read.")]


class Fault(BaseModel):
    error: str
    field: str | None = Field(None, description="The one at fault, as in `events.0.rating`.")
