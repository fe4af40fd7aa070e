"""Which numbers are dates, and which dates cannot be right."""

import math
import time

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask

DAY = 86_400
# Seconds since 1970, from 1990 on. A smaller number gives order only.
EARLIEST_DATE = 6.3e8
# A local time that was sent with no zone can be this far ahead.
_LEEWAY = DAY


def latest_date() -> float:
    return time.time() + _LEEWAY


def are_past_dates(times: Floats) -> Mask:
    return (times >= EARLIEST_DATE) & (times <= latest_date())


def allows_future(times: Floats) -> bool:
    """Are large numbers usual among these, as where they count something other than seconds?"""
    return future_is_usual(date_counts(times))


def date_counts(times: Floats) -> Ints:
    """How many are in the future, are dates in the past, and are given at all."""
    kinds = times > latest_date(), are_past_dates(times), np.isfinite(times)
    return np.array([np.count_nonzero(each) for each in kinds])


def future_is_usual(counts: Ints) -> bool:
    late, past, given = counts
    return bool(late and 2 * past < given)


def without_future(times: Floats) -> Floats:
    """An event from the future would outrank all that the person does until then."""
    return np.where(times > latest_date(), math.nan, times)
