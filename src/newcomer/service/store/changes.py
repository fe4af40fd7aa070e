"""What the store holds. As JSON, the tags and the fields' names are part of its format."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from newcomer.core.dataset import GUEST, Tombstone
from newcomer.core.receipts import Hashes, hashed, mixed


class Event(NamedTuple):
    """A row of interactions.csv, with a `timestamp` in seconds and the `list` that led to it.

    `scale` has the ends of the scale on which the rating was sent. A merged event whose first user
    is forgotten loses their id, and keeps the `receipt` that was made from it.
    """

    id: str
    item: str
    user: str | None = None
    session: str | None = None
    rating: float | None = None
    weight: float | None = None
    timestamp: float | None = None
    event: str | None = None
    value: float | None = None
    list: str | None = None
    scale: Sequence[float] | None = None
    receipt: str | None = None

    @property
    def person(self) -> str:
        """As in `Dataset.users`."""
        return self.user or f"{GUEST}{self.session}"


class RowUpdate(NamedTuple):
    """The cells that were sent for an item or a user.

    An item's sentence vector is kept in base 64, under a digest of its text, so that only one
    replica encodes it.
    """

    name: str
    cells: dict[str, str]
    vectors: dict[str, str]

    def after(self, earlier: "RowUpdate") -> "RowUpdate":
        """Both as one."""
        cells = overlaid(earlier.cells, self.cells)
        return RowUpdate(self.name, cells, self.vectors or earlier.vectors)


class Forgotten(NamedTuple):
    """The person's earlier entries are gone. So are their rows in other data, up to `until`."""

    until: float


class Merged(NamedTuple):
    """As `Forgotten`, but the history goes to the entry's `other`.

    `into` is that person's id, unless they passed it on and were then forgotten.
    """

    until: float
    into: str | None = None


Change: TypeAlias = Event | RowUpdate | Forgotten | Merged

TAGS: dict[type[Change], str] = {
    Event: "Event",
    RowUpdate: "Description",
    Forgotten: "Forgotten",
    Merged: "Merged",
}
_ENCODE = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_KINDS = {tag: kind for kind, tag in TAGS.items()}


NOBODY = bytes(16)


class Entry(NamedTuple):
    """A row of a journal. `subject` is the digest of whom or what the change concerns.

    `other` is that of a second person whom it names: a merge's target, or a user's session. For a
    forgetting it is `NOBODY`.
    """

    step: int
    subject: bytes
    other: bytes | None
    change: Change


def last_owners(tombstones: Sequence[Entry]) -> list[Tombstone]:
    """Each with the person who has its history after all of them, found from the end."""
    owners: dict[bytes | None, str | None] = {}
    found = []
    for step, subject, other, change in reversed(tombstones):
        assert isinstance(change, Forgotten | Merged)
        owners[subject] = owners.get(other, change.into) if isinstance(change, Merged) else None
        found.append(Tombstone(subject.hex(), step, change.until, owners[subject]))
    return found[::-1]


def receipts_of(events: Sequence[Event]) -> Hashes:
    """The events' keys, as in `Receipts`."""
    keys = mixed(*(hashed(getattr(e, name) for e in events) for name in ("id", "person", "item")))
    kept = np.array([int(event.receipt or "0", 16) for event in events], np.uint64)
    return np.where(kept == 0, keys, kept)


def overlaid(cells: Mapping[str, str], later: Mapping[str, str]) -> dict[str, str]:
    """A column is the same in any letter case, and keeps its first spelling."""
    merged, spelling = dict(cells), {column.casefold(): column for column in cells}
    for column, cell in later.items():
        name = column if column in merged else spelling.setdefault(column.casefold(), column)
        merged[name] = cell
    return merged


def to_json(change: Change) -> str:
    """In ASCII, so that no database has a say in which characters an id may hold."""
    given = zip(change._fields, change, strict=True)
    return _ENCODE([TAGS[type(change)], {name: cell for name, cell in given if cell is not None}])


def from_json(text: str) -> Change:
    tag, fields = json.loads(text)
    return _KINDS[tag](**fields)


def all_from_json(texts: Iterable[str]) -> list[Change]:
    """In half the time of one by one."""
    return [_KINDS[tag](**fields) for tag, fields in json.loads(f"[{','.join(texts)}]")]
