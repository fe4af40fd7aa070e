"""The columns of items.csv, indexed by value, and the filters on them."""

import difflib
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import chain
from numbers import Real

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask, rows_of, starts_of, take_rows
from newcomer.core.catalog import Column, Ids, Kind, Table, number_in, values_in
from newcomer.core.errors import InputError, choose_from, for_argument, some_of, warn

# A third dot starts the upper end, as in .5...9. After a whole number it could belong to either.
_RANGE_TO_FRACTION = re.compile(r"([-+]?\d*\.\d+)?\s*\.\.\.\d+")


class Facet:
    """One column. Item `i` has the `values` at `codes[starts[i]:starts[i + 1]]`.

    Spellings with the same `normalised_value` are one value, which goes by the commonest.
    """

    def __init__(self, name: str, column: Column) -> None:
        self.name, self.kind = name, column.kind
        cells, rows = column.distinct()
        each = [_values(column.kind, cell) for cell in cells]
        uses = Counter[str]()
        for held, count in zip(each, np.bincount(rows).tolist(), strict=True):
            for value in held:
                uses[value] += count
        key_of = {value: normalised_value(value) for value in uses}
        spellings = dict.fromkeys(key_of.values(), "")
        for value, _ in reversed(uses.most_common()):
            spellings[key_of[value]] = value
        self.keys, self.values = Ids(tuple(spellings)), Ids(tuple(spellings.values()))
        each = [[*dict.fromkeys(key_of[value] for value in held)] for held in each]
        self.starts, places = take_rows(starts_of(np.array([len(v) for v in each], np.int64)), rows)
        self.codes = self.keys.find(chain.from_iterable(each))[places]
        self._owners = rows_of(self.starts)
        # How many items have each value.
        self.uses = np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a number, or NaN."""
        return np.array([number_in(value) for value in self.values], np.float64)

    def uses_among(self, items: Mask) -> Ints:
        """How many of the flagged items have each value."""
        return np.bincount(self.codes[items[self._owners]], minlength=len(self.values))

    def spelled(self, text: str) -> Mask:
        """The value that is written so, in any letter case."""
        return np.asarray(np.arange(len(self.values)) == self.keys.find([normalised_value(text)]))

    def items_with(self, values: Mask) -> Mask:
        """The items that have any of the flagged values."""
        items = np.zeros(len(self.starts) - 1, bool)
        items[self._owners[values[self.codes]]] = True
        return items

    def codes_of(self, item: int) -> Ints:
        return self.codes[self.starts[item] : self.starts[item + 1]]


class Facets:
    """Each column is indexed when it is first asked for."""

    def __init__(self, table: Table) -> None:
        self.table, self._indexed = table, dict[str, Facet]()

    def get(self, given: str) -> Facet | None:
        return None if self.table.column_called(given) is None else self[given]

    def __getitem__(self, given: str) -> Facet:
        if (name := self.column(given)) not in self._indexed:
            self._indexed[name] = Facet(name, self.table.columns[name])
        return self._indexed[name]

    def column(self, name: str) -> str:
        """The table's own spelling of the name."""
        if (spelled := self.table.column_called(name)) is not None:
            return spelled
        none = "They have none: give the model an items.csv, with `fit` or `add`."
        cure = choose_from(name, self.table.columns) if self.table.columns else none
        raise InputError(f"the items have no column {name!r}", cure)

    def categories(self) -> list[Facet]:
        return [self[name] for name, col in self.table.columns.items() if col.kind == "category"]


def normalised_value(value: str) -> str:
    """Without what a reader takes for no difference: letter case, spacing and Unicode's forms."""
    return " ".join(unicodedata.normalize("NFD", value).casefold().split())


def _values(kind: Kind, cell: str) -> list[str]:
    if kind == "category":
        return values_in(cell)
    if kind == "number":
        return [] if math.isnan(number := number_in(cell)) else [repr(number)]
    return [cell.strip()] if cell.strip() else []


@for_argument("where")
def where_mask(facets: Facets, where: Mapping[str, object], shown: Mask) -> Mask:
    """Those of the `shown` items that have one of the given values in each column."""
    if not isinstance(where, Mapping):
        cure = "Give columns and their values, as in where={'genre': 'scifi'}."
        raise InputError(f"where cannot be {where!r}", cure)
    passed, remarks, filters = shown, [], []
    for name, given in where.items():
        facet, wanted = facets[str(name)], alternatives(given)
        values, in_use = np.zeros(len(facet.values), bool), facet.uses_among(shown) > 0
        for each in wanted:
            values |= (meant := matching_values(facet, each))
            if not (meant & in_use).any():
                hint = _hint(facet, in_use, each)
                remarks.append(f"No item has the {facet.name} {each!r}. {hint}")
        passed = passed & facet.items_with(values)
        filters.append(f"{facet.name}={'|'.join(map(str, wanted))}")
    if filters and not passed.any():
        remarks.insert(0, f"No item passes the filter {' and '.join(filters)}.")
    if remarks:
        warn(" ".join(remark.rstrip() for remark in remarks[:3]))
    return passed


def alternatives(given: object) -> list[object]:
    """The values and ranges that are given for one column."""
    if isinstance(given, str | Mapping) or _is_pair(given) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def matching_values(facet: Facet, given: object) -> Mask:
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
        return np.asarray(np.any([matching_values(facet, part) for part in parts], axis=0))
    if ".." in text and (facet.kind == "number" or not _has_ellipsis(text)):
        return _between(facet, text)
    if facet.kind == "number" and math.isnan(number_in(text)):
        cure = "Give a number, or a range such as 10..20."
        raise InputError(f"{facet.name} holds numbers, and cannot be {text!r}", cure)
    # Codes such as 007 and 7 stay apart, unless the caller gave a real number.
    is_number = facet.kind == "number" or isinstance(given, Real)
    return np.asarray(facet.numbers == (number_in(text) if is_number else math.nan))


def near_match(wrong: str, names: Iterable[str]) -> str:
    """A hint for a mistyped or partial name, or nothing."""
    spelling, sought = {name.casefold(): name for name in names}, wrong.casefold()
    containing = sorted((name for name in spelling if sought and sought in name), key=len)
    guesses = containing or difflib.get_close_matches(sought, spelling, 1)
    return f"Did you mean {spelling[guesses[0]]!r}?" if guesses else ""


def _hint(facet: Facet, in_use: Mask, given: object) -> str:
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


def _between(facet: Facet, text: str) -> Mask:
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
