"""A warm client plays a cold one: it shows itself a few of its likes, and must find the rest."""

from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.federated.dice import Dice

# The first rehearsal shows nothing. Then come those with a few likes, and those with most of them.
_FEW, _MOST = 2, 2
_FEW_LIKES, _LEAST_SHARE = 14, 0.4
# How often the likes shown are from anywhere in the history, and not its start.
_SCATTERED = 0.15
_LIST_LENGTH = 20


class Rehearsals(NamedTuple):
    """Clients × rehearsals × likes: ones for those shown, and weights for those wanted."""

    shown: Floats
    wanted: Floats

    @classmethod
    def of(cls, lengths: Ints, dice: Dice) -> "Rehearsals":
        n, count = lengths[:, np.newaxis], 1 + _FEW + _MOST
        few = np.minimum(n, _FEW_LIKES) ** dice.to("few").uniform(_FEW)
        most = n * (_LEAST_SHARE + (1 - _LEAST_SHARE) * dice.to("most").uniform(_MOST))
        cuts = np.minimum(np.hstack([0 * n, few, most]).astype(np.int64), n - 1)[..., np.newaxis]

        places = np.arange(lengths.max(initial=1))
        liked = places < n[..., np.newaxis]
        lots = np.where(liked, dice.to("lots").uniform(1, len(places)), 1)
        shuffled = lots.argsort(kind="stable").argsort()
        scattered = dice.to("scattered").uniform(count, 1) < _SCATTERED
        shown = np.where(scattered, shuffled, places) < cuts
        # As in NDCG, a find is worth more to someone with little left to find.
        ideal = np.cumsum(1 / np.log2(np.arange(_LIST_LENGTH) + 2))
        worth = 1 / ideal[(n[..., np.newaxis] - cuts).clip(1, _LIST_LENGTH) - 1]
        return cls(shown.astype(np.float32), ((liked & ~shown) * worth).astype(np.float32))
