"""All that a node sends to its server, which believes none of it unchecked."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from newcomer.core.table import Kind
from newcomer.deployment.faults import NodeFaultError
from newcomer.deployment.records import RELEASE, UNREADABLE, OtherReleaseError, opened, sealed
from newcomer.federated.accountant import MOST_NOISE
from newcomer.storage.packing import Arrays

MOST_USERS = 10_000_000
Users = Annotated[int, Field(ge=0, le=MOST_USERS)]
Amount = Annotated[float, Field(ge=0, le=1e18)]
Epsilon = Annotated[float, Field(gt=0)]


class Reply(BaseModel):
    """By itself, it says that a letter came."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def sealed(self, arrays: Arrays | None = None) -> bytes:
        return sealed(self.model_dump(), arrays or {})

    @classmethod
    def opened(cls, message: bytes) -> tuple[Self, Arrays]:
        try:
            contents, arrays = opened(message)
            return cls.model_validate(contents), arrays
        except OtherReleaseError as error:
            raise NodeFaultError(f"it runs {error}, and the server {RELEASE}") from error
        except UNREADABLE as error:
            raise NodeFaultError("its reply is malformed, or not finite") from error


class Introduction(Reply):
    """The names and kinds of its users' columns, the ends of its rating scale, and its budget.

    With a budget, `users` is 0 and every kind is "category".
    """

    users: Users
    columns: dict[str, Kind] = Field(max_length=1000)
    scale: tuple[float, float] | None
    epsilon: Epsilon | None


class Enrolment(Reply):
    """With a budget, `clients` has noise in it."""

    clients: Users
    epsilon: Epsilon | None


class Sums(Reply):
    """A `Report`, whose sums are the message's arrays. A node that declines sends none.

    `noise` is the deviation of what was added to each number, in clips.
    """

    weight: Amount = 0
    loss: Amount = 0
    clients: Users = 0
    bytes: int = Field(0, ge=0, le=2**60)
    noise: float = Field(0, ge=0, le=2 * MOST_NOISE)


class Marks(Reply):
    """The `total` of `count` squared errors or NDCGs, and the ε that is spent."""

    total: Amount = 0
    count: Amount = 0
    spent: Amount | None = None
