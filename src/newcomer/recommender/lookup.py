"""From the ids that a caller writes to positions, with a word about those that are unknown."""

from collections.abc import Iterable, Sequence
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
    if isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    names = [str(item) for item in items]
    positions = catalog.items.find(names)
    if unknown := missing(names, positions):
        warn(f"Skipped {role} that the model does not know: {some_of(unknown)}.")
    known: Ints = positions[positions != MISSING]
    return known


def missing(names: Sequence[str], positions: Ints) -> list[str]:
    return list(dict.fromkeys(names[place] for place in np.flatnonzero(positions == MISSING)))


def find_item(catalog: Catalog, item: Id) -> int:
    (position,) = catalog.items.find([str(item)])
    if position == MISSING:
        cure = "Give its id as written in the data, or bring it in with `add`."
        raise InputError(f"the model has no item {str(item)!r}", cure)
    return int(position)


def find_user(dataset: Dataset, user: Id) -> int:
    """The user's position, or `MISSING`. In data with no users, sessions go by their own ids."""
    position, guest = dataset.users.find([str(user), f"{GUEST}{user}"]).tolist()
    is_guest = position == MISSING and guest != MISSING and guest in dataset.named_users()
    return int(guest if is_guest else position)


def user_ids(dataset: Dataset, users: Ints) -> list[str]:
    return [user.removeprefix(GUEST) for user in dataset.users.take(users)]


def candidates(catalog: Catalog, among: OneOrMany | None, exclude: OneOrMany) -> Ints:
    """The items that pass the filters and are not hidden, in ascending order."""
    allowed = np.full(len(catalog), among is None)
    if among is not None:
        allowed[find_items(catalog, among, "items to choose among")] = True
    allowed[find_items(catalog, exclude, "excluded items")] = False
    return np.flatnonzero(allowed & ~catalog.hidden)
