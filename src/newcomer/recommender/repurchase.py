"""Buying again: how likely each of a person's purchases is to be in their next order.

That is the share of their later orders that had it, drawn towards that share among all its buyers.
The more regular the gaps between purchases, the more it matters whether the usual gap has passed.
All that a person bought on one day is one order.
"""

from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.core.times import DAY, are_past_dates
from newcomer.numeric.topk import left_out

# What is left of an order's weight after each later one.
_DECAY = 0.9
# The item's figures count as so many of a person's own, and the shop's as so many of an item's.
_PRIOR_ORDERS, _PRIOR_GAPS, _PRIOR_BUYERS = 5, 1, 10
# What is assumed of a shop with few repeats: the share of later orders, days, and variation.
_USUAL = 0.05, 30, 0.4
# Gaps count as fully regular from this shape of a gamma distribution. Random ones have shape 1.
_REGULAR_SHAPE, _SHARPEST = 17, 4
# A habit has lapsed once so many gaps have passed.
_LAPSED = 3


class Purchases(NamedTuple):
    """A row for each person and item that they bought. Older orders count less in `rebought`.

    `variation` sums Shinomoto's local variation of two gaps in a row, which is 1 for random gaps.
    """

    items: Ints
    last_day: Ints
    rebought: Floats
    later_orders: Floats
    days: Ints
    gaps: Ints
    variation: Floats

    @classmethod
    def of(cls, profiles: Profiles) -> "Purchases":
        events = left_out(profiles)
        events = events.where((events.opinions == LIKE) & are_past_dates(events.times))
        people, days = events.people, (events.times // DAY).astype(np.int64)
        orders = ((np.diff(days, prepend=0) != 0) | (events.places == 0)).cumsum()
        weights = _DECAY ** (orders[events.starts[people + 1] - 1] - orders)

        pairs = people << 32 | events.items
        rows = np.argsort(pairs, kind="stable")
        rows = rows[(np.diff(pairs[rows], prepend=-1) != 0) | (np.diff(days[rows], prepend=0) != 0)]
        is_first, days, weights = np.diff(pairs[rows], prepend=-1) != 0, days[rows], weights[rows]
        firsts = np.flatnonzero(is_first)
        lasts = np.append(firsts, len(rows))[1:] - 1
        gaps = np.where(is_first, 0, np.diff(days, prepend=0))
        before = np.roll(gaps, 1) * ~is_first
        variation = (before > 0) * 3 * ((gaps - before) / (gaps + before).clip(1)) ** 2
        return cls(
            events.items[rows[firsts]],
            days[lasts],
            np.add.reduceat(weights * ~is_first, firsts),
            (1 - weights[firsts]) / (1 - _DECAY),
            days[lasts] - days[firsts],
            lasts - firsts,
            np.add.reduceat(variation, firsts),
        )

    def ratios(self) -> list[tuple[Floats | Ints, Floats | Ints]]:
        """The sums and counts that give the share of orders, the gap and the variation."""
        return [
            (self.rebought, self.later_orders),
            (self.days, self.gaps),
            (self.variation, (self.gaps - 1).clip(0)),
        ]


class Due(NamedTuple):
    """`readiness` runs from 0, for a regular purchase just made, to 1. `chances` allow for it."""

    items: Ints
    chances: Floats
    readiness: Floats


class RepurchaseModel:
    """For each item, the three `Purchases.ratios` over all its buyers."""

    def __init__(self, profiles: Profiles, item_count: int) -> None:
        purchases, self.by_item = Purchases.of(profiles), list[Floats]()
        for (sums, counts), usual in zip(purchases.ratios(), _USUAL, strict=True):
            shop = (sums.sum() + usual) / (counts.sum() + 1)
            total, count = (np.bincount(purchases.items, c, item_count) for c in (sums, counts))
            self.by_item.append((total + _PRIOR_BUYERS * shop) / (count + _PRIOR_BUYERS))

    def due(self, person: Profiles, now: float) -> Due:
        own = Purchases.of(person)
        priors = _PRIOR_ORDERS, _PRIOR_GAPS / 2, _PRIOR_GAPS
        share, gap, variation = (
            (sums + prior * usual[own.items]) / (counts + prior)
            for (sums, counts), usual, prior in zip(own.ratios(), self.by_item, priors, strict=True)
        )
        passed = (max(now // DAY, own.last_day.max(initial=0)) - own.last_day) / gap
        shape = (3 / variation - 1) / 2
        regularity = ((shape - 1) / (_REGULAR_SHAPE - 1)).clip(0, 1) ** 2
        readiness = ((passed + 1 / gap).clip(max=1)) ** (_SHARPEST * regularity)
        habit = regularity * (_LAPSED - passed).clip(0, 1) * own.gaps / (own.gaps + 1)
        return Due(own.items, readiness * (share + habit * (1 - share)), readiness)
