"""What can be asked of a list. The library, the command and the service all ask with a `Query`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Literal, TypeAlias

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles

# Ids are text. A whole number stands for its digits.
Id: TypeAlias = str | int
OneOrMany: TypeAlias = Id | Iterable[Id]
# Ids, or a path or a frame with the column `item`.
Among: TypeAlias = OneOrMany | PathLike[str] | None
# For each column a value, a range, or a list of those.
Where: TypeAlias = Mapping[str, object] | None
# From the name of a text model and a text, to the text's vector.
Encode: TypeAlias = Callable[[str, str], Floats]
Similarity = Literal["taste", "content"]


@dataclass(kw_only=True)
class Selection:
    """Which items a list may hold, and how many."""

    k: int = 10
    among: Among = None
    exclude: OneOrMany = ()
    where: Where = None
    where_not: Where = None
    at_most: Mapping[str, int] | None = None


@dataclass(kw_only=True)
class Layout:
    """How the items are ordered, and what comes with each."""

    fresh: float = 0
    # From the new items' ids to a number for each. The places of `fresh` go to the highest above 0.
    draws: Callable[[list[str]], Sequence[float] | Floats] | None = None
    diversity: float = 0
    # As in [{"item": "s1", "rank": 2}].
    pin: Sequence[Mapping[str, object]] = ()
    # As in [{"where": {"sale": "yes"}, "by": 2}].
    boost: Sequence[Mapping[str, object]] = ()
    columns: str | Iterable[str] = ()


@dataclass(kw_only=True)
class Intent:
    """What the person is looking for, and whether to tell them why they got each item."""

    # Each is `COLUMN=VALUE`, `RELATION=ENTITY`, or a value or entity alone. Or all as in `where`.
    interests: str | Iterable[str] | Where = ()
    wish: str | None = None
    # For a caller that keeps the text model in another process, as the service does.
    encode: Encode | None = None
    explain: bool = False


@dataclass(kw_only=True)
class Person:
    """`user` is a profile where the caller keeps people, as the service does."""

    user: Id | Profiles | None = None
    liked: OneOrMany = ()
    disliked: OneOrMany = ()
    attributes: Mapping[str, object] | None = None


@dataclass(kw_only=True)
class ListOptions(Intent, Layout, Selection):
    """All that is asked of a list, apart from whom it is for."""

    repeats: bool = False


@dataclass(kw_only=True)
class Query(ListOptions, Person):
    """For one person. `after` is the items of the earlier pages, in the order shown."""

    after: OneOrMany = ()


@dataclass(kw_only=True)
class BatchQuery(ListOptions):
    """For everyone in two files or frames, laid out like users.csv and interactions.csv."""

    users: object = None
    histories: object = None
    item_cap: float | None = None


@dataclass(kw_only=True)
class RankQuery(Intent, Layout, Person):
    """For all of the given `items`, in one person's order."""

    items: Among = field(kw_only=False)


@dataclass(kw_only=True)
class SimilarOptions(Layout, Selection):
    by: Similarity = "taste"


@dataclass(kw_only=True)
class SimilarQuery(SimilarOptions):
    item: Id = field(kw_only=False)
    user: Id | Profiles | None = None
    after: OneOrMany = ()
