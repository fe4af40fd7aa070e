"""What the dashboard shows beside /v1/report. These routes are private, as the page's are."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from fastapi import APIRouter, FastAPI

from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.times import EARLIEST_DATE
from newcomer.data.pictures import is_data_url
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.model_file import stamp_of
from newcomer.service.live.served_model import ServedModel
from newcomer.service.live.service import Service
from newcomer.service.refit.records import read_refits
from newcomer.service.reporting.attribution import kinds_of, shows_interest
from newcomer.service.store import schema
from newcomer.service.store.changes import Event
from newcomer.service.web.data_routes import ItemBody, UserBody
from newcomer.service.web.executors import Executor

# The name, in the store, of a text to show above all figures.
NOTICE = "dashboard notice"

_LATEST_ENTRIES, _SLICES, _RECENT_SLICES = 20_000, 20, 2
# In standard deviations: a rise that is shown, and one that chance seldom gives.
_RISE, _CLEAR_RISE = 2, 4
_ROWS, _HISTORY_ROWS = 8, 50
_VECTOR_SHOWN = 40


def add_dashboard_routes(app: FastAPI, service: Service) -> None:
    private, executor = APIRouter(prefix="/page", include_in_schema=False), Executor(1)

    async def answer(work: Callable[..., object], *arguments: object) -> Any:
        result, _ = await executor.run(lambda: work(service, *arguments))
        return result

    @private.post("/overview")
    async def overview() -> Any:
        return await answer(_overview)

    @private.post("/item")
    async def item(body: ItemBody) -> Any:
        return await answer(_item, body.item)

    @private.post("/person")
    async def person(body: UserBody) -> Any:
        return await answer(_person, body.user)

    app.include_router(private)


class _Activity:
    """The store's latest events, cut into slices of equal length.

    So a busy shop and a quiet one both have enough in each. A person counts once for an item.
    """

    def __init__(self, service: Service, catalog: Catalog) -> None:
        store = service.store
        pages = store.since(schema.people, store.step_before(_LATEST_ENTRIES))
        entries = (entry for page in pages for entry in page)
        self.events = [_dated(e.change, e.step) for e in entries if isinstance(e.change, Event)]
        kinds = kinds_of(self.events, service.state.people.event_weights)
        firsts: dict[tuple[str, str], Event] = {}
        for event in sorted(self.events, key=lambda event: event.timestamp or 0):
            if shows_interest(event, kinds[event.event]):
                firsts.setdefault((event.person, event.item), event)
        counted = [event for event in firsts.values() if event.item in catalog.items]
        slices = np.arange(len(counted)) * _SLICES // max(len(counted), 1)
        self.items = Ids().extended(event.item for event in counted)
        self.people = np.zeros((len(self.items), _SLICES), int)
        np.add.at(self.people, (self.items.find(event.item for event in counted), slices), 1)
        starts = slices.searchsorted(np.arange(_SLICES))
        self.times = [counted[n].timestamp for n in starts] if len(counted) >= _SLICES else []

    def trending(self, recommender: Recommender) -> list[dict[str, object]]:
        """The items whose share of the recent slices is furthest above that of the earlier ones."""
        catalog = recommender.dataset.catalog
        if not self.times:
            return []
        recent = self.people[:, -_RECENT_SLICES:].sum(axis=1)
        usual = self.people[:, :-_RECENT_SLICES].mean(axis=1) * _RECENT_SLICES
        rise, items = (recent - usual) / np.sqrt(usual + 1), catalog.items.find(self.items)
        is_clear, by_model = rise > _CLEAR_RISE, recommender.scorer.trending(items)
        rising = np.flatnonzero(((rise > _RISE) | (by_model & (rise > 0))) & ~catalog.hidden[items])
        return [
            _named(catalog, self.items[n])
            | {"people": int(recent[n]), "usual": float(usual[n]), "is_clear": bool(is_clear[n])}
            | {"by_model": bool(by_model[n]), "slices": self.people[n].tolist()}
            for n in rising[np.argsort(-rise[rising], kind="stable")][:_ROWS].tolist()
        ]


def _dated(event: Event, step: int) -> Event:
    """A step is the time of arrival, in microseconds."""
    is_date = EARLIEST_DATE <= (event.timestamp or 0) <= step / 1e6
    return event if is_date else event._replace(timestamp=step / 1e6)


def _overview(service: Service) -> dict[str, object]:
    catalog = (recommender := service.state.recommender).dataset.catalog
    activity = _Activity(service, catalog)
    return {
        "now": time.time(),
        "notice": (service.store.get(NOTICE) or b"").decode(),
        "problems": service.problems(),
        "models": [_model(name, arm) for name, arm in service.served.items()],
        "refits": [refit._asdict() for refit in read_refits(service.store)],
        "trending": activity.trending(recommender),
        "slices": {"times": activity.times, "recent": _RECENT_SLICES},
        "events": _event_rows(catalog, activity.events),
    }


def _model(name: str, arm: ServedModel) -> dict[str, object]:
    path, fitted = arm.file.path, arm.file.fitted
    latest = fitted.context.latest_time
    return {
        "arm": name,
        "model": fitted.model.name,
        "file": path.name,
        "written": path.stat().st_mtime if stamp_of(path) else None,
        "latest_event": latest if EARLIEST_DATE <= latest <= time.time() else None,
        "items": len(fitted.dataset.catalog),
        "people": len(fitted.dataset.users),
        "events": len(fitted.dataset.profiles.items),
    }


def _item(service: Service, name: str) -> dict[str, object] | None:
    catalog = (recommender := service.state.recommender).dataset.catalog
    if (item := int((items := catalog.items.find([name]))[0])) == MISSING:
        return None
    activity = _Activity(service, catalog)
    states = {
        "Hidden": catalog.hidden[item],
        "New": recommender.context.is_new[item],
        "Trending": recommender.scorer.trending(items)[0],
    }
    is_active = name in activity.items and activity.times
    return _named(catalog, name) | {
        "states": [state for state, holds in states.items() if holds],
        "columns": {
            column: cell[:_VECTOR_SHOWN] + "…"
            if column == "vector" and cell[_VECTOR_SHOWN:]
            else cell
            for column, cell in catalog.attributes.row(item).items()
            if not is_data_url(cell)
        },
        "likes": int(recommender.context.like_counts[item]),
        "times": activity.times,
        "slices": activity.people[activity.items.find([name])[0]].tolist() if is_active else [],
        "events": _event_rows(catalog, [event for event in activity.events if event.item == name]),
        "similar": [_named(catalog, each.item) for each in recommender.similar(name, k=_ROWS)],
    }


def _person(service: Service, name: str) -> dict[str, object] | None:
    """The list that they would get is not logged, as they do not see it."""
    (arm,) = service.lists.arms([name])
    people, recommender = (state := service.served[arm].state).people, state.recommender
    catalog, person = recommender.dataset.catalog, people.find(name)
    if not ((lists := service.lists.shown_to(name)) or person):
        return None
    events = people.events(person) if person else []
    profile = people.profile(name, recommender.dataset)
    return {
        "arm": arm if service.lists.test else None,
        "columns": people.cells(person) if person else {},
        "totals": {"events": len(events), "lists": len(lists)}
        | {key: sum(each[key] for each in lists) for key in ("clicks", "purchases", "revenue")},
        "events": [
            event | _named(catalog, event["item"]) for event in events[::-1][:_HISTORY_ROWS]
        ],
        "lists": [
            each | {"items": [_named(catalog, item) for item in each["items"][:_ROWS]]}
            for each in lists[:_ROWS]
        ],
        "next": [
            _named(catalog, each.item) | {"reason": each.reason}
            for each in recommender.recommend(user=profile, k=_ROWS, explain=True)
        ],
    }


def _event_rows(catalog: Catalog, events: Sequence[Event]) -> list[dict[str, object]]:
    """The latest to arrive, newest first."""
    return [
        _named(catalog, event.item)
        | {"person": event.user or event.session, "event": event.event, "value": event.value}
        | {"rating": event.rating, "timestamp": event.timestamp}
        for event in events[: -_ROWS - 1 : -1]
    ]


def _named(catalog: Catalog, item: str) -> dict[str, object]:
    return {"item": item, "title": catalog.title_of(item) or item}
