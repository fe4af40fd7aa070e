"""Which events are clicks and purchases, and to which list each is credited."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from newcomer.core.dataset import digest
from newcomer.core.profiles import EventKind
from newcomer.core.scale import Scale
from newcomer.core.times import DAY, EARLIEST_DATE
from newcomer.data.weights import sent_meaning
from newcomer.service.reporting.ledger import CLICK, Credit, Ledger
from newcomer.service.reporting.list_ids import first_key, key_of
from newcomer.service.store.changes import Event

LAST_CLICK_DAYS = 7
_INTEREST = {EventKind[k] for k in ("NONE", "VIEW", "CLICK", "CART", "PURCHASE", "LIKE", "RATE")}

# What `--event-weight` told the fit about a shop's own words.
EventWeights: TypeAlias = Mapping[str, float | str]


def attributed(
    ledger: Ledger, events: Sequence[Event], event_weights: EventWeights, now: float
) -> list[Credit]:
    """Credits them, and returns what is new.

    A shop's server seldom knows the list behind a purchase. So one that names none goes to the
    latest list in which that person clicked the item, which is last-click attribution.
    """
    kinds, named, unnamed = kinds_of(events, event_weights), [], []
    for event in events:
        kind, key = kinds[event.event], key_of(event.list)
        if kind == EventKind.PURCHASE or (event.value and not event.event):
            if key:
                named.append(_purchase(event, key))
            else:
                unnamed.append(event)
        elif key and shows_interest(event, kind):
            named.append(Credit(key, digest(event.item), CLICK, _person(event), 0))
    credited = ledger.add_credits(named)
    return credited + ledger.add_credits(_by_last_click(ledger, unnamed, now))


def kinds_of(events: Sequence[Event], event_weights: EventWeights) -> dict[str | None, EventKind]:
    """The kind that each word in their column `event` stands for."""
    words = {event.event for event in events}
    return {w: sent_meaning(w, event_weights).kind if w else EventKind.NONE for w in words}


def shows_interest(event: Event, kind: EventKind) -> bool:
    """Not if its rating is low or, without one, its weight is zero or less."""
    if kind not in _INTEREST:
        return False
    if event.rating is not None and event.scale:
        return event.rating >= Scale(*event.scale).neutral
    return event.weight is None or event.weight > 0


def _by_last_click(ledger: Ledger, purchases: Sequence[Event], now: float) -> list[Credit]:
    found = []
    if purchases and (clicked := ledger.clicked_lists({*map(_person, purchases)})):
        for event in purchases:
            moment = sent if (sent := event.timestamp or 0) >= EARLIEST_DATE else now
            # A date with no hour is that day's midnight, which is before the day's lists.
            first, last = first_key(moment - LAST_CLICK_DAYS * DAY), first_key(moment + DAY)
            keys = clicked.get((_person(event), digest(event.item)), ())
            if before := [key for key in keys if first <= key <= last]:
                found.append(_purchase(event, max(before)))
    return found


def _purchase(event: Event, key: bytes) -> Credit:
    which, value = digest(f"{event.id}\0{event.person}"), max(event.value or 0, 0)
    return Credit(key, digest(event.item), which, _person(event), value)


def _person(event: Event) -> bytes:
    """A list is asked for by one name, be it a user's or a session's."""
    return digest(event.user or event.session or "")
