"""Timestamps as seconds since 1970, or as plain numbers where their unit is unclear."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats
from newcomer.core.catalog import number_in
from newcomer.core.errors import note
from newcomer.core.times import DAY, EARLIEST_DATE
from newcomer.data.cells import filled
from newcomer.data.numbers import as_numbers
from newcomer.data.options import DATE_ORDERS
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import HEADINGS, mentions

# The years 1990 to 2100. A number that falls here once divided by a unit is in that unit.
_EPOCH_SECONDS = (EARLIEST_DATE, 4.1e9)
_TICKS_A_SECOND = (1, 1e3, 1e6, 1e9)
# A spreadsheet's number for 1 January 1970.
_SERIAL_EPOCH = 25_569
# By their number of digits.
_COMPACT_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_FIGURE = r"^\s*[-+]?(\d{1,3}([,\s]\d{3})+([.,]\d+)?|\d*[.,]?\d+)([eE][-+]?\d+)?\s*$"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
# A time of day, wherever it stands in the cell.
_CLOCK = (
    r"(?i)(?:\B|\b)T?(?<clock>\d\d?:\d\d)(?::(?<seconds>[0-5]\d(?:[.,]\d+)?))?"
    r"(?<half>\s*[ap]\.?m\b\.?)?(?:\s*(?:GMT|UTC)?(?<offset>[+-][\d:]+)|(?<zone>\s*[a-z]{1,4}\b))?"
)
_SHORT_DATE = re.compile(r"(\d\d?)([-/.]) ?\d\d?\2 ?(\d\d|\d{4})")
_HOURS_AHEAD = {
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "JST": 9,
    "AEST": 10,
    "AEDT": 11,
}
# What the parser takes for the parts that a cell lacks.
_NO_DATE = datetime(4, 1, 1)
_CURE = "Write every time like 2024-01-31 or 2024-01-31 14:05:09, or every time as a number."


def times_in(sheet: Sheet, column: str) -> Floats:
    """NaN for an empty cell. A time with no zone is taken as UTC."""
    if sheet.rows[column].cast(pl.Float64, strict=False).count() == sheet.rows[column].count():
        return _counted_times(sheet, column)
    # A spreadsheet may have turned only some of the dates into numbers.
    cells = sheet.text(column)
    is_figure = cells.str.contains(_FIGURE).fill_null(False)
    is_date = ~is_figure & cells.str.contains(r"\d").fill_null(False)
    if not is_date.any():
        return _counted_times(sheet, column)
    if not is_figure.any():
        return _dates_in(sheet, column)
    times = np.empty(len(sheet))
    times[is_figure] = counted = _counted_times(sheet.where(is_figure), column, beside_dates=True)
    if not are_dates(counted):
        odd = is_figure if is_figure.sum() <= is_date.sum() else is_date
        sheet.refuse(column, odd, "is not a time like the others", _CURE)
    times[~is_figure] = _dates_in(sheet.where(~is_figure), column)
    return times


def time_in(cell: str) -> float:
    """One cell by itself: a number, or a time in ISO 8601. NaN if it is neither."""
    try:
        number = float(cell)
        return next((number / t for t in _TICKS_A_SECOND if _is_date(number / t)), number_in(cell))
    except ValueError:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return np.nan


def _counted_times(sheet: Sheet, column: str, *, beside_dates: bool = False) -> Floats:
    """Each number is in the unit that makes it a date. If most are none, they give order only."""
    numbers = as_numbers(sheet, column, "is not a time like the others", _CURE)
    times: Floats = numbers.to_numpy()
    if not numbers.count():
        return times
    least, most, typical = np.nanmin(times), np.nanmax(times), numbers.quantile(0.5) or 0
    units = [ticks for ticks in _TICKS_A_SECOND if _is_date(typical / ticks)]
    if units:
        seconds: Floats = times / units[0]
        if not (_is_date(least / units[0]) and _is_date(most / units[0])):
            for ticks in _TICKS_A_SECOND:
                seconds = np.where(_is_date(times / ticks), times / ticks, seconds)
        return seconds
    if form := _COMPACT_DATES.get(len(f"{least:.0f}")):
        digits = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        moments = digits.str.to_datetime(form, time_unit="ms", strict=False).dt.epoch("s")
        if moments.count() == numbers.count() and moments.is_between(*_EPOCH_SECONDS).all():
            return moments.cast(pl.Float64).to_numpy()
    if _is_date((least - _SERIAL_EPOCH) * DAY) and _is_date((most - _SERIAL_EPOCH) * DAY):
        # Whole numbers under a heading such as `timestamp` may as well count steps.
        heading = sheet.heading(column)
        if (
            beside_dates
            or mentions(heading, HEADINGS["dates"])
            or (numbers != numbers.round()).any()
        ):
            note(f"{sheet.origin}: the numbers in {heading!r} are read as a spreadsheet's dates.")
            serial_dates: Floats = np.round((times - _SERIAL_EPOCH) * DAY)
            return serial_dates
    return times


def _is_date(seconds: Any) -> Any:
    return (_EPOCH_SECONDS[0] <= seconds) & (seconds <= _EPOCH_SECONDS[1])


def span_in_words(times: Floats) -> str:
    given = times[~np.isnan(times)]
    if not len(given):
        return "none, so the order of the rows stands in for it"
    first, last = given.min(), given.max()
    if are_dates(given):
        return " to ".join(str(np.datetime64(int(end), "s"))[:10] for end in (first, last))
    return f"numbers from {first:.15g} to {last:.15g}, which give the order"


def are_dates(times: Floats) -> bool:
    given = times[~np.isnan(times)]
    return len(given) > 0 and _EPOCH_SECONDS[0] <= given.min() <= given.max() <= _EPOCH_SECONDS[1]


def _dates_in(sheet: Sheet, column: str) -> Floats:
    """Polars reads ISO 8601 at speed. For the rest, dateutil reads each distinct day and each
    distinct minute once."""
    cells = sheet.text(column)
    if _ISO.fullmatch(cells.drop_nulls()[0]):
        try:
            moments = cells.str.to_datetime(time_unit="us", time_zone="UTC")
            return (moments.dt.epoch("us") / 1e6).to_numpy()
        except pl.exceptions.PolarsError:
            pass
    cells = filled(sheet, column)
    parts = cells.str.extract_groups(_CLOCK).struct.unnest().fill_null("")
    minutes = parts["clock"] + parts["half"] + " " + parts["offset"] + parts["zone"]
    seconds = parts["seconds"].str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    clocks = _each(minutes, _seconds_into_day) + seconds
    days = cells.str.replace(_CLOCK, " ").str.strip_chars(" ,")

    given = sheet.reading.get("dates")
    readings = {
        order: _each(days, partial(_midnight, order=order, is_given=bool(given))) + clocks
        for order in ([given] if given else DATE_ORDERS)
    }
    order, times = max(readings.items(), key=lambda reading: reading[1].count())
    problem = (
        f"is not a date, or not {order} like the others"
        if given
        else "is not a date like the others"
    )
    sheet.refuse(column, cells.is_not_null() & times.is_null(), problem, _CURE)
    for rival, others in readings.items():
        if others.count() == times.count():
            first = (
                f"its {order.removesuffix('-first')} or its {rival.removesuffix('-first')} first"
            )
            cure = f"Say which with --dates {order} or --dates {rival}."
            sheet.refuse(column, (times != others).fill_null(False), f"may have {first}", cure)
    if any(others.count() < times.count() for others in readings.values()):
        note(f"{sheet.origin}: the dates in {sheet.heading(column)!r} are {order}.")
    return times.to_numpy()


def _each(cells: pl.Series, read: Callable[[str], float]) -> pl.Series:
    def number(cell: str) -> float | None:
        try:
            return read(cell[:100])
        except (ValueError, KeyError, ArithmeticError):
            return None

    distinct = cells.drop_nulls().unique()
    numbers = pl.Series([number(cell) for cell in distinct], dtype=pl.Float64)
    return cells.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)


def _midnight(day: str, order: str, *, is_given: bool) -> float:
    from dateutil.parser import parse

    if not (short := _SHORT_DATE.fullmatch(day)):
        date = parse(day, default=_NO_DATE, ignoretz=True)
        # Where the month would be past the 12th, the parser swaps it with the day.
        if date.year < 1000 or re.match(r"\d{4}[-/.](1[3-9]|[23]\d)", day):
            raise ValueError(day)
        return date.replace(tzinfo=UTC).timestamp()
    date = parse(day, dayfirst=order == "day-first", yearfirst=order == "year-first")
    first = {"day-first": date.day, "month-first": date.month, "year-first": date.year % 100}
    # Nobody puts the month first with points, nor a short year first without dashes.
    is_usual = {"month-first": short[2] != ".", "year-first": short[2] == "-"}.get(order, True)
    if first[order] != int(short[1]) or not (is_usual or is_given):
        raise ValueError(day)
    return date.replace(tzinfo=UTC).timestamp()


def _seconds_into_day(clock: str) -> float:
    """In UTC, so it may fall outside the day."""
    from dateutil.parser import parse

    def zone(name: str | None, offset: int | None) -> int:
        return offset if offset is not None else 3600 * _HOURS_AHEAD[name] if name else 0

    return parse(clock.strip() or "0:00", default=datetime(1970, 1, 1), tzinfos=zone).timestamp()
