"""The first stage: what the sources say for one person, and the few items worth ranking."""

from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.models.blend.context import context_of
from newcomer.models.blend.schema import RETRIEVAL, VOTES, in_order
from newcomer.models.blend.sources import FittedArrays, Sources
from newcomer.models.live import neighbours
from newcomer.models.live.history import LAST, RECENT, WHOLE, Events, History, history_of
from newcomer.models.live.votes import Votes, add_votes, empty_votes
from newcomer.numeric.jit import inner, kernel
from newcomer.numeric.vectors import add_rows, add_to, dot, normalise

_EASE, _FOLLOWS, _NEIGHBOURS, _ATTRIBUTES, _GRAPH = map(
    VOTES.index, ("ease whole", "follows recent", "user knn", "attributes whole", "graph whole")
)
_BY_VOTES, _BY_ALS = in_order(RETRIEVAL, VOTES), in_order(RETRIEVAL, ("als whole", "als recent"))
_BY_SEGMENT = np.float32(RETRIEVAL["segment worth"])
_FOLD_IN_PENALTY, _FOLD_IN_STEPS = np.float32(0.05), 4
# Items with no likes at the fit lack some sources, so one place in so many is kept for them.
_KEPT_FOR_NEW = 8


class PersonVotes(NamedTuple):
    """What the sources say for one person, before any candidate is chosen.

    `scales` takes each row of `votes` to its usual size, and `unanimous` is the most that `rules`
    could give. `user_vectors` and `texts` are unit vectors for the ways of forgetting, and the
    first of `user_vectors` is ALS's. `moment` is the place in the log that the list is for.
    `retrieval` is every item's first-stage score.
    """

    history: History
    votes: Votes
    scales: Floats
    unanimous: float
    user_vectors: Floats
    texts: Floats
    segment_weights: Floats
    moment: int
    context: Floats
    retrieval: Floats


@kernel()
def person_votes(
    sources: Sources, events: Events, person: int, segment_weights: Floats
) -> PersonVotes:
    fitted, attributes, graph, live, text, _, base_scores, always_voted = sources
    history, retrieval = history_of(events, person, live.by_kind), base_scores.copy()
    items, weights, log = history.items, history.weights, live.positions
    moment, context = context_of(live, fitted.liked, history)
    user_vectors, texts = _user_vectors(fitted, text, history)

    votes = empty_votes(len(_BY_VOTES), len(base_scores), always_voted)
    unanimous = neighbours.vote(votes, int(_NEIGHBOURS), log, len(live.times), history, moment)
    for first, matrix, ways in (
        (_ATTRIBUTES, attributes.votes, range(LAST + 1)),
        (_GRAPH, graph.votes, range(RECENT + 1)),
        (_FOLLOWS, fitted.follows, range(RECENT, LAST + 1, 2)),
        (_EASE, fitted.ease, range(LAST)),
    ):
        for row, way in enumerate(ways, first):
            add_votes(votes, row, matrix, items, weights[way])
    scales = _vote_scales(votes, history, len(fitted.liked), attributes.spread, graph.spread)

    if len(items):
        _add_personal(retrieval, votes, scales, fitted, user_vectors)
    for axis, weight in enumerate(segment_weights):
        add_to(retrieval[: len(fitted.liked)], _BY_SEGMENT * weight, fitted.axes[axis])
    return PersonVotes(
        history,
        votes,
        scales,
        unanimous,
        user_vectors,
        texts,
        segment_weights,
        moment,
        context,
        retrieval,
    )


@kernel()
def candidates(retrieval: Floats, allowed: Mask, fitted: Mask, count: int) -> Ints:
    """Up to `count` of the `allowed` items, by their first-stage scores."""
    rest = allowed.copy()
    for item, is_fitted in enumerate(fitted):
        rest[item] &= not is_fitted
    new = best(retrieval, rest, count // _KEPT_FOR_NEW)
    rest = allowed.copy()
    for item in new:
        rest[item] = False
    return np.concatenate((best(retrieval, rest, count - len(new)), new))


@kernel()
def best(scores: Floats, allowed: Mask, count: int) -> Ints:
    """The `count` greatest of the allowed, in ascending places. Of equals, the first are taken."""
    places, found = np.empty(len(allowed) + 1, np.int32), 0
    values = np.empty(len(allowed) + 1, np.float32)
    low, high, above_high = np.float32(0), np.float32(0), 0
    for place in range(len(allowed)):
        places[found], values[found] = place, scores[place]
        low, high = min(low, scores[place] - np.float32(1)), max(high, scores[place])
        found += allowed[place]
    if found <= count or count == 0:
        return places[: min(found, count)]
    # Halve a range that holds the last place. Counting is quicker than sorting.
    for _ in range(40):
        middle, above = (low + high) * np.float32(0.5), 0
        for n in range(found):
            above += values[n] > middle
        if above <= count:
            high, above_high = middle, above
            if above == count:
                break
        else:
            low, kept = middle, 0
            for n in range(found):
                places[kept], values[kept] = places[n], values[n]
                kept += values[n] > low
            found = kept
    ties, kept = count - above_high, 0
    for n in range(found):
        is_tie = values[n] <= high and ties > 0
        places[kept] = places[n]
        kept, ties = kept + (values[n] > high or is_tie), ties - is_tie
    return places[:kept]


@inner(allocates=True)
def _user_vectors(fitted: FittedArrays, text: Floats, history: History) -> tuple[Floats, Floats]:
    """ALS's vector and the recent vectors' sum; then the sums of directions, and of text."""
    vectors, items, weights = fitted.vectors, history.items, history.weights
    user_vectors = np.zeros((2 + len(weights), vectors.shape[1]), np.float32)
    texts = np.zeros((len(weights) - 1, text.shape[1]), np.float32)
    work = np.zeros((3, vectors.shape[1]), np.float32)
    _fold_in(vectors, items, weights[WHOLE], user_vectors[0], work)
    add_rows(user_vectors[1], weights[RECENT], vectors, items)
    for row in range(len(weights)):
        add_rows(user_vectors[2 + row], weights[row], fitted.directions, items)
    for row in range(len(texts)):
        add_rows(texts[row], weights[row], text, items)
    normalise(user_vectors)
    normalise(texts)
    return user_vectors, texts


@inner()
def _fold_in(vectors: Floats, items: Ints, weights: Floats, taste: Floats, work: Floats) -> None:
    """argmin Σ weight·(1 − vector·taste)² + penalty·‖taste‖², by conjugate gradients."""
    residual, direction, pushed = work[0], work[1], work[2]
    add_rows(residual, weights, vectors, items)
    error = before = dot(residual, residual)
    least = 1e-8 * error + 1e-30
    for _ in range(_FOLD_IN_STEPS):
        if error <= least:
            return
        for n in range(len(taste)):
            direction[n] = residual[n] + error / before * direction[n]
            pushed[n] = _FOLD_IN_PENALTY * direction[n]
        for place, item in enumerate(items):
            add_to(pushed, weights[place] * dot(vectors[item], direction), vectors[item])
        length = error / dot(direction, pushed)
        add_to(taste, length, direction)
        add_to(residual, -length, pushed)
        before, error = error, dot(residual, residual)


@inner(allocates=True)
def _vote_scales(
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
            size = np.sqrt((dot(values[:used], values[:used]) + 1e-6 * dot(own, own)) / item_count)
            for place, item in enumerate(history.items):
                values[votes.columns[item]] = own[place]
        else:
            weights = history.weights[row - (_ATTRIBUTES if row < _GRAPH else _GRAPH)]
            size = (attributes if row < _GRAPH else graph) * np.sqrt(dot(weights, weights))
        scales[row] = 1 / size if size > 1e-15 else 0
    return scales


@inner(allocates=True)
def _add_personal(
    retrieval: Floats, votes: Votes, scales: Floats, fitted: FittedArrays, user_vectors: Floats
) -> None:
    """For the items that have a column: their weighted votes, and ALS's score."""
    sums, taste = np.zeros(votes.used[0], np.float32), np.zeros(len(user_vectors[0]), np.float32)
    for row, weight in enumerate(_BY_VOTES):
        add_to(sums, weight * scales[row], votes.table[row])
    for row, weight in enumerate(_BY_ALS):
        add_to(taste, np.float32(weight / fitted.spread), user_vectors[row])
    _add_products(retrieval, votes.items[1 : len(sums)], sums[1:], fitted.vectors, taste)


@inner()
def _add_products(
    retrieval: Floats, items: Ints, sums: Floats, vectors: Floats, taste: Floats
) -> None:
    for n in range(len(items)):
        item = np.uint32(items[n])
        retrieval[item] += sums[n] + dot(taste, vectors[item])
