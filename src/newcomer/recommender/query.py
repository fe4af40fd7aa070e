"""What can be asked of a list. The library, the command and the service all ask with a `Query`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TypeAlias

from newcomer.core.profiles import Profiles

# Ids are text. A whole number stands for its digits.
Id: TypeAlias = str | int
OneOrMany: TypeAlias = Id | Iterable[Id]
# Ids, or a path or a frame with the column `item`.
Among: TypeAlias = OneOrMany | PathLike[str] | None
# For each column a value, a range, or a list of those.
Where: TypeAlias = Mapping[str, object] | None


@dataclass(kw_only=True)
class ListOptions:
    """All that is asked of a list, apart from whom it is for."""

    k: int = 10
    among: Among = None
    exclude: OneOrMany = ()
    where: Where = None
    repeats: bool = False
    # Each is `COLUMN=VALUE`, `RELATION=ENTITY`, or a value or entity alone. Or all as in `where`.
    interests: str | Iterable[str] | Where = ()
    wish: str | None = None
    fresh: float = 0
    diversity: float = 0
    at_most: Mapping[str, int] | None = None
    explain: bool = False


@dataclass(kw_only=True)
class Query(ListOptions):
    """For one person. `user` is a profile where the caller keeps people, as the service does."""

    user: Id | Profiles | None = None
    liked: OneOrMany = ()
    disliked: OneOrMany = ()
    attributes: Mapping[str, object] | None = None


@dataclass(kw_only=True)
class BatchQuery(ListOptions):
    """For everyone in two files or frames, laid out like users.csv and interactions.csv."""

    users: object = None
    histories: object = None
