"""The compiled loops that work out features. Those with `out` fill a column for each item."""

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.models.blend.schema import VOTES
from newcomer.models.live.history import RECENT, WHOLE, History
from newcomer.models.live.log import Index
from newcomer.models.live.neighbours import fans_before
from newcomer.models.live.votes import Votes
from newcomer.numeric.jit import njit_uncounted

_ATTRIBUTES, _GRAPH = VOTES.index("attributes whole"), VOTES.index("graph whole")
_PROXIED = np.array([*map(VOTES.index, ("ease whole", "user knn", "session knn"))])
_FOLD_IN_PENALTY, _FOLD_IN_STEPS = 0.05, 4
_PROXY_ITEMS = 16
# Nearest items whose squared cosines sum to much less than this say little.
_FAINT = 0.05
# As shares of the log: the reach of the near and the wide period, to either side.
_PERIOD_SHARES = (1 / 64, 1 / 10)
# Added to each count, so that none is zero: a constant, and a share of the mean.
_SMOOTHING, _SMOOTHING_SHARE = 0.2, 0.03


@njit(cache=True, nogil=True, fastmath=True)
def vote_scales(
    votes: Votes, history: History, item_count: int, attributes: float, graph: float
) -> Floats:
    """One over each row's root mean square, without the person's own items.

    Votes by content go by their usual size instead, so that adding an item moves no other.
    """
    scales, used = np.zeros(len(votes.table), np.float32), votes.used[0]
    own = np.zeros(len(history.items), np.float32)
    for row in range(len(scales) if len(own) else 0):
        values = votes.table[row]
        values[0] = 0
        if row < _ATTRIBUTES:
            for place, item in enumerate(history.items):
                own[place], values[votes.columns[item]] = values[votes.columns[item]], 0
            size = np.sqrt(
                (_dot(values[:used], values[:used]) + 1e-6 * _dot(own, own)) / item_count
            )
            for place, item in enumerate(history.items):
                values[votes.columns[item]] = own[place]
        else:
            weights = history.weights[row - (_ATTRIBUTES if row < _GRAPH else _GRAPH)]
            size = (attributes if row < _GRAPH else graph) * np.sqrt(_dot(weights, weights))
        scales[row] = 1 / size if size > 1e-15 else 0
    return scales


@njit(cache=True, nogil=True, fastmath=True)
def queries(
    vectors: Floats, directions: Floats, text: Floats, history: History
) -> tuple[Floats, Floats]:
    """ALS's vector and the recent vectors' sum; then the sums of directions, and of text."""
    weights = history.weights
    tastes = np.zeros((2 + len(weights), vectors.shape[1]), np.float32)
    texts = np.zeros((len(weights) - 1, text.shape[1]), np.float32)
    _add_rows(tastes[1], weights[RECENT], vectors, history.items)
    for row in range(len(weights)):
        _add_rows(tastes[2 + row], weights[row], directions, history.items)
    for row in range(len(texts)):
        _add_rows(texts[row], weights[row], text, history.items)
    work = np.zeros((3, vectors.shape[1]), np.float32)
    _fold_in(vectors, history.items, weights[WHOLE], tastes[0], work)
    for table in (tastes, texts):
        for row in range(len(table)):
            _scale(table[row], 1 / (np.sqrt(_dot(table[row], table[row])) + 1e-12))
    return tastes, texts


@njit_uncounted(cache=True, nogil=True, fastmath=True)
def _fold_in(vectors: Floats, items: Ints, weights: Floats, taste: Floats, work: Floats) -> None:
    """argmin Σ weight·(1 − vector·taste)² + penalty·‖taste‖², by conjugate gradients."""
    residual, direction, pushed = work[0], work[1], work[2]
    _add_rows(residual, weights, vectors, items)
    error = before = _dot(residual, residual)
    least = 1e-8 * error + 1e-30
    for _ in range(_FOLD_IN_STEPS):
        if error <= least:
            return
        for n in range(len(taste)):
            direction[n] = residual[n] + error / before * direction[n]
            pushed[n] = _FOLD_IN_PENALTY * direction[n]
        for place, item in enumerate(items):
            _add_to(pushed, weights[place] * _dot(vectors[item], direction), vectors[item])
        length = error / _dot(direction, pushed)
        _add_to(taste, length, direction)
        _add_to(residual, -length, pushed)
        before, error = error, _dot(residual, residual)


@njit_uncounted(cache=True, nogil=True, fastmath=True)
def products(
    tastes: Floats,
    texts: Floats,
    vectors: Floats,
    directions: Floats,
    predicted: Floats,
    text: Floats,
    spread: float,
    items: Ints,
    out: Floats,
) -> None:
    width = vectors.shape[1]
    by_angle, by_text = np.sqrt(width), np.sqrt(text.shape[1])
    for n, item in enumerate(items):
        guess, guessed_direction = predicted[item, :width], predicted[item, width : 2 * width]
        for row in range(2):
            out[row, n] = _dot(tastes[row], vectors[item]) / spread
            out[6 + row, n] = _dot(tastes[row], guess) / spread
        for row in range(4):
            out[2 + row, n] = _dot(tastes[2 + row], directions[item]) * by_angle
        for row in range(3):
            out[8 + row, n] = _dot(tastes[2 + row if row else 0], guessed_direction) * by_angle
            out[11 + row, n] = _dot(texts[row], text[item]) * by_text


@njit_uncounted(cache=True, nogil=True, fastmath=True)
def proxies(
    starts: Ints,
    nearest: Ints,
    likeness: Floats,
    liked: Mask,
    votes: Votes,
    scales: Floats,
    counts: Floats,
    count_scale: float,
    items: Ints,
    out: Floats,
) -> None:
    table, columns = votes.table, votes.columns
    for n, item in enumerate(items):
        total = np.float32(_FAINT)
        for cell in range(starts[item], min(starts[item + 1], starts[item] + _PROXY_ITEMS)):
            other, weight = nearest[cell], likeness[cell]
            if liked[other] and other < len(counts):
                total += weight
                for row in range(len(_PROXIED)):
                    source = _PROXIED[row]
                    out[row, n] += weight * table[source, columns[other]] * scales[source]
                out[len(_PROXIED), n] += weight * counts[other] * count_scale
        for row in range(len(out)):
            out[row, n] /= total


@njit(cache=True, nogil=True)
def periods(index: Index, size: int, moment: int, items: Ints, out: Floats) -> None:
    near, wide = int(size * _PERIOD_SHARES[0]), int(size * _PERIOD_SHARES[1])
    spans = ((moment - near, moment + near), (moment - wide, moment + wide), (moment, size))
    for n, item in enumerate(items):
        total = index.item_spans[item, 1] if item < len(index.item_spans) else 0
        for row, (first, end) in enumerate(spans):
            seen = fans_before(index, item, end) - fans_before(index, item, first)
            usual = total * (min(end, size) - max(first, 0)) / size
            out[row, n] = 2 * np.log((seen + 3) / (usual + 3))


@njit(cache=True, nogil=True)
def own_events(history: History, items: Ints, out: Floats) -> None:
    own = history.items
    for n, item in enumerate(items):
        found = 0
        for place in range(len(own)):
            found += (own[place] == item) * (place + 1)
        if found:
            out[0, n], out[1, n] = history.strengths[found - 1], np.log1p(history.counts[found - 1])
            out[2, n] = (1 + len(own) - found) ** -0.5


@njit_uncounted(cache=True, nogil=True, fastmath=True)
def segment(usual: Floats, axes: Floats, leanings: Floats, items: Ints, out: Floats) -> None:
    leans = False
    for leaning in leanings:
        leans |= leaning != 0
    for n, item in enumerate(items):
        if item < len(usual):
            worth = usual[item]
            for axis in range(len(axes) * leans):
                worth += leanings[axis] * axes[axis, item]
            worth = max(worth, 0.1 * usual[item])
            out[0, n], out[1, n] = np.log((worth + 0.1) / (usual[item] + 0.1)), np.log1p(worth)


@njit(cache=True, nogil=True)
def shares(
    table: Floats, totals: Floats, fading: Floats, item_count: int, items: Ints, out: Floats
) -> None:
    """Each count over the mean item's."""
    for row in range(len(table)):
        mean = totals[row] * fading[row] / item_count
        least = _SMOOTHING + _SMOOTHING_SHARE * mean
        for n, item in enumerate(items):
            count = table[row, item] * fading[row] if item < table.shape[1] else 0
            out[row, n] = (count + least) / (mean + least)


@njit(cache=True, nogil=True)
def novelty(
    index: Index,
    size: int,
    first: Floats,
    ticks: float,
    listed_at: Floats,
    listed: Mask,
    liked: Mask,
    lift: Floats,
    predicted: Floats,
    items: Ints,
    out: Floats,
) -> None:
    """An item is as old as its `listed_at` or its first event. With neither, one that was there at
    the fit is old stock, and a later one is new.
    """
    for n, item in enumerate(items):
        born, is_known = first[item] if item < len(first) else np.inf, item < len(listed)
        out[1, n], out[2, n] = np.isinf(born), not (is_known and liked[item])
        if not np.isnan(listed_at[item]):
            moment = np.searchsorted(index.stamps[:size], listed_at[item])
            born = min(born, index.ticks[moment] if moment < size else ticks)
        elif np.isinf(born):
            born = 0 if is_known and listed[item] else ticks
        out[0, n] = np.log((ticks - born + 100) / (ticks + 100)) / 2
        out[3, n] = lift[item] if is_known else 0
        out[4, n], out[5, n] = predicted[item, -2], np.arcsinh(predicted[item, -1])


@njit(cache=True, nogil=True, fastmath=True)
def aversion(
    cosines: Floats,
    starts: Ints,
    alike: Ints,
    likeness: Floats,
    zeros: Floats,
    sources: Ints,
    weights: Floats,
    items: Ints,
) -> Floats:
    """The `sources` are the dislikes, then the likes, which have the `weights`.

    An item is as near to one as their squared cosine, or their likeness by content if that is more.
    """
    dislikes, nought = len(sources) - len(weights), np.float32(0)
    nearest = np.zeros((2, len(items)), np.float32)
    for row, source in enumerate(sources):
        side, weight = (0, np.float32(1)) if row < dislikes else (1, weights[row - dislikes])
        for cell in range(starts[source], starts[source + 1]):
            zeros[alike[cell]] += likeness[cell]
        for n, item in enumerate(items):
            near = max(max(cosines[row, n], nought) ** 2, zeros[item])
            nearest[side, n] = max(nearest[side, n], weight * near)
        for cell in range(starts[source], starts[source + 1]):
            zeros[alike[cell]] = 0
    for n in range(len(items)):
        nearest[0, n] = max(nearest[0, n] - nearest[1, n], nought)
    nearer: Floats = nearest[0]
    return nearer


@njit_uncounted(cache=True, fastmath=True)
def _dot(a: Floats, b: Floats) -> float:
    total = np.float32(0)
    for n in range(len(a)):
        total += a[n] * b[n]
    return total  # type: ignore[return-value]


@njit_uncounted(cache=True, fastmath=True)
def _add_to(total: Floats, weight: float, row: Floats) -> None:
    if weight != 0:
        for n in range(len(total)):
            total[n] += weight * row[n]


@njit_uncounted(cache=True, fastmath=True)
def _add_rows(total: Floats, weights: Floats, table: Floats, rows: Ints) -> None:
    for place, row in enumerate(rows):
        _add_to(total, weights[place], table[row])


@njit_uncounted(cache=True, fastmath=True)
def _scale(row: Floats, factor: float) -> None:
    for n in range(len(row)):
        row[n] *= factor
