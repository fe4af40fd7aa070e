"""Names for array types, and arithmetic on ragged rows.

Ragged rows are kept as in a CSR matrix: row `r` is `values[starts[r]:starts[r + 1]]`.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def starts_of(lengths: Ints) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def lengths_of(starts: Ints) -> Ints:
    """`np.diff`, whose own checks take longer than the work does for one person."""
    return starts[1:] - starts[:-1]


def rows_of(starts: Ints) -> Ints:
    """The row that each value lies in."""
    return np.arange(len(starts) - 1).repeat(lengths_of(starts))


def places_in_row(starts: Ints) -> Ints:
    """How many values come before each value in its own row."""
    return np.arange(starts[-1]) - starts[:-1].repeat(lengths_of(starts))


def take_rows(starts: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen rows once laid end to end, and where their values are now."""
    lengths = starts[rows + 1] - starts[rows]
    taken = starts_of(lengths)
    return taken, (starts[rows] - taken[:-1]).repeat(lengths) + np.arange(taken[-1])


def isin_sorted(values: NDArray[np.integer[Any]], ascending: NDArray[np.integer[Any]]) -> Mask:
    """`np.isin`, for a list that is sorted already and not empty."""
    found: Mask = ascending.take(np.searchsorted(ascending, values), mode="clip") == values
    return found
