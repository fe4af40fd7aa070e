"""Ragged rows as rectangles, in batches of nearly one length so that little is padding."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from newcomer.core.arrays import Ints, places_in_row, rows_of

# Short rows share a batch whatever their lengths, since a batch has a cost of its own.
_SLACK, _SHORT = 1.4, 32


def padded(starts: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """Rows × the longest length, which is at least one, filled up with zeros."""
    rectangle = np.zeros((len(starts) - 1, np.diff(starts).max(initial=1)), values.dtype)
    rectangle[rows_of(starts), places_in_row(starts)] = values
    return rectangle


def by_length(lengths: Ints, most_rows: int, most_cells: int) -> Iterator[Ints]:
    """Every row once. With no rows at all there is still one batch, an empty one."""
    order = np.argsort(lengths, kind="stable")
    ascending, start = lengths[order], 0
    if not len(order):
        yield order
    while start < len(order):
        longest = int(ascending[start] * _SLACK) + _SHORT
        room = max(min(most_rows, most_cells // longest), 1)
        end = min(int(np.searchsorted(ascending, longest, side="right")), start + room)
        yield order[start:end]
        start = end
