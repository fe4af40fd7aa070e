"""Votes from the people in the log who had the same items: user kNN, session kNN, sequential rules.

The last two follow Ludewig and Jannach (2018) and Garg and others (2019). The work for a list is
bounded, however many fans an item has. `moment` is the place in the log that the list is for.
"""

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.models.live.history import LAST, RECENT, VISIT, WHOLE, History
from newcomer.models.live.log import EVENT, MOMENT, PERSON, PLACE, Index
from newcomer.models.live.votes import Votes, column_of, greatest
from newcomer.numeric.jit import inner, kernel, prefetch_rows

# The rows that `vote` fills.
SOURCES = ("user knn", "item knn", "session knn", "same visit", "rules")
_USER, _ITEM, _SESSION, _SAME_VISIT, _RULES = range(len(SOURCES))

# The fans that are read for a list, and the least and most for one item.
_FANS_READ, _FANS = 16_000, (100, 1000)
_USERS, _SESSIONS, _RULE_FANS = 80, 150, 150
_SHRINKAGE = np.float32(5)
_USER_ITEMS, _NEAR_FANS = 200, 64
# A neighbour counts half when this share of the log, or so many events, lie between.
_RECENCY_SHARE, _RECENCY_EVENTS = 0.03, 2000
# What is left of an overlap when the next shared item lies so many steps away.
_KEPT = (0.4 + 0.6 * np.exp(-np.arange(100) / 20)).astype(np.float32)
# A neighbour's vote for an item, by its steps after the latest shared one.
_BEHIND, _AHEAD = 30, 60
_STEPS = np.append(
    0.5 * np.exp(np.arange(-_BEHIND, 1) / 12), np.exp(-np.arange(1, _AHEAD) / 25)
).astype(np.float32)
_REACH = 6
_RULE_STEPS = np.concatenate(
    [0.5 / np.arange(_REACH, 0, -1) ** 0.5, [0], 1 / np.arange(1, _REACH + 1) ** 0.5]
).astype(np.float32)


# A neighbour's events are asked for from memory so many neighbours ahead.
_SOON = 4
_ONE, _HALF = np.float32(1), np.float32(0.5)


@kernel(fastmath=True)
def vote(votes: Votes, row: int, index: Index, size: int, history: History, moment: int) -> float:
    """Fill the rows of `SOURCES`, from `row` on. The log has `size` events.

    Returns the votes by `rules` of an item that came next for every fan.
    """
    if not len(history.items):
        return 0.0
    span = np.float32(max(_RECENCY_SHARE * size, _RECENCY_EVENTS))
    # One more than each person's row in `overlaps` and `anchors`, or 0.
    rows = np.zeros(len(index.person_spans), np.int32)
    room = min(len(rows), max(_FANS_READ, _FANS[0] * len(history.items))) + 1
    overlaps, anchors = np.zeros((2, room), np.float32), np.zeros((4, room), np.int32)
    count = _find_overlaps(index, history, moment, rows, overlaps, anchors)
    people, places, moments = anchors[0, :count], anchors[1, :count], anchors[2, :count]

    recencies, as_users, as_sessions = np.empty(count, np.float32), overlaps[0], overlaps[1]
    for n, person in enumerate(people):
        recencies[n] = index.person_spans[np.uint32(person), 1]
    for n in range(count):
        brevity = _ONE / np.sqrt(recencies[n] + _SHRINKAGE)
        recencies[n] = span / (span + np.float32(abs(moment - moments[n])))
        # Recency mostly breaks the ties among those who share a single item.
        as_users[n] *= brevity * (_ONE + np.float32(0.1) * recencies[n])
        as_sessions[n] *= np.sqrt(np.sqrt(brevity) * (_HALF + recencies[n]))

    nearest = greatest(as_sessions[:count], int(_SESSIONS))
    _session_votes(votes, row, index, people, places, as_sessions, recencies, nearest)
    nearest = greatest(as_users[:count], int(_USERS))
    _user_votes(votes, row, index, people, as_users, recencies, nearest)
    return _rule_votes(votes, row + _RULES, index, history, moment, float(span), rows)


@inner()
def _find_overlaps(
    index: Index, history: History, moment: int, rows: Ints, overlaps: Floats, anchors: Ints
) -> int:
    """Give a column to each person who shares items with the history, and count them.

    `overlaps` are with all of it and with its latest part. `anchors` are the person, and of the
    latest shared item its place for them, its moment, and one more than its place for us.
    """
    count, most = 0, min(max(_FANS_READ // len(history.items), _FANS[0]), _FANS[1])
    weights = history.weights
    for place, item in enumerate(history.items):
        first, end = _fans_near(index, item, moment, most)
        if first == end:
            continue
        rarity = _ONE / np.sqrt(np.sqrt(np.float32(index.item_spans[item, 1]) + _SHRINKAGE))
        whole, latest = rarity * weights[WHOLE, place], rarity * weights[RECENT, place]
        latest += np.float32(0.2) * rarity * weights[VISIT, place]
        for back in range(end - first):
            fan = np.uint32(end - 1 - back)
            person = np.uint32(index.fans[fan, PERSON])
            # Whether a fan is new is too hard to predict for a branch.
            is_new = rows[person] == 0
            count += is_new
            rows[person] += count * is_new
            n = np.uint32(rows[person] - 1)
            if anchors[3, n] > place:
                continue
            overlaps[0, n] += whole
            anchors[0, n], anchors[2, n], anchors[3, n] = person, index.fans[fan, MOMENT], place + 1
            if latest > 0:
                gap = np.uint32(min(abs(index.fans[fan, PLACE] - anchors[1, n]), len(_KEPT) - 1))
                overlaps[1, n] = overlaps[1, n] * _KEPT[gap] + latest
                anchors[1, n] = index.fans[fan, PLACE]
    return count


@inner()
def _session_votes(
    votes: Votes,
    row: int,
    index: Index,
    people: Ints,
    places: Ints,
    likeness: Floats,
    recencies: Floats,
    nearest: Ints,
) -> None:
    by_steps, by_visit = votes.table[row + _SESSION], votes.table[row + _SAME_VISIT]
    for turn, n in enumerate(nearest):
        soon = nearest[min(turn + _SOON, len(nearest) - 1)]
        first, _, end = _around(index, people[soon], places[soon], _BEHIND, _AHEAD)
        prefetch_rows(index.items, first, end)
        prefetch_rows(index.visits, first, end)
        first, anchor, end = _around(index, people[n], places[n], _BEHIND, _AHEAD)
        others, visits = index.items[first:end], index.visits[first:end]
        steps, visit, in_visit = _STEPS[first - anchor + _BEHIND :], index.visits[anchor], 0
        for cell in range(len(visits)):
            in_visit += visits[cell] == visit
        weight = likeness[n] * likeness[n] * np.sqrt(likeness[n])
        share = weight * recencies[n] / np.sqrt(np.float32(in_visit))
        for cell in range(len(others)):
            column = column_of(votes, others[cell])
            by_steps[column] += weight * steps[cell]
            if visits[cell] == visit:
                by_visit[column] += share


@inner()
def _user_votes(
    votes: Votes,
    row: int,
    index: Index,
    people: Ints,
    likeness: Floats,
    recencies: Floats,
    nearest: Ints,
) -> None:
    sharp, flat, spans = votes.table[row + _USER], votes.table[row + _ITEM], index.person_spans
    for turn, n in enumerate(nearest):
        soon = people[nearest[min(turn + _SOON, len(nearest) - 1)]]
        first, _, end = _around(index, soon, spans[soon, 1], _USER_ITEMS, 0)
        prefetch_rows(index.items, first, end)
        length = spans[people[n], 1]
        first, _, end = _around(index, people[n], length, _USER_ITEMS, 0)
        weight = likeness[n] ** 3 / np.sqrt(np.sqrt(np.float32(length) + _SHRINKAGE))
        share = likeness[n] * recencies[n]
        for cell in range(np.uint64(first), np.uint64(end)):
            column = column_of(votes, index.items[cell])
            sharp[column] += weight
            flat[column] += share


@inner()
def _rule_votes(
    votes: Votes, row: int, index: Index, history: History, moment: int, span: float, counted: Ints
) -> float:
    """What the last items' fans had just before or after. Returns the most votes possible.

    `counted` has a cell for each person, in which negative numbers mark those who have voted.
    """
    following, most, fans = votes.table[row], 0.0, index.fans
    for place, item in enumerate(history.items):
        if history.weights[LAST, place] == 0:
            continue
        oldest, after = _fans_near(index, item, moment, _RULE_FANS)
        weight = history.weights[LAST, place] / np.sqrt(np.float32(after - oldest) + _SHRINKAGE)
        most += weight * _SHRINKAGE
        for n in range(after - 1, oldest - 1, -1):
            soon, person = max(n - 3 * _SOON, oldest), fans[n, PERSON]
            first, _, end = _around(
                index, fans[soon, PERSON], fans[soon, PLACE], _REACH, _REACH + 1
            )
            prefetch_rows(index.items, first, first + 2 * _REACH + 5)
            if counted[person] == -1 - place:
                continue
            share = weight * span / (span + np.float32(abs(moment - fans[n, MOMENT])))
            counted[person], most = -1 - place, most + share
            first, anchor, end = _around(index, person, fans[n, PLACE], _REACH, _REACH + 1)
            others, steps = index.items[first:end], _RULE_STEPS[first - anchor + _REACH :]
            for cell in range(len(others)):
                following[column_of(votes, others[cell])] += share * steps[cell]
    return most


@inner(inline=True)
def _around(index: Index, person: int, place: int, behind: int, ahead: int) -> tuple[int, int, int]:
    """The cells of the first event, the one at `place`, and the end, in a person's history."""
    start, length = index.person_spans[person, 0], index.person_spans[person, 1]
    return start + max(place - behind, 0), start + place, start + min(place + ahead, length)


@inner()
def fans_before(index: Index, item: int, moment: int) -> int:
    """How many events the item had by then."""
    if item >= len(index.item_spans):
        return 0
    start = index.item_spans[item, 0]
    low, high = 0, index.item_spans[item, 1]
    if moment <= 0 or not high or index.fans[start + high - 1, EVENT] < moment:
        return int(high * (moment > 0))
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (middle + 1, high) if index.fans[start + middle, EVENT] < moment else (low, middle)
        )
    return low


@inner()
def _fans_near(index: Index, item: int, moment: int, most: int) -> tuple[int, int]:
    """The first row of `fans`, and the end."""
    if item >= len(index.item_spans):
        return 0, 0
    start, length = index.item_spans[item, 0], index.item_spans[item, 1]
    first = max(min(fans_before(index, item, moment) - most // 2, length - most), 0)
    return start + first, start + min(first + most, length)


@inner(fastmath=False)
def has_event(index: Index, times: Floats, item: int, time: float, moment: int) -> bool:
    """Does the log hold an event of this item and time, near that time's `moment`?"""
    found, (first, end) = False, _fans_near(index, item, moment, _NEAR_FANS)
    for fan in range(first, end):
        found |= times[index.fans[fan, EVENT]] == time
    return found
