"""What a request for a list may say, and what the routes answer with."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator, with_config
from typing_extensions import TypedDict

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.recommender.query import Similarity
from newcomer.recommender.results import Cell
from newcomer.service.live.people import LiveProfiles
from newcomer.service.web import fields
from newcomer.service.web.fields import Id, Name, Share, Values

History = Annotated[list[Id], Field(max_length=fields.LONGEST_HISTORY, fail_fast=True)]
Candidates = Annotated[list[Id], Field(max_length=fields.MOST_CANDIDATES, fail_fast=True)]
Length = Annotated[int, Field(ge=1, le=fields.LONGEST_LIST, description="How long the list is.")]
Warnings = Annotated[list[str], Field(description="What did not go as asked, for people to read.")]
_FEW, _MOST_WARNINGS = fields.MOST_COLUMNS, 10
_MOST_PINS, _MOST_BOOSTS, _GREATEST_BOOST, _LONGEST_WISH = 100, 20, 1e12, 1000
Where = Annotated[dict[Name, Values], Field(max_length=_FEW)]


class Body(BaseModel):
    """No type is taken for another, and a mistyped field is not passed over."""

    model_config = ConfigDict(strict=True, extra="forbid")


@with_config(Body.model_config)
class Pin(TypedDict):
    item: Id
    rank: Annotated[int, Field(ge=1, le=fields.LONGEST_LIST, description="Counted from 1.")]


@with_config(Body.model_config)
class Boost(TypedDict):
    where: Where
    by: Annotated[float, Field(ge=1 / _GREATEST_BOOST, le=_GREATEST_BOOST)]


class ListBody(Body):
    """What every request for a list may say."""

    user: Id | None = Field(None, description="Without one, or an unknown one, a stranger.")
    fresh: Share = Field(0, description="The share of places for new items.")
    diversity: Share = Field(0, description="From 0, the best items, to 1, the most varied.")
    pin: list[Pin] = Field(
        default_factory=list, max_length=_MOST_PINS, description="Each item at its rank."
    )
    boost: list[Boost] = Field(
        default_factory=list,
        max_length=_MOST_BOOSTS,
        description="As if `by` times as likely to be liked.",
    )
    columns: list[Name] = Field(
        default_factory=list, max_length=_FEW, description="Give these with each item."
    )

    def keywords(self, people: LiveProfiles, dataset: Dataset) -> dict[str, Any]:
        """For the library, which has the same defaults."""
        known = people.profile(self.user, dataset) if self.user else None
        return {name: getattr(self, name) for name in self.model_fields_set} | {"user": known}

    def named_items(self) -> list[str]:
        return [pin["item"] for pin in self.pin]


class Filters(Body):
    among: Candidates | None = Field(None, description="Choose only from these items.")
    exclude: Candidates = Field(default_factory=list, description="Leave these items out.")
    where: Where = Field(
        default_factory=dict,
        description='For each column a value, a range such as "10..20", or a list of those.',
    )
    where_not: Where = Field(default_factory=dict, description="Leave out what `where` would keep.")


class SelectionBody(ListBody, Filters):
    k: Length = 10
    at_most: dict[Name, Length] = Field(
        default_factory=dict,
        max_length=_FEW,
        description="How many items may share each value of a column.",
    )

    @property
    def reranks_or_explains(self) -> bool:
        """Is it explained or reranked, which takes work for each place?"""
        return bool(self.fresh or self.diversity or self.at_most)

    def named_items(self) -> list[str]:
        return [*(self.among or ()), *self.exclude, *super().named_items()]

    @model_validator(mode="after")
    def _short_if_slow(self) -> Self:
        if self.reranks_or_explains and self.k > (most := fields.LONGEST_SLOW_LIST):
            cause = f"Input should be at most {most} with explain, fresh, diversity or at_most"
            raise InputError(cause).for_argument("k")
        return self


class Evidence(ListBody):
    """What is given adds to what is known of the user, for this list alone."""

    liked: History = Field(default_factory=list, description="Oldest first.")
    disliked: History = Field(default_factory=list)
    attributes: dict[Name, Values | None] = Field(default_factory=dict, max_length=_FEW)
    interests: list[Name] = Field(
        default_factory=list, max_length=20, description='As in "genre=scifi".'
    )
    wish: str | None = Field(None, max_length=_LONGEST_WISH, description="Words to search for.")
    explain: bool = Field(False, description="Give each item its reason.")

    def named_items(self) -> list[str]:
        return [*self.liked, *self.disliked, *super().named_items()]


class Recommend(Evidence, SelectionBody):
    """What is given adds to what is known of the user, for this list alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "42", "k": 5}]})

    repeats: bool = Field(
        False, description="Let liked items come again, first those that are due."
    )

    @property
    def reranks_or_explains(self) -> bool:
        return self.explain or super().reranks_or_explains

    @property
    def is_slow(self) -> bool:
        return self.reranks_or_explains or bool(self.interests) or self.k > fields.LONGEST_SLOW_LIST


class Rank(Evidence):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "42", "items": ["1", "2"]}]})

    items: list[Id] = Field(max_length=fields.LONGEST_LIST, fail_fast=True)

    def named_items(self) -> list[str]:
        return [*self.items, *super().named_items()]

    @model_validator(mode="after")
    def _short_if_slow(self) -> Self:
        is_slow = self.explain or self.fresh or self.diversity
        if is_slow and len(self.items) > (most := fields.LONGEST_SLOW_LIST):
            cause = f"List should have at most {most} items with explain, fresh or diversity"
            raise InputError(cause).for_argument("items")
        return self


class Similar(SelectionBody):
    item: Id
    by: Similarity = Field("taste", description="What its fans like, or what looks like it.")


def capped_warnings(warnings: list[str]) -> list[str]:
    return list(dict.fromkeys(warnings))[:_MOST_WARNINGS]


class ListItem(TypedDict):
    item: str
    score: float
    title: str
    reason: NotRequired[Annotated[str, Field(description="With `explain`.")]]
    columns: NotRequired[
        Annotated[Mapping[str, Cell], Field(description="Those asked for. Empty is null.")]
    ]


class ListResponse(TypedDict):
    items: Annotated[list[ListItem], Field(description="In the order to show.")]
    personal: Annotated[bool, Field(description="False if a stranger would get the same scores.")]
    ignored: Annotated[list[str], Field(description="The unknown items that the request named.")]
    warnings: Warnings
    list: Annotated[str, Field(description="Send it with the events that this list leads to.")]
    arm: NotRequired[
        Annotated[Literal["a", "b"], Field(description="With `--versus`, whose model it is.")]
    ]


class WriteResponse(BaseModel):
    """The write is durable, and the next list has it."""

    warnings: Warnings


class EventsResponse(WriteResponse):
    counted: int = Field(description="The events whose id had not come before.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Lists are served in either case.")
    model: str
    items: int
    problems: Annotated[list[str], Field(description="Why it is degraded, for people to read.")]


class ErrorResponse(BaseModel):
    error: str
    field: str | None = Field(None, description="The one at fault, as in `events.0.rating`.")
