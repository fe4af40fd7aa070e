"""The features of one person's candidates. Training and serving both call `extract`.

Each function that takes `out` fills its first rows, with a column for each item.
"""

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.models.blend import schema
from newcomer.models.blend.candidates import PersonVotes
from newcomer.models.blend.schema import FEATURES, VOTES
from newcomer.models.blend.sources import FittedArrays, LiveArrays, Sources
from newcomer.models.live.history import History
from newcomer.models.live.log import COUNTS
from newcomer.models.live.neighbours import fans_before
from newcomer.models.live.votes import Csr, Votes
from newcomer.numeric.jit import inner, kernel, prefetch_rows
from newcomer.numeric.vectors import dot

# The row at which each group starts.
_PRODUCTS, _PROXIES, _PERIODS, CONFIDENCE, _OWN, _SEGMENT, _COUNTS, _NOVELTY, _TERMS = (
    FEATURES.index(group[0])
    for group in (
        *(schema.PRODUCTS, schema.PROXIES, schema.PERIODS, schema.CONFIDENCE, schema.OWN),
        *(schema.SEGMENT, (*COUNTS,), schema.NOVELTY, schema.TERMS),
    )
)
_FEATURE_COUNT, _RULES = len(FEATURES), VOTES.index("rules")
_EASE, _USER_KNN, _SESSION_KNN = map(VOTES.index, ("ease whole", "user knn", "session knn"))
_PROXIED_COUNT, _PROXY_ITEMS = [*COUNTS].index("trend 25600"), 16
# Nearest items whose squared cosines sum to much less than this say little.
_FAINT = 0.05
# As shares of the log: the reach of the near and the wide period, to either side.
_PERIOD_SHARES = (1 / 64, 1 / 10)
# Added to each count, so that none is zero: a constant, and a share of the mean.
_SMOOTHING, _SMOOTHING_SHARE = 0.2, 0.03
# An item's rows are asked for from memory so many items ahead.
_SOON = 3


@kernel()
def extract(sources: Sources, person: PersonVotes, items: Ints) -> Floats:
    """`FEATURES` × items. No column depends on which others there are."""
    fitted, attributes, graph, live, text, listed_at, _, _ = sources
    history, votes, scales, unanimous, user_vectors, texts, segment_weights, moment, _, _ = person
    out = np.zeros((_FEATURE_COUNT, len(items)), np.float32)
    _votes(votes, scales, unanimous, items, out)
    if len(history.items):
        _products(user_vectors, texts, fitted, text, items, out[_PRODUCTS:])
        _own_events(history, items, out[_OWN:])
    for n, content in enumerate((attributes, graph)):
        _proxies(content.nearest, fitted.liked, votes, scales, live, items, out[_PROXIES + 4 * n :])
        for place, item in enumerate(items):
            for row in range(2):
                out[_TERMS + 2 * n + row, place] = content.term_features[row, item]
    _squash(out.reshape(-1)[: _PERIODS * len(items)])
    if moment < len(live.times):
        _periods(live, moment, items, out[_PERIODS:])
    _segment(fitted, segment_weights, items, out[_SEGMENT:])
    _shares(live, len(fitted.liked), items, out[_COUNTS:])
    _novelty(live, fitted, listed_at, items, out[_NOVELTY:])
    return out


@inner()
def _votes(votes: Votes, scales: Floats, unanimous: float, items: Ints, out: Floats) -> None:
    table, columns = votes.table, votes.columns
    for n, item in enumerate(items):
        column = np.uint32(columns[item])
        for row in range(len(scales)):
            out[row, n] = table[row, column] * scales[row]
        if unanimous and column:
            out[CONFIDENCE, n] = np.sqrt(min(table[_RULES, column] / unanimous, 1))


@inner()
def _products(
    user_vectors: Floats,
    texts: Floats,
    fitted: FittedArrays,
    text: Floats,
    items: Ints,
    out: Floats,
) -> None:
    vectors, directions, predicted = fitted.vectors, fitted.directions, fitted.predicted
    width, by_size = vectors.shape[1], np.float32(1 / fitted.spread)
    by_angle, by_text = np.float32(np.sqrt(width)), np.float32(np.sqrt(text.shape[1]))
    for n, item in enumerate(items):
        soon = items[min(n + _SOON, len(items) - 1)]
        for table in (directions, predicted, text):
            prefetch_rows(table, soon, soon + 1)
        guess, guessed_direction = predicted[item, :width], predicted[item, width : 2 * width]
        for row in range(2):
            out[row, n] = dot(user_vectors[row], vectors[item]) * by_size
            out[6 + row, n] = dot(user_vectors[row], guess) * by_size
        for row in range(4):
            out[2 + row, n] = dot(user_vectors[2 + row], directions[item]) * by_angle
        for row in range(3):
            out[8 + row, n] = dot(user_vectors[2 + row if row else 0], guessed_direction) * by_angle
            out[11 + row, n] = dot(texts[row], text[item]) * by_text


@inner()
def _proxies(
    nearest: Csr,
    liked: Mask,
    votes: Votes,
    scales: Floats,
    live: LiveArrays,
    items: Ints,
    out: Floats,
) -> None:
    table, columns, (starts, others, likeness) = votes.table, votes.columns, nearest
    trends = live.counts[_PROXIED_COUNT]
    for n, item in enumerate(items):
        soon = starts[items[min(n + _SOON, len(items) - 1)]]
        prefetch_rows(others, soon, soon + 2 * _PROXY_ITEMS)
        prefetch_rows(likeness, soon, soon + 2 * _PROXY_ITEMS)
        total = np.float32(_FAINT)
        ease = users = sessions = trend = np.float32(0)
        end = min(starts[item + 1], starts[item] + _PROXY_ITEMS)
        for cell in range(np.uint64(starts[item]), np.uint64(end)):
            other, weight = np.uint32(others[cell]), likeness[cell]
            if liked[other] and other < len(trends):
                column = np.uint32(columns[other])
                total, trend = total + weight, trend + weight * trends[other]
                ease += weight * table[_EASE, column]
                users += weight * table[_USER_KNN, column]
                sessions += weight * table[_SESSION_KNN, column]
        out[0, n], out[1, n] = ease * scales[_EASE] / total, users * scales[_USER_KNN] / total
        out[2, n] = sessions * scales[_SESSION_KNN] / total
        out[3, n] = trend * live.scales[_PROXIED_COUNT] / total


@inner()
def _squash(values: Floats) -> None:
    """Tames long tails much as the inverse hyperbolic sine does, but roots are far quicker."""
    for n in range(len(values)):
        root = np.sqrt(np.sqrt(np.float32(1) + np.float32(0.25) * values[n] * values[n]))
        values[n] /= root * np.sqrt(root)


@inner()
def _periods(live: LiveArrays, moment: int, items: Ints, out: Floats) -> None:
    log, size = live.positions, len(live.times)
    near, wide = int(size * _PERIOD_SHARES[0]), int(size * _PERIOD_SHARES[1])
    spans = ((moment - near, moment + near), (moment - wide, moment + wide), (moment, size))
    for n in range(len(items)):
        item = items[n]
        total = log.item_spans[item, 1] if item < len(log.item_spans) else 0
        for row, (first, end) in enumerate(spans):
            seen = fans_before(log, item, end) - fans_before(log, item, first)
            usual = total * (min(end, size) - max(first, 0)) / size
            out[row, n] = 2 * np.log(np.float32((seen + 3) / (usual + 3)))


@inner()
def _own_events(history: History, items: Ints, out: Floats) -> None:
    own = history.items
    for n, item in enumerate(items):
        found = np.int32(0)
        for place in range(len(own)):
            found = np.int32(found | (np.int32(place + 1) if own[place] == item else np.int32(0)))
        if found:
            out[0, n], out[1, n] = history.strengths[found - 1], np.log1p(history.counts[found - 1])
            out[2, n] = 1 / np.sqrt(1 + len(own) - found)


@inner()
def _segment(fitted: FittedArrays, segment_weights: Floats, items: Ints, out: Floats) -> None:
    usual, axes, little = fitted.usual, fitted.axes, np.float32(0.1)
    for axis, weight in enumerate(segment_weights):
        for n in range(len(items) * (weight != 0)):
            if items[n] < len(usual):
                out[0, n] += weight * axes[axis, np.uint32(items[n])]
    for n, item in enumerate(items):
        if item < len(usual):
            worth = max(usual[item] + out[0, n], little * usual[item])
            out[0, n] = np.log((worth + little) / (usual[item] + little))
            out[1, n] = np.log(np.float32(1) + worth)


@inner()
def _shares(live: LiveArrays, item_count: int, items: Ints, out: Floats) -> None:
    """The log of each count over the mean item's."""
    table, fading = live.counts, live.fading
    for row in range(len(table)):
        mean = live.totals[row] * fading[row] / item_count
        least = _SMOOTHING + _SMOOTHING_SHARE * mean
        slope, floor = np.float32(fading[row] / (mean + least)), np.float32(least / (mean + least))
        for n, item in enumerate(items):
            count = table[row, np.uint32(item)] if item < table.shape[1] else np.float32(0)
            out[row, n] = np.log(floor + slope * count)


@inner(fastmath=False)
def _novelty(
    live: LiveArrays, fitted: FittedArrays, listed_at: Floats, items: Ints, out: Floats
) -> None:
    """An item is as old as its `listed_at` or its first event. With neither, one that was there at
    the fit is old stock, and a later one is new.
    """
    log, size, first, ticks = live.positions, len(live.times), live.first, live.ticks
    for n, item in enumerate(items):
        born, is_known = first[item] if item < len(first) else np.inf, item < len(fitted.listed)
        out[1, n], out[2, n] = np.isinf(born), not (is_known and fitted.liked[item])
        if not np.isnan(listed_at[item]):
            moment = np.searchsorted(log.stamps[:size], listed_at[item])
            born = min(born, log.ticks[moment] if moment < size else ticks)
        elif np.isinf(born):
            born = 0 if is_known and fitted.listed[item] else ticks
        out[0, n] = np.log(np.float32((ticks - born + 100) / (ticks + 100))) / 2
        out[3, n] = fitted.lift[item] if is_known else 0
        out[4, n], out[5, n] = fitted.predicted[item, -2], fitted.predicted[item, -1]
    _squash(out[5])
