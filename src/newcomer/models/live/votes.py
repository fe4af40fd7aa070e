"""The table in which sources add up their votes for one person's list."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.jit import njit_uncounted

# The most items that get a column in a large catalog. Votes for any more are lost.
_WIDEST = 16_000


class Votes(NamedTuple):
    """Sources × columns. `columns` has each item's, and `items` each column's.

    In a large catalog, an item gets a column with its first vote, so that the work does not grow
    with the catalog. Column 0 is for the items that have none, and `used[0]` is the next free one.
    """

    table: Floats
    columns: Ints
    items: Ints
    used: Ints

    @classmethod
    def for_all(cls, sources: int, item_count: int) -> "Votes":
        numbers = _numbers(item_count + 2)
        table = np.zeros((sources, item_count + 1), np.float32)
        return cls(table, numbers[2:], numbers[:-1], np.array([item_count + 1]))

    @classmethod
    def for_some(cls, sources: int, item_count: int, first: Ints) -> "Votes":
        """The distinct items `first` have columns from the start."""
        width = max(min(_WIDEST, item_count), len(first)) + 1
        columns, items = np.zeros(item_count, np.int32), np.zeros(width, np.int32)
        columns[first], items[1 : len(first) + 1] = np.arange(1, len(first) + 1), first
        table = np.zeros((sources, width), np.float32)
        return cls(table, columns, items, np.array([len(first) + 1]))

    def add(self, row: int, table: sparse.csr_array, voters: Ints, weights: Floats) -> None:
        """From `row` on, one for each row of `weights`: the weighted sum of the voters' rows."""
        _add(self, row, table.indptr, table.indices, table.data, voters, weights)


@lru_cache(maxsize=2)
def _numbers(count: int) -> Ints:
    return np.arange(-1, count - 1, dtype=np.int32)


@njit_uncounted(cache=True, forceinline=True)
def column_of(columns: Ints, items: Ints, used: Ints, item: int) -> int:
    # Unsigned positions spare the check for negative ones.
    column = columns[np.uint32(item)]
    if column == 0 and used[0] < len(items):
        column = columns[item] = used[0]
        items[column] = item
        used[0] += 1
    return np.uint32(column)  # type: ignore[return-value]


@njit_uncounted(cache=True, nogil=True)
def _add(
    votes: Votes, row: int, starts: Ints, others: Ints, cells: Floats, voters: Ints, weights: Floats
) -> None:
    table, columns, items, used = votes
    for number in range(len(weights)):
        totals = table[row + number]
        for place in range(len(voters) - 1, -1, -1):
            voter, weight = voters[place], weights[number, place]
            if weight > 0 and voter < len(starts) - 1:
                for cell in range(np.uint64(starts[voter]), np.uint64(starts[voter + 1])):
                    totals[column_of(columns, items, used, others[cell])] += weight * cells[cell]


@njit(cache=True, nogil=True, fastmath=True)
def greatest(values: Floats, count: int) -> Ints:
    """The places of up to `count` of the greatest positive values, by halving a threshold."""
    low, high = np.float32(0), values.max() if len(values) else np.float32(0)
    for _ in range(16 if len(values) > count else 0):
        middle, above = (low + high) * np.float32(0.5), 0
        for n in range(len(values)):
            above += values[n] > middle
        low, high = (middle, high) if above >= count else (low, middle)
    places, found = np.empty(len(values) + 1, np.int64), 0
    for least, most in ((high, np.float32(3e38)), (low, high)):
        for n in range(len(values)):
            places[found] = n
            found += (values[n] > least) & (values[n] <= most)
    return places[: min(found, count)]
