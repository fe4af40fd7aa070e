"""How good each person's list is."""

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.profiles import Profiles


def hits(lists: Ints, wanted: Profiles) -> Flags:
    """Whether each place of each list holds an item that its person wanted."""
    offered = np.arange(len(lists))[:, np.newaxis] << 32 | lists
    return np.isin(offered, wanted.people << 32 | wanted.items)


def ideal_dcg(wanted_counts: Ints, k: int) -> Floats:
    depth = min(k, int(wanted_counts.max(initial=0)))
    return np.append(0, np.cumsum(_discounts(depth)))[np.minimum(wanted_counts, depth)]


def ndcg(hit: Flags, wanted_counts: Ints, k: int) -> Floats:
    top = hit[:, :k]
    return top @ _discounts(top.shape[1]) / ideal_dcg(wanted_counts, k)


def _discounts(depth: int) -> Floats:
    return 1 / np.log2(np.arange(depth) + 2)
