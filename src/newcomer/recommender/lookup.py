"""From the ids that a caller writes to positions, with a word about those that are unknown."""

import difflib
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import TypeAlias

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.ids import MISSING

# Ids are text. A whole number stands for its digits.
Id: TypeAlias = str | int
OneOrMany: TypeAlias = Id | Iterable[Id]


def find_items(catalog: Catalog, items: OneOrMany, role: str) -> Ints:
    """The positions of the known items, in the order given."""
    if isinstance(items, tuple) and not items:
        return np.zeros(0, np.int32)
    if isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    names = [str(item) for item in items]
    positions = catalog.items.find(names)
    if MISSING not in positions.tolist():
        return positions
    unknown = missing(names, positions)
    hint = _id_hint(catalog, unknown[0])
    warn(f"Skipped {role} that the model does not know: {some_of(unknown)}. {hint}".rstrip())
    known: Ints = positions[positions != MISSING]
    return known


def missing(names: Sequence[str], positions: Ints) -> list[str]:
    return list(dict.fromkeys(compress(names, positions == MISSING)))


def find_item(catalog: Catalog, item: Id) -> int:
    (position,) = catalog.items.find([str(item)])
    if position == MISSING:
        cure = "Give its id as written in the data, or bring it in with `add`."
        raise InputError(
            f"the model has no item {str(item)!r}", _id_hint(catalog, str(item)) or cure
        )
    return int(position)


def _id_hint(catalog: Catalog, name: str) -> str:
    """For someone who gave a title or an entity in place of an id."""
    if name in catalog.entities:
        return f"{name!r} is an entity, which can be given as an interest."
    titles = catalog.attributes.columns.get("title")
    if titles is None or name not in titles.cells:
        return ""
    ids = catalog.items.take(np.flatnonzero(titles.codes == titles.cells.find([name])))
    return f"{name!r} is a title: give the id {some_of(ids)}." if ids else ""


def user_ids(dataset: Dataset, users: Ints) -> list[str]:
    return [user.removeprefix(GUEST) for user in dataset.users.take(users)]


def near_match(wrong: str, names: Iterable[str]) -> str:
    """A hint for a mistyped or partial name, or nothing."""
    spelling, sought = {name.casefold(): name for name in names}, wrong.casefold()
    containing = sorted((name for name in spelling if sought and sought in name), key=len)
    guesses = containing or difflib.get_close_matches(sought, spelling, 1)
    return f"Did you mean {spelling[guesses[0]]!r}?" if guesses else ""
