"""The first stage: from what a caller wrote to profiles and positions. All of it is checked."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from numbers import Integral, Real
from os import PathLike
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING, Catalog, Table, number_in, values_in
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from, for_argument, some_of, warn
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.scorer import Scorer
from newcomer.recommender.context import ModelContext
from newcomer.recommender.filters import Facet, where_mask
from newcomer.recommender.interests import with_interests
from newcomer.recommender.query import Id, ListOptions, OneOrMany, Query

# Reranking chooses from at least this many candidates, or this many for each place.
FEWEST_CANDIDATES, _CANDIDATES_A_PLACE = 100, 5
_NO_ITEMS = np.zeros(0, np.int32)


class ResolvedQuery(NamedTuple):
    """`items` are those that may be listed, in ascending order. They are split into `sources`,
    each of which gives its best `depth`. `personal` is None unless it is known in advance.
    """

    options: ListOptions
    people: Profiles
    scorer: Scorer
    items: Ints
    k: int
    sources: list[Ints]
    depth: int
    caps: list[tuple[Facet, int]]
    reranks: bool
    personal: bool | None


def resolve(context: ModelContext, query: ListOptions) -> ResolvedQuery:
    """Options alone are for a stranger."""
    items, k = _allowed_items(context, query), checked_length(query.k)
    has_interests = query.interests or query.wish is not None
    scorer = with_interests(context, query) if has_interests else context.scorer
    for name, share in (("fresh", query.fresh), ("diversity", query.diversity)):
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"{name} cannot be {share!r}", "Give a share from 0 to 1, as 0.2.")
    if query.fresh and not len(context.dataset.profiles.items):
        warn("The model holds no interactions, so every item counts as new.")
    caps = [] if query.at_most is None else _caps(context, query.at_most)
    reranks = bool(query.fresh or query.diversity or caps)
    sources = (
        [items[~context.is_new[items]], items[context.is_new[items]]] if query.fresh else [items]
    )
    depth = max(FEWEST_CANDIDATES, _CANDIDATES_A_PLACE * min(k, len(items))) if reranks else k
    people = _profile(context, query) if isinstance(query, Query) else STRANGER
    personal = None if scorer is context.scorer else True
    return ResolvedQuery(query, people, scorer, items, k, sources, depth, caps, reranks, personal)


def checked_length(k: object) -> int:
    if not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k cannot be {k!r}", "Give the list's length, a whole number from 1.")
    return int(k)


def _allowed_items(context: ModelContext, query: ListOptions) -> Ints:
    among, excluded = query.among, find_items(context.catalog, query.exclude, "excluded items")
    if among is None and query.where is None and not len(excluded):
        return context.visible_items
    allowed = ~context.catalog.hidden
    if query.where is not None:
        allowed = where_mask(context.facets, query.where, allowed)
    if isinstance(among, PathLike) or hasattr(among, "columns"):
        from newcomer.data.queries import read_items

        among = read_items(among)
    if among is not None:
        chosen = np.zeros_like(allowed)
        chosen[find_items(context.catalog, among, "items to choose among")] = True
        allowed &= chosen
    allowed[excluded] = False
    return allowed.nonzero()[0]


@for_argument("at_most")
def _caps(context: ModelContext, at_most: Mapping[str, int]) -> list[tuple[Facet, int]]:
    if not isinstance(at_most, Mapping):
        cure = "Give columns and their limits, as in at_most={'genre': 2}."
        raise InputError(f"at_most cannot be {at_most!r}", cure)
    for name, most in at_most.items():
        if not isinstance(most, Integral) or most < 1:
            cause = f"a list cannot be held to {most!r} items for each {name}"
            raise InputError(cause, "Give a whole number from 1.")
    return [(context.facets[str(name)], int(most)) for name, most in at_most.items()]


def _profile(context: ModelContext, query: Query) -> Profiles:
    """What the model knows of the user, followed by what the query says."""
    dataset, user = context.dataset, query.user
    if query.attributes and not context.model.reads_user_attributes:
        warn(f"The model {context.model.name} makes no use of a person's attributes.")
    given = _given_profile(dataset, query)
    if user is None:
        return given
    if not isinstance(user, Profiles):
        if (position := dataset.find_users([name := str(user)]))[0] == MISSING:
            if given is STRANGER:
                warn(f"The model does not know the user {name!r}, and takes them for a stranger.")
            return given
        user = dataset.profiles.take(position)
    return user if given is STRANGER else user.followed_by(given)


def _given_profile(dataset: Dataset, query: Query) -> Profiles:
    """On a rating scale, a like is the highest rating and a dislike the lowest."""
    known, scale = dataset.profiles.attributes, dataset.scale
    cells = parse_attributes(known, query.attributes) if query.attributes else Table(1)
    likes = find_items(dataset.catalog, query.liked, "liked items")
    dislikes = find_items(dataset.catalog, query.disliked, "disliked items")
    if not (len(likes) or len(dislikes) or cells.columns):
        return STRANGER
    if both := set(dislikes.tolist()).intersection(likes.tolist()):
        names = some_of([dataset.catalog.items[item] for item in sorted(both)])
        cause = f"{names} cannot be both liked and disliked"
        raise InputError(cause, "Give each item once.").for_argument("disliked")
    items = np.concatenate([dislikes, likes])
    low, high = (scale.low, scale.high) if scale else (np.nan, np.nan)
    opinions = np.array([DISLIKE] * len(dislikes) + [LIKE] * len(likes), np.int8)
    ratings = np.array([low] * len(dislikes) + [high] * len(likes), np.float32)
    weights, times = np.array([1.0] * len(items), np.float32), np.array([np.nan] * len(items))
    said = opinions, ratings, weights, times, np.zeros(len(items), np.int8)
    return Profiles(np.array([0, len(items)]), items, *said, cells)


@for_argument("attributes")
def parse_attributes(known: Table, attributes: Mapping[str, object]) -> Table:
    """One row, of those attributes that are columns of `known`."""
    cells = {}
    for given, value in attributes.items():
        if (name := known.column_called(given)) is None:
            cure = choose_from(given, known.columns) if known.columns else "It was given none."
            warn(f"Skipped the attribute {given!r}, which the model does not know. {cure}")
            continue
        column, cell = known.columns[name], to_cell(value)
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


def to_cell(value: object) -> str:
    """As it would stand in users.csv."""
    if isinstance(value, list | tuple):
        return "|".join(map(to_cell, value))
    return "" if value is None or value != value else str(value)


def find_items(catalog: Catalog, items: OneOrMany, role: str) -> Ints:
    """The positions of the known items, in the order given."""
    if isinstance(items, tuple) and not items:
        return _NO_ITEMS
    if isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    names = [*map(str, items)]
    positions = catalog.items.find(names)
    if MISSING not in positions.tolist():
        return positions
    unknown = missing(names, positions)
    hint = _id_hint(catalog, unknown[0])
    warn(f"Skipped {role} that the model does not know: {some_of(unknown)}. {hint}".rstrip())
    return positions.compress(positions != MISSING)


def find_item(catalog: Catalog, item: Id) -> int:
    (position,) = catalog.items.find([name := str(item)])
    if position == MISSING:
        cure = "Give its id as written in the data, or bring it in with `add`."
        raise InputError(f"the model has no item {name!r}", _id_hint(catalog, name) or cure)
    return int(position)


def missing(names: Sequence[str], positions: Ints) -> list[str]:
    return list(dict.fromkeys(compress(names, positions == MISSING)))


def _id_hint(catalog: Catalog, name: str) -> str:
    """For someone who gave a title or an entity in place of an id."""
    if name in catalog.entities:
        return f"{name!r} is an entity, which can be given as an interest."
    titles = catalog.attributes.columns.get("title")
    if titles is None or name not in titles.cells:
        return ""
    ids = catalog.items.take(np.flatnonzero(titles.codes == titles.cells.find([name])))
    return f"{name!r} is a title: give the id {some_of(ids)}." if ids else ""
