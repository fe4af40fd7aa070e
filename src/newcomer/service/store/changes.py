"""What the store holds. As JSON, the classes' and the fields' names are part of its format."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from newcomer.core.dataset import GUEST


class Event(NamedTuple):
    """A row of interactions.csv, with a `timestamp` in seconds and the `list` that led to it."""

    id: str
    item: str
    user: str | None = None
    session: str | None = None
    rating: float | None = None
    weight: float | None = None
    timestamp: float | None = None
    list: str | None = None

    @property
    def person(self) -> str:
        """As in `Dataset.users`."""
        return self.user or f"{GUEST}{self.session}"


class Description(NamedTuple):
    """The cells `given` for an item or a user, and the `whole` row as it then stood.

    A file cannot leave a cell unsaid, so an export needs the whole row. An item's sentence
    vector is kept in base 64, under a digest of its text, so that only one replica encodes it.
    """

    name: str
    given: dict[str, str]
    whole: dict[str, str]
    vectors: dict[str, str]

    def after(self, earlier: "Description") -> "Description":
        """Both as one."""
        given = overlaid(earlier.given, self.given)
        return self._replace(given=given, vectors=self.vectors or earlier.vectors)


class Forgotten(NamedTuple):
    """Nothing that came before, and nothing in a model file, is this person's any more."""


Change: TypeAlias = Event | Description | Forgotten
_KINDS: dict[str, type[Change]] = {kind.__name__: kind for kind in (Event, Description, Forgotten)}


def overlaid(cells: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """A column is the same in any letter case, and keeps its first spelling."""
    merged, spelling = dict(cells), {column.casefold(): column for column in cells}
    for column, cell in later.items():
        name = column if column in merged else spelling.setdefault(column.casefold(), column)
        merged[name] = cell
    return merged


def digest(name: str) -> bytes:
    """Stands for an id in an index, and for one that must not be kept."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=16).digest()


def to_json(change: Change) -> str:
    """In ASCII, so that no database has a say in which characters an id may hold."""
    fields = {name: value for name, value in change._asdict().items() if value is not None}
    return json.dumps([type(change).__name__, fields], separators=(",", ":"))


def from_json(text: str) -> Change:
    kind, fields = json.loads(text)
    return _KINDS[kind](**fields)
