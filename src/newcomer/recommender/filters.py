"""Which items may be in a list. It is settled before any is scored."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import TypeAlias

import numpy as np

from newcomer.core.arrays import Flags, Ints
from newcomer.core.errors import InputError, concerning, some_of, warn
from newcomer.core.table import number_in, values_in
from newcomer.recommender.digest import Digest
from newcomer.recommender.facets import Facet, Facets
from newcomer.recommender.lookup import OneOrMany, find_items, near_match

# Ids, or a path or a frame with the column `item`.
Among: TypeAlias = OneOrMany | PathLike[str] | None
# For each column a value, a range, or a list of those.
Where: TypeAlias = Mapping[str, object] | None


def candidates(digest: Digest, among: Among, exclude: OneOrMany, where: Where) -> Ints:
    """The items that pass the filters and are not hidden, in ascending order."""
    catalog = digest.dataset.catalog
    excluded = find_items(catalog, exclude, "excluded items")
    if among is None and where is None and not len(excluded):
        return digest.shown
    allowed = ~catalog.hidden
    if where is not None:
        allowed = _passing(digest.facets, where, allowed)
    if isinstance(among, PathLike) or hasattr(among, "columns"):
        from newcomer.data.queries import read_items

        among = read_items(among)
    if among is not None:
        chosen = np.zeros_like(allowed)
        chosen[find_items(catalog, among, "items to choose among")] = True
        allowed &= chosen
    allowed[excluded] = False
    return allowed.nonzero()[0]


def alternatives(given: object) -> list[object]:
    """The values and ranges that are given for one column."""
    if isinstance(given, str | Mapping) or _is_pair(given) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def values_meant(facet: Facet, given: object) -> Flags:
    """The values of a column that one value or range stands for."""
    if isinstance(given, tuple) and _is_pair(given):
        return _between(facet, "..".join("" if end is None else str(end) for end in given))
    if given is None or isinstance(given, Mapping | list | tuple) or not str(given).strip():
        cure = "Give a value, a list of values, or a range such as 10..20."
        raise InputError(f"{facet.name} cannot be compared with {given!r}", cure)
    text = str(given).strip()
    if facet.kind != "number" and (written := facet.spelled(text)).any():
        return written
    if facet.kind != "text" and "|" in text and (parts := values_in(text)):
        return np.asarray(np.any([values_meant(facet, part) for part in parts], axis=0))
    if ".." in text and (facet.kind == "number" or "..." not in text):
        return _between(facet, text)
    if facet.kind == "number" and math.isnan(number_in(text)):
        cure = "Give a number, or a range such as 10..20."
        raise InputError(f"{facet.name} holds numbers, and cannot be {text!r}", cure)
    # Codes such as 007 and 7 stay apart, unless the caller gave a real number.
    is_number = facet.kind == "number" or isinstance(given, Real)
    return np.asarray(facet.numbers == (number_in(text) if is_number else math.nan))


@concerning("where")
def _passing(facets: Facets, where: Mapping[str, object], shown: Flags) -> Flags:
    if not isinstance(where, Mapping):
        cure = "Give columns and their values, as in where={'genre': 'scifi'}."
        raise InputError(f"where cannot be {where!r}", cure)
    passing, remarks, filters = shown, [], []
    for name, given in where.items():
        facet, wanted = facets[str(name)], alternatives(given)
        values = np.zeros(len(facet.values), bool)
        for each in wanted:
            values |= (meant := values_meant(facet, each))
            if not meant.any():
                remarks.append(f"No item has the {facet.name} {each!r}. {_hint(facet, each)}")
        passing = passing & facet.holders(values)
        filters.append(f"{facet.name}={'|'.join(map(str, wanted))}")
    if filters and not passing.any():
        remarks.insert(0, f"No item passes the filter {' and '.join(filters)}.")
    if remarks:
        warn(" ".join(remark.rstrip() for remark in remarks[:3]))
    return passing


def _hint(facet: Facet, given: object) -> str:
    if not facet.values:
        return "The column is empty."
    if facet.kind == "number":
        return f"It runs from {facet.numbers.min():.10g} to {facet.numbers.max():.10g}."
    return near_match(str(given), facet.values) or f"Items have {some_of(facet.values.names)}."


def _is_pair(given: object) -> bool:
    """Is it `(low, high)`, where None is an open end?"""
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    return all(end is None or isinstance(end, Real) for end in given)


def _between(facet: Facet, text: str) -> Flags:
    start, _, end = map(str.strip, text.partition(".."))
    low, high = _end(start, -math.inf), _end(end, math.inf)
    if math.isnan(low) or math.isnan(high) or "..." in text:
        what = "not a" if facet.kind == "number" else f"neither a value of {facet.name} nor a"
        cure = f"Write a range as {facet.name}=10..20, or leave one end out."
        raise InputError(f"{text!r} is {what} range of numbers", cure)
    if low > high:
        cure = f"Give the lower end first: {facet.name}={end}..{start}."
        raise InputError(f"the range {text} runs backwards", cure)
    if facet.values and np.isnan(facet.numbers).all():
        cure = f"Give one of its values, such as {some_of(facet.values.names, most=3)}."
        raise InputError(f"{facet.name} holds no numbers, so it has no range {text}", cure)
    return (low <= facet.numbers) & (facet.numbers <= high)


def _end(text: str, unbounded: float) -> float:
    return unbounded if text in ("", str(unbounded)) else number_in(text)
