"""How good each person's list is, and how varied the lists are together."""

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.profiles import Profiles


def hits(lists: Ints, wanted: Profiles) -> Mask:
    """Whether each place of each list holds an item that its person wanted."""
    offered = np.arange(len(lists))[:, np.newaxis] << 32 | lists
    return np.isin(offered, wanted.people << 32 | wanted.items)


def ideal_dcg(wanted_counts: Ints, k: int) -> Floats:
    depth = min(k, int(wanted_counts.max(initial=0)))
    return np.append(0, np.cumsum(_discounts(depth)))[np.minimum(wanted_counts, depth)]


def ndcg(hit: Mask, wanted_counts: Ints, k: int) -> Floats:
    top = hit[:, :k]
    return top @ _discounts(top.shape[1]) / ideal_dcg(wanted_counts, k)


def recall(hit: Mask, wanted_counts: Ints, k: int) -> Floats:
    found: Floats = hit[:, :k].sum(axis=1, dtype=np.float64)
    return found / wanted_counts


def precision(hit: Mask, wanted_counts: Ints, k: int) -> Floats:
    found: Floats = hit[:, :k].sum(axis=1, dtype=np.float64)
    return found / k


def hit_rate(hit: Mask, wanted_counts: Ints, k: int) -> Floats:
    return np.asarray(hit[:, :k].any(axis=1), np.float64)


def mrr(hit: Mask, wanted_counts: Ints, k: int) -> Floats:
    top = hit[:, :k]
    best: Floats = (top / np.arange(1, top.shape[1] + 1)).max(axis=1, initial=0)
    return best


def sampled_ndcg(sample: Profiles, scores: Floats, wanted: Profiles) -> Floats:
    """I-NDCG: each person's whole `sample` is ranked, in place of the catalog. Unreliable."""
    ranked = sample.items[np.lexsort((sample.items, -scores, sample.people))]
    hit = np.isin(sample.people << 32 | ranked, wanted.people << 32 | wanted.items)
    gains = np.bincount(sample.people, hit / np.log2(sample.places + 2), len(sample))
    return gains / ideal_dcg(wanted.lengths, len(ranked))


def coverage(exposures: Floats) -> Floats:
    """The share of items in any list. The last axis counts the lists that hold each item."""
    share: Floats = (exposures > 0).mean(axis=-1)
    return share


def gini(exposures: Floats) -> Floats:
    """0 if every item is in as many lists as any other, and near 1 if a few items fill them."""
    count = exposures.shape[-1]
    spread = np.sort(exposures) @ (2.0 * np.arange(count) - count + 1)
    index: Floats = spread / (count * np.maximum(exposures.sum(axis=-1, dtype=np.float64), 1))
    return index


def _discounts(depth: int) -> Floats:
    return 1 / np.log2(np.arange(depth) + 2)
