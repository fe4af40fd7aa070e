"""The people in a model file, in the store's terms."""

import math
import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.receipts import hashed, mixed
from newcomer.service.store.changes import Event


@dataclass(frozen=True)
class Archive:
    dataset: Dataset

    def profile(self, person: str) -> Profiles | None:
        position = self.dataset.users.find([person])
        return None if position[0] == MISSING else self.dataset.profiles.take(position)

    def holds(self, event: Event) -> bool:
        """Did it come into the model through an export?

        Its id is not enough to tell: a merge may have given it to someone else since.
        """
        dataset, profiles = self.dataset, self.dataset.profiles
        key = mixed(*(hashed([name]) for name in (event.id, event.person, event.item)))
        receipts = dataset.receipts
        is_counted = receipts.has(key)[0] or hashed([event.id])[0] in receipts.bare_ids
        if not is_counted or event.person not in dataset.users:
            return False
        (person,), (item,) = (
            dataset.users.find([event.person]),
            dataset.catalog.items.find([event.item]),
        )
        theirs = slice(*profiles.starts[person : person + 2])
        ratings = profiles.ratings[theirs][profiles.items[theirs] == item]
        return bool(len(ratings)) and (event.rating is None or np.float32(event.rating) in ratings)

    def events(self, person: str, without: Iterable[Event]) -> list[Event]:
        """Their history, with new ids, less what it holds of the stored events `without`."""
        if (known := self.profile(person)) is None:
            return []
        stored, events = Counter(event.item for event in without if self.holds(event)), []
        items = self.dataset.catalog.items.take(known.items)
        rows = zip(items, known.ratings, known.weights, known.times, strict=True)
        for item, *numbers in reversed(list(rows)):
            if stored[item]:
                stored[item] -= 1
                continue
            rating, weight, time = (None if math.isnan(n) else float(str(n)) for n in numbers)
            weight = None if weight == 1 else weight
            events.append(Event(new_id(), item, rating=rating, weight=weight, timestamp=time))
        return events[::-1]


def new_id() -> str:
    """For an event that came without one. No spreadsheet takes it for a number."""
    return f"n{secrets.token_hex(10)}"
