"""One person's profile, from what the model knows of them and what the caller adds."""

from collections.abc import Mapping

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from, concerning, some_of, warn
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.table import Table, number_in, values_in
from newcomer.recommender.lookup import Id, OneOrMany, find_items


def profile_of(
    dataset: Dataset,
    user: Id | Profiles | None,
    liked: OneOrMany,
    disliked: OneOrMany,
    attributes: Mapping[str, object],
) -> Profiles:
    """`user` is a profile where the caller keeps people itself, as the service does."""
    cells = known_cells(dataset.profiles.attributes, attributes) if attributes else Table(1)
    given = _given(dataset, liked, disliked, cells)
    adds_nothing = not (len(given.items) or given.attributes.columns)
    if isinstance(user, Profiles):
        return user if adds_nothing else user.followed_by(given)
    position = MISSING if user is None else dataset.find_users([str(user)])[0]
    if position == MISSING:
        if user is not None and adds_nothing:
            warn(f"The model does not know the user {str(user)!r}, and takes them for a stranger.")
        return given
    known = dataset.profiles.take(np.array([position]))
    return known if adds_nothing else known.followed_by(given)


def _given(dataset: Dataset, liked: OneOrMany, disliked: OneOrMany, cells: Table) -> Profiles:
    """On a rating scale, a like is the highest rating and a dislike the lowest."""
    likes = find_items(dataset.catalog, liked, "liked items")
    dislikes = find_items(dataset.catalog, disliked, "disliked items")
    if both := set(likes.tolist()) & set(dislikes.tolist()):
        names = some_of([dataset.catalog.items[item] for item in sorted(both)])
        cause = f"{names} cannot be both liked and disliked"
        raise InputError(cause, "Give each item once.").concerning("disliked")
    items, scale = np.concatenate([dislikes, likes]), dataset.scale
    low, high = (scale.low, scale.high) if scale else (np.nan, np.nan)
    opinions = np.array([DISLIKE] * len(dislikes) + [LIKE] * len(likes), np.int8)
    ratings = np.array([low] * len(dislikes) + [high] * len(likes), np.float32)
    weights, times = np.array([1] * len(items), np.float32), np.array([np.nan] * len(items))
    return Profiles(np.array([0, len(items)]), items, opinions, ratings, weights, times, cells)


@concerning("attributes")
def known_cells(known: Table, attributes: Mapping[str, object]) -> Table:
    """One row, of those attributes that are columns of `known`."""
    cells, spelling = {}, {name.casefold(): name for name in known.columns}
    for given, value in attributes.items():
        name = given if given in known.columns else spelling.get(given.casefold(), given)
        if name not in known.columns:
            cure = choose_from(name, known.columns) if known.columns else "It was given none."
            warn(f"Skipped the attribute {name!r}, which the model does not know. {cure}")
            continue
        column, cell = known.columns[name], written(value)
        if column.kind == "number" and cell and np.isnan(number_in(cell)):
            raise InputError(f"the attribute {name} cannot be {cell!r}", "Give a number.")
        # A federated model holds no values to compare with.
        if column.kind == "category" and column.cells and cell not in column.cells:
            seen = dict.fromkeys(value for old in column.cells for value in values_in(old))
            if new := [value for value in values_in(cell) if value not in seen]:
                others = f"Others have {some_of(list(seen))}." if seen else ""
                warn(f"No known user has {some_of(new)} as their {name}. {others}".rstrip())
        cells[name] = cell
    return Table.of(cells)


def written(value: object) -> str:
    """As it would stand in users.csv."""
    if isinstance(value, list | tuple):
        return "|".join(map(written, value))
    return "" if value is None or value != value else str(value)
