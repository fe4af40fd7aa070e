"""The rules of a list beyond its filters: caps, variants, pins, boosts and places for new items.

They are checked here, and applied in `rerank.py`.
"""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.errors import InputError, for_argument, some_of, warn
from newcomer.recommender.context import ModelContext
from newcomer.recommender.filters import Facet, where_mask
from newcomer.recommender.query import ListOptions


class Rules(NamedTuple):
    """Items are positions in the catalog."""

    # The items of the earlier pages.
    earlier: list[int]
    # How many items may share each value of a column.
    caps: list[tuple[Facet, int]]
    # For each item, a number that its variants share.
    products: Ints | None
    # Each pinned item's rank, in ascending order of rank.
    pins: dict[int, int]
    # For each item, the logarithm of what it is boosted by.
    boosts: Floats | None
    # The new items, in groups. An earlier group has the first claim to the places of `fresh`.
    new: list[Ints]
    # Is nothing left out, not even what the person has?
    keeps_all: bool = False
    # Does what the person is due to buy again come first?
    due_first: bool = False
    # How many people may get the same item.
    most_people: int | None = None
    # Can a boost be added to a score?
    log_odds: bool = False


def rules_of(context: ModelContext, query: ListOptions, items: Ints, earlier: Ints) -> Rules:
    """For a list of the allowed `items`."""
    for name, share in (("fresh", query.fresh), ("diversity", query.diversity)):
        if not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise InputError(f"{name} cannot be {share!r}", "Give a share from 0 to 1, as 0.2.")
    return Rules(
        earlier.tolist(),
        [] if query.at_most is None else _caps(context, query.at_most),
        context.products,
        _pins(context, query.pin, items) if query.pin else {},
        _boosts(context, query.boost) if query.boost else None,
        _new_items(context, query, items) if query.fresh else [],
        log_odds=context.model.log_odds,
    )


def most_people(item_cap: object, people: int) -> int:
    """How many of the people may get the same item."""
    if isinstance(item_cap, Real) and 0 < (cap := float(item_cap)) < math.inf:
        if cap < 1:
            return max(int(round(cap * people, 6)), 1)
        if cap.is_integer():
            return int(cap)
    cure = "Give a number of people, as 500, or a share of them below 1, as 0.1."
    raise InputError(f"an item cannot be held to {item_cap!r} people", cure)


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


@for_argument("pin")
def _pins(context: ModelContext, pins: object, allowed: Ints) -> dict[int, int]:
    by_rank: dict[int, str] = {}
    for item, rank in _entries("pin", pins, {"item": "s1", "rank": 2}):
        if not isinstance(rank, Integral) or int(rank) < 1:
            raise InputError(f"a pin's rank cannot be {rank!r}", "Give a whole number from 1.")
        if by_rank.setdefault(int(rank), str(item)) != str(item):
            cause = f"{by_rank[int(rank)]!r} and {str(item)!r} are both pinned at rank {rank}"
            raise InputError(cause, "Give each a rank of its own.")
    if len(set(by_rank.values())) < len(by_rank):
        raise InputError("an item is pinned at two ranks", "Give each item once.")
    ranks = {by_rank[rank]: rank for rank in sorted(by_rank)}
    positions = context.catalog.items.find(ranks)
    positions[~np.isin(positions, allowed)] = MISSING
    if skipped := [name for name, item in zip(ranks, positions, strict=True) if item == MISSING]:
        warn(f"Skipped pinned items that are unknown, hidden or filtered out: {some_of(skipped)}.")
    pinned = zip(positions.tolist(), ranks.values(), strict=True)
    return {item: rank for item, rank in pinned if item != MISSING}


@for_argument("boost")
def _boosts(context: ModelContext, boosts: object) -> Floats:
    logs = np.zeros(len(context.catalog))
    for where, by in _entries("boost", boosts, {"where": {"sale": "yes"}, "by": 2}):
        if not (isinstance(by, Real) and 0 < float(by) < math.inf):
            cure = "Give a number above 0: 2 raises the items, and 0.5 lowers them."
            raise InputError(f"items cannot be boosted by {by!r}", cure)
        logs[where_mask(context.facets, where, ~context.catalog.hidden)] += math.log(by)
    return logs


def _entries(name: str, given: object, example: dict[str, object]) -> list[list[Any]]:
    """The values of each of a list of dicts, which have the keys of the `example`."""
    if not isinstance(given, Sequence) or not all(
        isinstance(entry, Mapping) and entry.keys() == example.keys() for entry in given
    ):
        raise InputError(f"{name} cannot be {given!r}", f"Write it as {name}={[example]}.")
    return [[entry[key] for key in example] for entry in given]


def _new_items(context: ModelContext, query: ListOptions, allowed: Ints) -> list[Ints]:
    if not len(context.dataset.profiles.items) and context.is_new.all():
        warn("The model holds no interactions, so every item counts as new.")
    items = allowed[context.is_new[allowed]]
    claims = context.newness[items].astype(np.float64)
    if query.draws is not None and len(items):
        claims = np.asarray(query.draws(context.catalog.items.take(items)), np.float64)
    order = np.argsort(-claims, kind="stable")[: np.count_nonzero(claims > 0)]
    return np.split(items[order], np.flatnonzero(np.diff(claims[order])) + 1)
