"""What a request for a list may say."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from newcomer.core.errors import InputError
from newcomer.recommender.arranging import Arrangement
from newcomer.recommender.digest import Digest
from newcomer.recommender.filters import candidates
from newcomer.recommender.listing import Request, Similarity
from newcomer.recommender.orders import Order
from newcomer.recommender.wants import wants_of
from newcomer.service.live.people import People
from newcomer.service.web import fields
from newcomer.service.web.fields import Id, Name, Share, Values

History = Annotated[list[Id], Field(max_length=fields.LONGEST_HISTORY, fail_fast=True)]
Candidates = Annotated[list[Id], Field(max_length=fields.MOST_CANDIDATES, fail_fast=True)]
Length = Annotated[int, Field(ge=1, le=fields.LONGEST_LIST, description="How long the list is.")]
_FEW = fields.MOST_COLUMNS


class Body(BaseModel):
    """No type is taken for another, and a mistyped field is not passed over."""

    model_config = ConfigDict(strict=True, extra="forbid")


class Filters(Body):
    among: Candidates | None = Field(None, description="Choose only from these items.")
    exclude: Candidates = Field([], description="Leave these items out.")
    where: dict[Name, Values] = Field(
        {},
        max_length=_FEW,
        description='For each column a value, a range such as "10..20", or a list of those.',
    )

    def named_items(self) -> list[str]:
        return [*(self.among or ()), *self.exclude]


class Recommend(Filters):
    """What is given adds to what is known of the user, for this list alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "42", "k": 5}]})

    user: Id | None = Field(None, description="Without one, or an unknown one, a stranger.")
    liked: History = Field([], description="Oldest first.")
    disliked: History = []
    attributes: dict[Name, Values | None] = Field({}, max_length=_FEW)
    interests: list[Name] = Field([], max_length=20, description='As in "genre=scifi".')
    k: Length = 10
    repeats: bool = Field(False, description="Let liked items come again.")
    fresh: Share = Field(0, description="The share of places for new items.")
    diversity: Share = Field(0, description="From 0, the best items, to 1, the most varied.")
    at_most: dict[Name, Length] = Field(
        {}, max_length=_FEW, description="How many items may share each value of a column."
    )
    explain: bool = Field(False, description="Give each item its reason.")

    @property
    def is_intricate(self) -> bool:
        """Does it take work for each place?"""
        return bool(self.explain or self.fresh or self.diversity or self.at_most)

    @property
    def is_slow(self) -> bool:
        return self.is_intricate or bool(self.interests) or self.k > fields.LONGEST_SLOW_LIST

    def order(self, people: People, digest: Digest) -> Order:
        request = Request(
            candidates(digest, self.among, self.exclude, self.where),
            self.k,
            self.repeats,
            wants_of(digest, self.interests, None),
            Arrangement.of(digest, self.fresh, self.diversity, self.at_most),
            self.explain,
        )
        known = people.profile(people.called(self.user), digest.dataset) if self.user else None
        return Order.of(digest, request, known, self.liked, self.disliked, self.attributes)

    def named_items(self) -> list[str]:
        return [*self.liked, *self.disliked, *super().named_items()]

    @model_validator(mode="after")
    def _short_if_intricate(self) -> Self:
        if self.is_intricate and self.k > (most := fields.LONGEST_SLOW_LIST):
            cause = f"Input should be at most {most} with explain, fresh, diversity or at_most"
            raise InputError(cause).concerning("k")
        return self


class Similar(Filters):
    item: Id
    by: Similarity = Field("taste", description="What its fans like, or what looks like it.")
    k: Length = 10
