"""The files for browsers, and the page's own routes, which may change in any release."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from fastapi import APIRouter, FastAPI
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles

from newcomer.core.arrays import Ints, Mask
from newcomer.core.catalog import MISSING, Catalog, Table, values_in
from newcomer.recommender.filters import Facet, Facets
from newcomer.recommender.recommender import Recommender
from newcomer.service.live.service import Service
from newcomer.service.web.executors import Executors
from newcomer.service.web.fields import Id, Text
from newcomer.service.web.schemas import Body, Filters, History, Recommend

_FOLDER = Path(__file__).parents[1] / "page"
_MAX_COLUMNS, _MAX_VALUES = 8, 200
_MAX_WORDS, _MAX_FOUND, _MAX_TAGS, _MAX_CHANGED = 10, 8, 5, 50
# How the ids start that the page gives to the products it adds.
_ADDED_PREFIX = "added-"
_ACCENTS = re.compile("[\u0300-\u036f]")


class _Script(PlainTextResponse):
    media_type = "text/javascript"


class Search(Body):
    words: Text


class Cards(Body):
    items: History


class Answers(Filters):
    liked: History
    disliked: History
    skipped: History


class Place(Body):
    item: Id
    query: Recommend


class Card(TypedDict):
    item: str
    title: str
    tags: list[str]
    hidden: bool
    picture: str


def add_page_routes(app: FastAPI, service: Service, executors: Executors) -> None:
    app.mount("/static", StaticFiles(directory=_FOLDER))
    private = APIRouter(prefix="/page", include_in_schema=False)

    async def answer(work: Callable[..., object], *arguments: object) -> Any:
        recommender = service.state.recommender
        result, _ = await executors.page.run(lambda: work(recommender, *arguments))
        return result

    @app.get("/", response_class=HTMLResponse)
    async def page() -> FileResponse:
        """A page to try the model in."""
        return FileResponse(_FOLDER / "index.html")

    @app.get("/dashboard", response_class=HTMLResponse)
    async def dashboard() -> FileResponse:
        """What the lists earn, in charts."""
        return FileResponse(_FOLDER / "dashboard" / "index.html")

    @app.get("/v1/client.js", response_class=_Script)
    async def client() -> FileResponse:
        """A script for the shop's pages, which shows lists and reports clicks."""
        return FileResponse(_FOLDER / "client.js", media_type=_Script.media_type)

    @private.post("/about")
    async def about() -> Any:
        return await answer(_about)

    @private.post("/cards")
    async def cards(body: Cards) -> Any:
        return await answer(_cards, body.items)

    @private.post("/search")
    async def search(body: Search) -> Any:
        return await answer(_search, body.words)

    @private.post("/products")
    async def products(body: Search) -> Any:
        return await answer(_products, body.words)

    @private.post("/question")
    async def question(body: Answers) -> Any:
        return await answer(_question, body)

    @private.post("/place")
    async def place(body: Place) -> Any:
        return await answer(_place, body.item, body.query)

    app.include_router(private)


def _about(recommender: Recommender) -> dict[str, object]:
    model, dataset = recommender.model, recommender.dataset
    attributes = dataset.profiles.attributes if model.reads_user_attributes else Table()
    shown = ~dataset.catalog.hidden
    return {
        "model": model.name,
        "places_new_items": model.places_new_items,
        "has_pictures": dataset.catalog.pictures is not None,
        "items": int(np.count_nonzero(shown)),
        "columns": _columns(recommender.context.facets, shown),
        "attributes": _columns(Facets(attributes), np.ones(attributes.size, bool)),
    }


def _columns(facets: Facets, rows: Mask) -> list[dict[str, object]]:
    """Those that a form can offer, with the range or the commonest values that `rows` have."""
    names = (n for n, c in facets.table.columns.items() if c.kind in ("category", "number"))
    uses = ((facets[name], facets[name].uses_among(rows)) for name in names)
    # A federated model keeps its users' columns, and none of their values.
    offered = (_column(facet, used) for facet, used in uses if used.any() or not facet.values)
    return [*islice(offered, _MAX_COLUMNS)]


def _column(facet: Facet, uses: Ints) -> dict[str, object]:
    count = np.count_nonzero(uses)
    if facet.kind == "number":
        numbers = facet.numbers[uses > 0].tolist()
        return {"name": facet.name, "range": [min(numbers), max(numbers)] if count else []}
    commonest = facet.values.take(np.argsort(-uses, kind="stable")[: min(count, _MAX_VALUES)])
    values = sorted(commonest, key=str.casefold)
    return {"name": facet.name, "values": values, "complete": bool(0 < count <= _MAX_VALUES)}


def _cards(recommender: Recommender, ids: Iterable[str]) -> list[Card]:
    """Of those that the model knows."""
    catalog = recommender.dataset.catalog
    items = catalog.items.find(ids)
    return [_card(catalog, item) for item in items[items != MISSING].tolist()]


def _card(catalog: Catalog, item: int) -> Card:
    tags = []
    for name, cell in catalog.attributes.row(item).items():
        kind = catalog.attributes.columns[name].kind
        tags += {"category": values_in(cell), "number": [f"{name} {cell}"]}.get(kind, [])
    return Card(
        item=catalog.items[item],
        title=catalog.title(item) or catalog.items[item],
        tags=tags[:_MAX_TAGS],
        hidden=bool(catalog.hidden[item]),
        picture=catalog.thumbnails(np.array([item]))[0],
    )


def _search(recommender: Recommender, words: str) -> list[Card]:
    catalog, items = recommender.dataset.catalog, _matching(recommender, words)
    return [_card(catalog, item) for item in items[~catalog.hidden[items]][:_MAX_FOUND].tolist()]


def _products(recommender: Recommender, words: str) -> list[Card]:
    """Those to hide or to show again. Without words, the latest that were added or are hidden."""
    catalog = recommender.dataset.catalog
    if words.strip():
        items = _matching(recommender, words)[:_MAX_FOUND]
    else:
        is_added = np.array([item.startswith(_ADDED_PREFIX) for item in catalog.items])
        items = np.flatnonzero(is_added | catalog.hidden)[::-1][:_MAX_CHANGED]
    return [_card(catalog, item) for item in items.tolist()]


def _matching(recommender: Recommender, words: str) -> Ints:
    """Items whose id, title and categories have every word. Titles come first, then favourites."""
    catalog, sought = recommender.dataset.catalog, _normalized(words).split()[:_MAX_WORDS]
    if not sought:
        return np.zeros(0, np.int64)

    def found_in(texts: Iterable[str]) -> Mask:
        """Words × texts, and a last column for no text."""
        normalized = [*map(_normalized, texts), ""]
        return np.array([[word in text for text in normalized] for word in sought], bool)

    anywhere = in_title = found_in(catalog.items)[:, :-1]
    for name, column in catalog.attributes.columns.items():
        if name == "title" or column.kind == "category":
            here = found_in(column.cells)[:, column.codes]
            anywhere, in_title = anywhere | here, here if name == "title" else in_title
    items = np.flatnonzero(anywhere.all(axis=0))
    is_exact = items == catalog.items.find([words.strip()])
    likes = recommender.context.like_counts
    return items[np.lexsort((likes[items], in_title.sum(axis=0)[items], is_exact))[::-1]]


def _normalized(text: str) -> str:
    """In lower case, and without accents."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def _question(recommender: Recommender, answers: Answers) -> Card | None:
    question = recommender.ask(**vars(answers))
    return _cards(recommender, [question.item])[0] if question else None


def _place(recommender: Recommender, item: str, query: Recommend) -> dict[str, int | None]:
    """The item's row in the list. Those that are not in it follow, in the order of their scores."""
    listed: dict[str, Any] = vars(query) | {"explain": False}
    size = len(recommender.dataset.catalog)
    by_score: dict[str, Any] = listed | {"k": size, "fresh": 0, "diversity": 0}
    results = (*recommender.recommend(**listed), *recommender.recommend(**by_score))
    items = [*dict.fromkeys(result.item for result in results)]
    return {"place": items.index(item) + 1 if item in items else None, "of": len(items)}
