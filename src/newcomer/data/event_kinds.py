"""Kinds of event, and what taking one back does to a history."""

import numpy as np

from newcomer.core.arrays import Ints, Mask
from newcomer.core.profiles import EventKind
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.data.vocabulary import VOCABULARY, mentions

# Seen, and no like.
UNLIKED = (EventKind.RETURN, EventKind.UNCART)
# These never enter a history.
OUTSIDE_HISTORY = (EventKind.IMPRESSION, EventKind.UNLIKE, EventKind.UNDISLIKE, EventKind.UNRATE)
_UNDOING = {
    EventKind.LIKE: EventKind.UNLIKE,
    EventKind.DISLIKE: EventKind.UNDISLIKE,
    EventKind.RATE: EventKind.UNRATE,
    EventKind.CART: EventKind.UNCART,
    EventKind.PURCHASE: EventKind.RETURN,
}
# What a person said, as opposed to what they did. A row with no kind may be either.
_STATED = (EventKind.NONE, EventKind.LIKE, EventKind.DISLIKE, EventKind.RATE)


def event_kind(word: str) -> EventKind:
    """The kind that a platform's or a language's word stands for."""
    if word.upper() in EventKind.__members__:
        return EventKind[word.upper()]
    named = (name for name, terms in VOCABULARY["events"].items() if mentions(word, terms))
    kind = EventKind[next(named, "none").upper()]
    is_order = kind in (EventKind.NONE, EventKind.PURCHASE, EventKind.CART)
    if kind == EventKind.LIKE and mentions(word, VOCABULARY["words"]["not"]):
        kind = EventKind.DISLIKE
    if kind in _UNDOING and mentions(word, VOCABULARY["undoing"]["verbs"]):
        return _UNDOING[kind]
    if is_order and mentions(word, VOCABULARY["statuses"]["undone"]):
        return EventKind.RETURN
    return kind


def not_undone(pairs: Ints, opinions: Ints, kinds: Ints) -> Mask:
    """Which events stay in a history. They come in time order, with a number for user and item.

    An unlike takes back the likes before it, and leaves views and purchases.
    """
    if kinds.max(initial=0) < EventKind.UNCART:
        return np.ones(len(kinds), bool)
    gone: Mask = np.isin(kinds, OUTSIDE_HISTORY)
    stated = np.isin(kinds, _STATED)
    for kind, undone in (
        (EventKind.UNLIKE, stated & (opinions == LIKE)),
        (EventKind.UNDISLIKE, stated & (opinions == DISLIKE)),
        (EventKind.UNRATE, stated),
    ):
        gone |= undone & _before(pairs, kinds == kind)
    # Shops empty the cart and the wish list after a purchase, which says nothing against it.
    is_bought = _before(pairs[::-1], kinds[::-1] == EventKind.PURCHASE)[::-1]
    gone |= is_bought & (kinds == EventKind.UNCART)
    return ~gone


def _before(pairs: Ints, marked: Mask) -> Mask:
    """Does a marked event of the same pair come later?"""
    if not marked.any():
        return marked
    places = np.flatnonzero(marked)[::-1]
    distinct, latest = np.unique(pairs[places], return_index=True)
    found = np.searchsorted(distinct, pairs).clip(max=len(distinct) - 1)
    is_earlier: Mask = np.arange(len(pairs)) < places[latest][found]
    is_earlier &= distinct[found] == pairs
    return is_earlier
