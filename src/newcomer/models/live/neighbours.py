"""Votes from the people in the log who had the same items: user kNN, session kNN, sequential rules.

The last two follow Ludewig and Jannach (2018) and Garg and others (2019). The work for a list is
bounded, however many fans an item has. `moment` is the place in the log that the list is for.
"""

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.models.live.history import LAST, RECENT, VISIT, WHOLE, History
from newcomer.models.live.log import EVENT, MOMENT, PERSON, PLACE, Index
from newcomer.models.live.votes import Votes, column_of, greatest

# The rows that `vote` fills.
SOURCES = ("user knn", "item knn", "session knn", "same visit", "rules")
_USER, _ITEM, _SESSION, _SAME_VISIT, _RULES = range(len(SOURCES))

# The fans that are read for a list, and the least and most for one item.
_FANS_READ, _FANS = 40_000, (200, 2000)
_USERS, _SESSIONS, _RULE_FANS = 120, 250, 300
_SHRINKAGE = 5.0
_USER_ITEMS = 300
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


@njit(cache=True, nogil=True, fastmath=True)
def vote(votes: Votes, row: int, index: Index, size: int, history: History, moment: int) -> float:
    """Fill the rows of `SOURCES`, from `row` on. The log has `size` events.

    Returns the votes by `rules` of an item that came next for every fan.
    """
    table, columns, items, used = votes
    people, overlaps, anchors = _overlaps(index, history, moment)
    span = np.float32(max(_RECENCY_SHARE * size, _RECENCY_EVENTS))
    as_users, as_sessions = np.empty(len(people), np.float32), np.empty(len(people), np.float32)
    recencies = np.empty(len(people), np.float32)
    for n, person in enumerate(people):
        brevity = 1 / np.sqrt(np.float32(index.person_spans[person, 1] + _SHRINKAGE))
        recencies[n] = span / (span + np.float32(abs(moment - anchors[person, 1])))
        # Recency mostly breaks the ties among those who share a single item.
        as_users[n] = overlaps[person, 0] * brevity * (1 + np.float32(0.1) * recencies[n])
        as_sessions[n] = overlaps[person, 1] * np.sqrt(np.sqrt(brevity) * (0.5 + recencies[n]))

    by_steps, by_visit = table[row + _SESSION], table[row + _SAME_VISIT]
    for n in greatest(as_sessions, _SESSIONS):
        start, length = index.person_spans[people[n], 0], index.person_spans[people[n], 1]
        anchor, weight = start + anchors[people[n], 0], as_sessions[n] ** np.float32(2.5)
        first, end = max(start, anchor - _BEHIND), min(start + length, anchor + _AHEAD)
        visit, in_visit = index.visits[anchor], 0
        for cell in range(first, end):
            in_visit += index.visits[np.uint32(cell)] == visit
        share = weight * recencies[n] / np.sqrt(np.float32(in_visit))
        for cell in range(first, end):
            column = column_of(columns, items, used, index.items[np.uint32(cell)])
            by_steps[column] += weight * _STEPS[np.uint32(cell - anchor + _BEHIND)]
            by_visit[column] += share * (index.visits[np.uint32(cell)] == visit)

    sharp, flat = table[row + _USER], table[row + _ITEM]
    for n in greatest(as_users, _USERS):
        start, length = index.person_spans[people[n], 0], index.person_spans[people[n], 1]
        weight = as_users[n] ** 3 / np.sqrt(np.sqrt(np.float32(length + _SHRINKAGE)))
        share = as_users[n] * recencies[n]
        for item in index.items[start + max(length - _USER_ITEMS, 0) : start + length]:
            column = column_of(columns, items, used, item)
            sharp[column] += weight
            flat[column] += share

    return _follow_rules(votes, row + _RULES, index, history, moment, float(span))


@njit(cache=True, nogil=True, fastmath=True)
def _follow_rules(
    votes: Votes, row: int, index: Index, history: History, moment: int, span: float
) -> float:
    """What the last items' fans had just before or after. Returns the most votes possible."""
    table, columns, items, used = votes
    following, most, counted = table[row], 0.0, np.zeros(len(index.person_spans), np.int32)
    for place, item in enumerate(history.items):
        if history.weights[LAST, place] == 0:
            continue
        fans = _fans_near(index, item, moment, _RULE_FANS)
        weight = history.weights[LAST, place] / np.sqrt(np.float32(len(fans) + _SHRINKAGE))
        most += weight * _SHRINKAGE
        for n in range(len(fans) - 1, -1, -1):
            person = fans[n, PERSON]
            if counted[person] > place:
                continue
            start, length = index.person_spans[person, 0], index.person_spans[person, 1]
            share = weight * span / (span + np.float32(abs(moment - fans[n, MOMENT])))
            anchor, counted[person], most = start + fans[n, PLACE], place + 1, most + share
            for cell in range(
                max(start, anchor - _REACH), min(start + length, anchor + _REACH + 1)
            ):
                column = column_of(columns, items, used, index.items[np.uint32(cell)])
                following[column] += share * _RULE_STEPS[np.uint32(cell - anchor + _REACH)]
    return most


@njit(cache=True, nogil=True, fastmath=True)
def _overlaps(index: Index, history: History, moment: int) -> tuple[Ints, Floats, Ints]:
    """Who shares items with the history. For everyone: the overlap with all of it and with its
    latest part, and the place, the moment and our own place of the latest shared item.
    """
    count, most = 0, min(max(_FANS_READ // max(len(history.items), 1), _FANS[0]), _FANS[1])
    people = np.empty(len(index.person_spans) + 1, np.int32)
    overlaps = np.zeros((len(index.person_spans), 2), np.float32)
    anchors = np.zeros((len(index.person_spans), 3), np.int32)
    weights = history.weights
    for place, item in enumerate(history.items):
        fans = _fans_near(index, item, moment, most)
        rarity = np.float32((index.item_spans[item, 1] + _SHRINKAGE) ** -0.25 if len(fans) else 0)
        whole, latest = rarity * weights[WHOLE, place], rarity * weights[RECENT, place]
        latest += np.float32(0.2) * rarity * weights[VISIT, place]
        for n in range(len(fans) - 1, -1, -1):
            person = np.uint32(fans[n, PERSON])
            if anchors[person, 2] > place:
                continue
            # Whether a fan is new is too hard to predict for a branch.
            people[count] = person
            count += anchors[person, 2] == 0
            overlaps[person, 0] += whole
            anchors[person, 1], anchors[person, 2] = fans[n, MOMENT], place + 1
            if latest > 0:
                gap = np.uint32(min(abs(fans[n, PLACE] - anchors[person, 0]), len(_KEPT) - 1))
                overlaps[person, 1] = overlaps[person, 1] * _KEPT[gap] + latest
                anchors[person, 0] = fans[n, PLACE]
    return people[:count], overlaps, anchors


@njit(cache=True, nogil=True)
def fans_before(index: Index, item: int, moment: int) -> int:
    """How many events the item had by then."""
    if item >= len(index.item_spans):
        return 0
    start = index.item_spans[item, 0]
    low, high = 0, index.item_spans[item, 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (middle + 1, high) if index.fans[start + middle, EVENT] < moment else (low, middle)
        )
    return low


@njit(cache=True, nogil=True)
def _fans_near(index: Index, item: int, moment: int, most: int) -> Ints:
    if item >= len(index.item_spans):
        return index.fans[:0]
    start, length = index.item_spans[item, 0], index.item_spans[item, 1]
    first = max(min(fans_before(index, item, moment) - most // 2, length - most), 0)
    return index.fans[start + first : start + min(first + most, length)]


@njit(cache=True, nogil=True)
def has_event(index: Index, times: Floats, item: int, time: float, moment: int) -> bool:
    """Does the log hold an event of this item and time, near that time's `moment`?"""
    found = False
    for fan in _fans_near(index, item, moment, 64):
        found |= times[fan[EVENT]] == time
    return found
