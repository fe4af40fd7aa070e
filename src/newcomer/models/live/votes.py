"""The table in which sources add up their votes for one person's list."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints
from newcomer.numeric.jit import inner, kernel, typed

# The most items that get a column with a vote. Votes for any more are lost.
_WIDEST = 16_000


class Votes(NamedTuple):
    """Sources × columns. `columns` has each item's, and `items` each column's.

    In a large catalog, an item gets a column with its first vote, so that the work does not grow
    with the catalog. Column 0 is for the items that have none, and `used[0]` is the next free one.
    In a table that `is_whole`, each item has the column after its own number.
    """

    table: Floats
    columns: Ints
    items: Ints
    used: Ints
    is_whole: bool


class Csr(NamedTuple):
    """A sparse matrix, as kernels take it."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Csr":
        return cls(
            typed(matrix.indptr, "i4"), typed(matrix.indices, "i4"), typed(matrix.data, "f4")
        )


@kernel()
def empty_votes(sources: int, item_count: int, first: Ints) -> Votes:
    """The distinct items `first` have columns from the start."""
    width = max(min(_WIDEST, item_count), len(first)) + 1
    columns, items = np.zeros(item_count, np.int32), np.zeros(width, np.int32)
    is_whole = len(first) == item_count
    for place, item in enumerate(first):
        columns[np.uint32(item)], items[place + 1] = place + 1, item
        is_whole &= item == place
    table, used = np.zeros((sources, width), np.float32), np.full(1, len(first) + 1)
    return Votes(table, columns, items, used, is_whole)


@inner(inline=True)
def column_of(votes: Votes, item: int) -> np.uint32:
    """Unsigned, which spares the check for a negative position."""
    _, columns, items, used, is_whole = votes
    if is_whole:
        return np.uint32(item + 1)
    column = columns[np.uint32(item)]
    if column == 0 and used[0] < len(items):
        column = columns[item] = used[0]
        items[column] = item
        used[0] += 1
    return np.uint32(column)


@inner()
def add_votes(votes: Votes, row: int, matrix: Csr, voters: Ints, weights: Floats) -> None:
    """Add the weighted sum of the voters' rows of the matrix."""
    totals, (starts, others, values) = votes.table[row], matrix
    for place in range(len(voters) - 1, -1, -1):
        voter, weight = voters[place], weights[place]
        if weight > 0 and voter < len(starts) - 1:
            for cell in range(np.uint64(starts[voter]), np.uint64(starts[voter + 1])):
                totals[column_of(votes, others[cell])] += weight * values[cell]


@kernel(fastmath=True)
def greatest(values: Floats, count: int) -> Ints:
    """The places of up to `count` of the greatest positive values, by halving a threshold."""
    low, high, above = np.float32(0), np.float32(0), np.int32(0)
    for n in range(len(values)):
        high = max(high, values[n])
    for _ in range(16 if len(values) > count else 0):
        middle, above = (low + high) * np.float32(0.5), np.int32(0)
        for n in range(len(values)):
            above = np.int32(above + np.int32(values[n] > middle))
        low, high = (middle, high) if above >= count else (low, middle)
        if above == count:
            break
    places, found = np.empty(len(values) + 1, np.int64), np.uint64(0)
    for least, most in ((high, np.float32(3e38)), (low, high)):
        for n in range(len(values)):
            if (values[n] > least) & (values[n] <= most):
                places[found], found = n, found + np.uint64(1)
    return places[: min(np.int64(found), count)]
