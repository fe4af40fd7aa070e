"""Simulated requests for the service's benchmark, made from a model's own people and items."""

import itertools
from collections.abc import Iterator

import numpy as np

from newcomer import Dataset

Request = tuple[str, dict]

VISIT, BATCH = 20, 10_000
# Each kind's share of the lists, and of the writes.
LISTS = {"known user": 0.5, "stored visitor": 0.3, "five likes": 0.15, "stranger": 0.05}
WRITES = {"event": 0.92, "attributes": 0.05, "hiding": 0.02, "new item": 0.01}


class Traffic:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.rng, self.numbers = dataset, np.random.default_rng(0), itertools.count()
        self.visitors = 0

    def past(self, events: int) -> Iterator[Request]:
        for users, items in self.batches(events):
            yield "events", {"events": [*map(self.event, users, items)]}

    def batches(self, events: int) -> Iterator[tuple[list[str], list[str]]]:
        """Users and items. Half are known users, whose histories grow, and half new visitors."""
        for _ in range(events // BATCH):
            new = range(self.visitors, self.visitors + BATCH // 2 // VISIT)
            self.visitors = new.stop
            users = [f"visitor-{n}" for n in new] * VISIT
            users += self.dataset.users.take(
                self.rng.integers(len(self.dataset.users), size=len(users))
            )
            items = self.dataset.catalog.items.take(
                self.rng.choice(self.dataset.profiles.items, BATCH)
            )
            yield users, items

    def draw(self, writing: float) -> Request:
        shares = WRITES if self.rng.random() < writing else LISTS
        people = self.dataset.profiles.attributes
        match self.rng.choice([*shares], p=[*shares.values()]):
            case "known user":
                return "recommend", {"user": self._known_user()}
            case "stored visitor":
                return "recommend", {"user": self._visitor()}
            case "five likes":
                return "recommend", {"liked": [self._item() for _ in range(5)]}
            case "stranger":
                return "recommend", {}
            case "event":
                user = self._known_user() if self.rng.random() < 0.5 else self._visitor()
                return "events", {"events": [self.event(user)]}
            case "attributes":
                cells = people.row(self.rng.integers(people.size))
                return "users", {"users": [{"user": self._visitor(), **cells}]}
            case "hiding":
                return "items", {"items": [{"item": self._item(), "hidden": True}]}
        return self.new_item()

    def new_item(self) -> Request:
        catalog = self.dataset.catalog
        cells, n = catalog.attributes.row(self.rng.integers(len(catalog))), next(self.numbers)
        cells["title"] = f"{cells.get('title', '')}, part {n}"
        return "items", {"items": [{"item": f"new-{n}", **cells}]}

    def event(self, user: str, item: str | None = None) -> dict:
        return {"user": user, "item": item or self._item(), "id": f"event-{next(self.numbers)}"}

    def _item(self) -> str:
        """As often as it is in people's histories."""
        seen = self.dataset.profiles.items
        return self.dataset.catalog.items[seen[self.rng.integers(len(seen))]]

    def _known_user(self) -> str:
        return self.dataset.users[self.rng.integers(len(self.dataset.users))]

    def _visitor(self) -> str:
        return f"visitor-{self.rng.integers(self.visitors)}"
