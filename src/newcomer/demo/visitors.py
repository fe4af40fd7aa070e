"""Simulated visitors, who use a service's routes over the last two weeks to fill its dashboard.

Each has the taste of someone in the data. How often they click and buy is made up, so the figures
show what the dashboard does, and say nothing of what a model would earn.
"""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np

from newcomer.core.catalog import number_in
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.progress import progress

NOTICE = "These visitors are simulated. Their figures say nothing of what a model would earn."

_DAYS, _ROUNDS_A_DAY, _LIST_LENGTH = 14, 3, 6
# The chances of a click on an item that suits the visitor, and on any other.
_CLICK_IF_LIKED, _CLICK_OTHERWISE = 0.3, 0.01
# A new item is clicked by anyone, with a chance of its own in this range.
_NEW_ITEM_CHANCES = (0.005, 0.25)
_PURCHASE_AFTER_CLICK, _RETURN_SOON = 0.2, 0.25
# In the last days, some items are in the news, and this share of visitors comes for them.
_NEWS_DAYS, _NEWS_ITEMS, _NEWS_SHARE = 2, 3, 0.4
_USUAL_PRICE = 20.0


@dataclass(frozen=True)
class _Visitor:
    name: str
    likes: list[str]


class SimulatedTraffic:
    """The service must date its lists by `clock`."""

    def __init__(self, dataset: Dataset, service: httpx.AsyncClient) -> None:
        if not len(dataset.profiles.likes.items):
            raise InputError("the data has no likes to give visitors", "Leave out --visitors.")
        self._catalog, self._likes, self._service = dataset.catalog, dataset.profiles.likes, service
        self._rng, self._now = np.random.default_rng(0), time.time()
        counts, shown = dataset.like_counts(), ~self._catalog.hidden
        new = self._catalog.items.take(np.flatnonzero(shown & (counts == 0)))
        chances = self._rng.permutation(np.geomspace(*_NEW_ITEM_CHANCES, len(new)))
        self._chances = dict(zip(new, chances.tolist(), strict=True))
        news = self._rng.permutation(np.flatnonzero(shown & (counts > 0)))[:_NEWS_ITEMS]
        self._news = self._catalog.items.take(news)

    def clock(self) -> float:
        return self._now

    async def run(self, count: int) -> None:
        end, rounds = time.time(), _DAYS * _ROUNDS_A_DAY
        tastes = self._rng.choice(np.flatnonzero(self._likes.lengths), count)
        arrivals = self._rng.integers(rounds, size=count)
        returning: list[_Visitor] = []
        with progress("Simulating visitors", total=count, unit="visitor") as bar:
            for turn in range(rounds):
                days_ago = (rounds - 1 - turn) / _ROUNDS_A_DAY
                self._now = end - 86_400 * days_ago - 60
                numbers = np.flatnonzero(arrivals == turn).tolist()
                new = [self._visitor(n, tastes[n]) for n in numbers]
                await self._visit(visitors := new + returning, in_news=days_ago < _NEWS_DAYS)
                returning = [each for each in visitors if self._rng.random() < _RETURN_SOON]
                bar.update(len(new))

    def _visitor(self, number: int, taste: int) -> _Visitor:
        likes = self._likes.take(np.array([taste])).items
        return _Visitor(f"simulated-{number + 1}", self._catalog.items.take(likes))

    async def _visit(self, visitors: list[_Visitor], *, in_news: bool) -> None:
        """Each lands on a product's page, and goes on to the home page."""

        def landing(visitor: _Visitor) -> str:
            is_curious = in_news and self._news and self._rng.random() < _NEWS_SHARE
            return str(self._rng.choice(self._news if is_curious else visitor.likes))

        landings = [(visitor, landing(visitor)) for visitor in visitors]
        await self._send([self._event(visitor, item, "view") for visitor, item in landings])
        pages = [{"placement": "product", "item": item} for _, item in landings]
        await self._browse(visitors, "similar", pages)
        home = {"placement": "home", "fresh": 1 / _LIST_LENGTH}
        await self._browse(visitors, "recommend", [home] * len(visitors))

    async def _browse(
        self, visitors: list[_Visitor], route: str, pages: list[dict[str, Any]]
    ) -> None:
        bodies = (
            page | {"user": visitor.name, "k": _LIST_LENGTH}
            for visitor, page in zip(visitors, pages, strict=True)
        )
        answers, events = await asyncio.gather(*(self._post(route, b) for b in bodies)), []
        for visitor, answer in zip(visitors, answers, strict=True):
            for item in (result["item"] for result in answer["items"]):
                by_taste = _CLICK_IF_LIKED if item in visitor.likes else _CLICK_OTHERWISE
                if self._rng.random() < self._chances.get(item, by_taste):
                    events.append(self._event(visitor, item, "click", list=answer["list"]))
                    if self._rng.random() < _PURCHASE_AFTER_CLICK:
                        sale = {"list": answer["list"], "value": self._price(item)}
                        events.append(self._event(visitor, item, "purchase", **sale))
        await self._send(events)

    def _event(self, visitor: _Visitor, item: str, kind: str, **more: object) -> dict[str, object]:
        return {"user": visitor.name, "item": item, "event": kind, "timestamp": self._now, **more}

    async def _send(self, events: list[dict[str, object]]) -> None:
        await self._post("events", {"events": events})

    async def _post(self, route: str, body: dict[str, Any]) -> Any:
        return (await self._service.post(f"/v1/{route}", json=body)).raise_for_status().json()

    def _price(self, item: str) -> float:
        cells = self._catalog.attributes.row(self._catalog.items.find([item])[0])
        price = number_in(cells.get("price", ""))
        return price if price > 0 else _USUAL_PRICE
