"""Timestamps as seconds since 1970, or as plain numbers where their unit is unclear."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats
from newcomer.data.cells import as_numbers, trimmed
from newcomer.data.sheet import Sheet

# The years 1990 to 2100. A column that falls here once divided by a unit is in that unit.
_EPOCH_SECONDS = (6.3e8, 4.1e9)
_TICKS_A_SECOND = (1e3, 1e6, 1e9)
# Before the year 1000, a date is a two-digit year that was read as a whole one.
_EARLIEST = -3.06e10

_CLEAR_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%a, %d %B %Y"),
)
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
_ZONES = ("", "%#z", " %#z", " UTC", " GMT")
_CURE = "Write every time like 2024-01-31 or 2024-01-31 14:05:09, or every time as a number."


def times_in(sheet: Sheet, column: str) -> Floats:
    """NaN for an empty cell. A time with no zone is taken as UTC."""
    numbers, unreadable = as_numbers(sheet, column)
    if unreadable.sum() > numbers.count():
        return _dates_in(sheet, column)
    sheet.refuse(column, unreadable, "is not a time like the others", _CURE)
    times: Floats = numbers.to_numpy()
    given = times[~np.isnan(times)]
    typical = np.median(given[:: 1 + len(given) // 1000]) if len(given) else 0
    for ticks in _TICKS_A_SECOND:
        if _EPOCH_SECONDS[0] <= typical / ticks <= _EPOCH_SECONDS[1]:
            return times / ticks
    return times


def span_in_words(times: Floats) -> str:
    given = times[~np.isnan(times)]
    if not len(given):
        return "none, so the order of the rows stands in for it"
    first, last = given.min(), given.max()
    if _EPOCH_SECONDS[0] <= first and last <= _EPOCH_SECONDS[1]:
        return " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in (first, last))
    return f"numbers from {first:.15g} to {last:.15g}, which give the order"


def _dates_in(sheet: Sheet, column: str) -> Floats:
    cells = trimmed(sheet, column)
    clear, unread = _parsed(cells, _CLEAR_DATES + _DAY_FIRST)
    if not cells.str.contains(r"^\d\d?[/-]\d").any():
        readings = [(clear, unread)]
    else:
        readings = [(clear, unread), _parsed(cells, _CLEAR_DATES + _MONTH_FIRST)]
    whole = [times for times, unread in readings if unread is None]
    if not whole:
        row = max(unread or 0 for _, unread in readings)
        wrong = pl.Series(np.arange(len(cells)) == row)
        sheet.refuse(column, wrong, "is not a date, or not spelled like the others", _CURE)
    differs = pl.Series(np.nan_to_num(whole[0]) != np.nan_to_num(whole[-1]))
    sheet.refuse(column, differs, "may have its day or its month first", _CURE)
    return whole[0]


def _parsed(cells: pl.Series, dates: Sequence[str]) -> tuple[Floats, int | None]:
    """The times, and the first row that no spelling fits, if there is one."""
    clocks = [
        gap + clock + zone for zone in _ZONES for clock in _CLOCKS for gap in (" ", "T", ", ")
    ]
    spellings = [date + clock for clock in ("", *clocks) for date in dates]
    times = np.full(len(cells), np.nan)
    left = cells.is_not_null().arg_true().to_numpy()
    while len(left):
        first = cells.gather(left[:1])
        spelling = next((s for s in spellings if not np.isnan(_seconds(first, s)[0])), None)
        if spelling is None:
            return times, int(left[0])
        times[left] = _seconds(cells.gather(left), spelling)
        left = left[np.isnan(times[left])]
    return times, None


def _seconds(cells: pl.Series, spelling: str) -> Floats:
    moments = cells.str.to_datetime(spelling, time_unit="us", strict=False)
    seconds = moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    return np.where(seconds >= _EARLIEST, seconds, np.nan)
