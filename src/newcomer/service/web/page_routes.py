"""The page, and the routes that only it uses. They are private, and may change in any release."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from newcomer.service.live.service import Service
from newcomer.service.web import browsing
from newcomer.service.web.fields import Id, Text
from newcomer.service.web.lanes import Lanes
from newcomer.service.web.questions import Body, Filters, History, Recommend

_FOLDER = Path(__file__).parents[1] / "page"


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
    asked: Recommend


def add_page_routes(app: FastAPI, service: Service, lanes: Lanes) -> None:
    app.mount("/static", StaticFiles(directory=_FOLDER))

    @app.get("/", response_class=HTMLResponse)
    async def page() -> FileResponse:
        """A page to try the model in."""
        return FileResponse(_FOLDER / "index.html")

    async def answer(work: Any, *arguments: Any, **named: Any) -> Any:
        _, recommender = service.edition.now()
        result, _ = await lanes.page.run(lambda: work(recommender, *arguments, **named))
        return result

    @app.post("/page/about", include_in_schema=False)
    async def about() -> Any:
        return await answer(browsing.about)

    @app.post("/page/search", include_in_schema=False)
    async def search(asked: Search) -> Any:
        return await answer(browsing.search, asked.words)

    @app.post("/page/cards", include_in_schema=False)
    async def cards(asked: Cards) -> Any:
        return await answer(browsing.cards, asked.items)

    @app.post("/page/question", include_in_schema=False)
    async def question(asked: Answers) -> Any:
        return await answer(browsing.question, **vars(asked))

    @app.post("/page/place", include_in_schema=False)
    async def place(asked: Place) -> Any:
        return await answer(browsing.place, service.edition.people, asked.item, asked.asked)
