"""The compiled way to a list: candidates, their features, the ranker, strong rules and dislikes."""

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.models.blend.candidates import PersonVotes, best, candidates, person_votes
from newcomer.models.blend.features import CONFIDENCE, extract
from newcomer.models.blend.ranker import Weights, logits_of
from newcomer.models.blend.sources import Sources
from newcomer.models.live.history import WHOLE, Events, History
from newcomer.numeric.jit import inner, kernel

_GOOD_ITEMS = 24
_RULE_ODDS, _RULE_POWER, _NO_ODDS = 25, 8, 1e-20
# What an item loses if it is just like a disliked one and like nothing that was liked.
_DISLIKE_PENALTY = 5.0
# With fewer likes than this to steer the first stage, dislikes steer it too.
_FEW_LIKES = 10
_LATEST_LIKES = 100


@kernel()
def shortlist(
    sources: Sources,
    weights: Weights,
    aversion: float,
    count: int,
    events: Events,
    segment_weights: Floats,
    allowed: Mask,
    k: int,
    people: Ints,
    scores: Floats,
) -> None:
    """For these people, set the `scores` of `count` candidates among the `allowed` items.

    If `k` are more, the rest follow them in the first stage's order.
    """
    for row in people:
        person = person_votes(sources, events, row, segment_weights[row])
        retrieval, history = person.retrieval, person.history
        if aversion and len(history.disliked) and len(history.items) < _FEW_LIKES:
            retrieval, voted = retrieval.copy(), person.votes.items[1 : person.votes.used[0]]
            for place, penalty in enumerate(_dislike_penalties(sources, aversion, history, voted)):
                retrieval[voted[place]] += (1 + abs(retrieval[voted[place]])) * np.expm1(-penalty)
        chosen = candidates(retrieval, allowed[row], sources.fitted.liked, count)
        ranked = rank(sources, weights, aversion, person, chosen)
        if len(chosen) == count < k:
            below = ranked.min() - 0.01 - np.arcsinh(retrieval.max())
            for item, is_allowed in enumerate(allowed[row]):
                if is_allowed:
                    scores[row, item] = below + np.arcsinh(retrieval[item])
        for place, item in enumerate(chosen):
            scores[row, item] = ranked[place]


@kernel()
def rank(
    sources: Sources, weights: Weights, aversion: float, person: PersonVotes, items: Ints
) -> Floats:
    """The log of how many times likelier each item is than a typical good one."""
    history, unseen = person.history, np.ones(len(sources.fitted.liked), np.bool_)
    for item in history.items:
        if max(item, len(history.items)) < len(unseen):
            unseen[item] = False
    good = best(person.retrieval, unseen, int(_GOOD_ITEMS))
    features = extract(sources, person, np.concatenate((items, good)))
    logits = logits_of(weights, features, person.context)
    scores, top, odds = logits[: len(items)], logits[len(items) :].max(), 0.0
    for logit in logits[len(items) :]:
        odds += np.exp(logit - top) / len(good)
    typical = top + np.log(odds)
    for n in range(len(items)):
        scores[n] -= typical
        # What most fans of the last item take next is listed, even if the past foretold otherwise.
        by_rule = _RULE_ODDS * features[CONFIDENCE, n] ** _RULE_POWER
        if by_rule > _NO_ODDS:
            scores[n] = np.logaddexp(scores[n], np.float32(np.log(by_rule)))
    if aversion and len(history.disliked):
        for place, penalty in enumerate(_dislike_penalties(sources, aversion, history, items)):
            scores[place] -= penalty
    return scores


@inner(allocates=True)
def _dislike_penalties(sources: Sources, aversion: float, history: History, items: Ints) -> Floats:
    """What each item loses for being nearer to a dislike than to a like. None dilutes another.

    An item is as near to one as their squared cosine, or their likeness by content if that is more.
    """
    directions, alike = sources.fitted.directions, sources.attributes.votes
    dislikes, strengths = len(history.disliked), history.weights[WHOLE][-_LATEST_LIKES:]
    others = np.concatenate((history.disliked, history.items[-_LATEST_LIKES:]))
    nought = np.float32(0)
    cosines = np.dot(_rows(directions, others), _rows(directions, items).T)
    # The last place is for all that is not among the items.
    places, likeness = np.full(len(directions), -1, np.int32), np.zeros(len(items) + 1, np.float32)
    for n, item in enumerate(items):
        places[item] = n
    nearest, (starts, columns, values) = np.zeros((2, len(items)), np.float32), alike
    for row, other in enumerate(others):
        side, weight = (0, np.float32(1)) if row < dislikes else (1, strengths[row - dislikes])
        for cell in range(np.uint64(starts[other]), np.uint64(starts[other + 1])):
            likeness[places[np.uint32(columns[cell])]] = values[cell]
        for n in range(len(items)):
            cosine = max(cosines[row, n], nought)
            nearest[side, n] = max(nearest[side, n], weight * max(cosine * cosine, likeness[n]))
            likeness[n] = 0
    penalties = np.empty(len(items), np.float32)
    for n, item in enumerate(items):
        nearer = nearest[0, places[item]] - nearest[1, places[item]]
        penalties[n] = aversion * _DISLIKE_PENALTY * max(nearer, nought)
    return penalties


@inner(allocates=True)
def _rows(table: Floats, rows: Ints) -> Floats:
    """`table[rows]`, which takes Numba far longer to compile and to run."""
    taken = np.empty((len(rows), table.shape[1]), np.float32)
    for place, row in enumerate(rows):
        for n in range(table.shape[1]):
            taken[place, n] = table[np.uint32(row), n]
    return taken
