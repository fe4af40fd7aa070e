"""The first stage: from what a caller wrote to profiles and positions. All of it is checked."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from numbers import Integral
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING, Catalog, Table, number_in, values_in
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from, for_argument, some_of, warn
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.core.scorer import Scorer
from newcomer.core.times import EARLIEST_DATE, are_past_dates
from newcomer.numeric.topk import left_out
from newcomer.recommender.context import ModelContext
from newcomer.recommender.filters import where_mask
from newcomer.recommender.interests import with_interests
from newcomer.recommender.query import Among, Id, ListOptions, OneOrMany, Query
from newcomer.recommender.rules import Rules, rules_of

NONE_LEFT_CURE = "Give `repeats` to list liked items again, or use `rank` to order them all."
_NO_ITEMS = np.zeros(0, np.int32)


class ResolvedQuery(NamedTuple):
    """`items` are those that may be listed, in ascending order. A plain list has no `rules`.

    `columns` are those to return with each item. `personal` is None unless it is known in advance.
    """

    options: ListOptions
    people: Profiles
    scorer: Scorer
    items: Ints
    k: int
    rules: Rules | None
    columns: Sequence[str]
    personal: bool | None


def resolve(context: ModelContext, query: ListOptions, items: Ints | None = None) -> ResolvedQuery:
    """Options alone are for a stranger. Given `items` stand in for the query's filters."""
    items, k = _allowed_items(context, query) if items is None else items, checked_length(query.k)
    has_interests = query.interests or query.wish is not None
    scorer = with_interests(context, query) if has_interests else context.scorer
    people, earlier, rules = STRANGER, _NO_ITEMS, None
    if isinstance(query, Query):
        people = _profile(context, query)
        earlier = find_items(context.catalog, query.after, "items of earlier pages")
        if query.among is not None:
            _warn_if_none_is_left(context, people, items, repeats=query.repeats)
    has_rules = (
        (query.fresh, query.diversity) != (0, 0) or query.at_most or query.pin or query.boost
    )
    is_timed = query.repeats and (
        context.now >= EARLIEST_DATE or are_past_dates(people.times).any()
    )
    if has_rules or len(earlier) or context.products is not None or is_timed:
        # A wish or an interest says what is wanted now, whatever else is due.
        due_first = bool(is_timed and not has_interests)
        rules = rules_of(context, query, items, earlier)._replace(due_first=due_first)
    columns = _columns(context, query.columns) if query.columns else ()
    personal = None if scorer is context.scorer else True
    return ResolvedQuery(query, people, scorer, items, k, rules, columns, personal)


def with_rules(context: ModelContext, query: ResolvedQuery, **changes: Any) -> ResolvedQuery:
    """With these fields of its `Rules` changed. It is then reranked, even if it was plain."""
    rules = query.rules or rules_of(context, query.options, query.items, _NO_ITEMS)
    return query._replace(rules=rules._replace(**changes))


def item_ids(given: Among) -> list[str]:
    if isinstance(given, PathLike) or hasattr(given, "columns"):
        from newcomer.data.queries import read_items

        return read_items(given)
    return (
        [str(given)]
        if isinstance(given, str) or not isinstance(given, Iterable)
        else [*map(str, given)]
    )


def checked_length(k: object) -> int:
    if not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k cannot be {k!r}", "Give the list's length, a whole number from 1.")
    return int(k)


def _allowed_items(context: ModelContext, query: ListOptions) -> Ints:
    among, excluded = query.among, find_items(context.catalog, query.exclude, "excluded items")
    if among is None and query.where in (None, {}) and not (query.where_not or len(excluded)):
        return context.visible_items
    allowed = visible = ~context.catalog.hidden
    if query.where is not None:
        allowed = where_mask(context.facets, query.where, visible)
    if query.where_not:
        with for_argument("where_not"):
            allowed = allowed & ~where_mask(context.facets, query.where_not, visible)
    if among is not None:
        chosen = np.zeros_like(allowed)
        chosen[find_items(context.catalog, item_ids(among), "items to choose among")] = True
        allowed &= chosen
    allowed[excluded] = False
    return allowed.nonzero()[0]


def _warn_if_none_is_left(
    context: ModelContext, person: Profiles, items: Ints, *, repeats: bool
) -> None:
    is_out = np.isin(items, left_out(person, repeats=repeats).items)
    if (products := context.products) is not None:
        owned = left_out(person).items
        is_out |= np.isin(products[items], products[owned]) & ~np.isin(items, owned)
    if not len(items):
        warn("No item to choose among may be listed: each is unknown, hidden or filtered out.")
    elif is_out.all():
        warn(f"The person has had all the items to choose among. {NONE_LEFT_CURE}")


@for_argument("columns")
def _columns(context: ModelContext, given: str | Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else [*dict.fromkeys(map(str, given))]
    for name in names:
        context.facets.column(name)
    return names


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
