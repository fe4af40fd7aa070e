"""Which items may be in a list. It is settled before any is scored."""

import math
import re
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

# A third dot starts the upper end, as in .5...9. After a whole number it could belong to either.
_RANGE_TO_FRACTION = re.compile(r"([-+]?\d*\.\d+)?\s*\.\.\.\d+")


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
    if ".." in text and (facet.kind == "number" or not _has_ellipsis(text)):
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
        values, in_use = np.zeros(len(facet.values), bool), facet.uses_among(shown) > 0
        for each in wanted:
            values |= (meant := values_meant(facet, each))
            if not (meant & in_use).any():
                hint = _hint(facet, in_use, each)
                remarks.append(f"No item has the {facet.name} {each!r}. {hint}")
        passing = passing & facet.holders(values)
        filters.append(f"{facet.name}={'|'.join(map(str, wanted))}")
    if filters and not passing.any():
        remarks.insert(0, f"No item passes the filter {' and '.join(filters)}.")
    if remarks:
        warn(" ".join(remark.rstrip() for remark in remarks[:3]))
    return passing


def _hint(facet: Facet, in_use: Flags, given: object) -> str:
    if not in_use.any():
        return "The column is empty."
    if facet.kind == "number":
        numbers = facet.numbers[in_use]
        return f"It runs from {numbers.min():.10g} to {numbers.max():.10g}."
    values = facet.values.take(np.flatnonzero(in_use))
    return near_match(str(given), values) or f"Items have {some_of(values)}."


def _is_pair(given: object) -> bool:
    """Is it `(low, high)`, where None is an open end?"""
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    return all(end is None or isinstance(end, Real) for end in given)


def _between(facet: Facet, text: str) -> Flags:
    start, _, end = map(str.strip, text.partition(".."))
    low, high = _end(start, -math.inf), _end(end, math.inf)
    if math.isnan(low) or math.isnan(high) or _has_ellipsis(text):
        what = "not a" if facet.kind == "number" else f"neither a value of {facet.name} nor a"
        cure = "Write a range with two dots, as in 10..20 or 0..0.9, or leave one end out."
        raise InputError(f"{text!r} is {what} range of numbers", cure)
    if low > high:
        cure = f"Give the lower end first: {facet.name}={end}..{start}."
        raise InputError(f"the range {text} runs backwards", cure)
    if facet.values and np.isnan(facet.numbers).all():
        cure = f"Give one of its values, such as {some_of(facet.values.names, most=3)}."
        raise InputError(f"{facet.name} holds no numbers, so it has no range {text}", cure)
    return (low <= facet.numbers) & (facet.numbers <= high)


def _has_ellipsis(text: str) -> bool:
    return "..." in text and not _RANGE_TO_FRACTION.fullmatch(text)


def _end(text: str, unbounded: float) -> float:
    return unbounded if text in ("", str(unbounded)) else number_in(text)
