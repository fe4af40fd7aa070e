"""The routes that make lists. Each list comes from its person's arm, and is logged."""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Annotated, Any, NamedTuple

from fastapi import FastAPI
from pydantic import Field

from newcomer.core.catalog import MISSING
from newcomer.core.errors import InputError, collected_warnings, for_argument
from newcomer.recommender.context import ModelContext
from newcomer.recommender.pipeline import run_batched
from newcomer.recommender.query import Query
from newcomer.recommender.resolve import find_item, resolve
from newcomer.recommender.results import Ranking, ScoredItem
from newcomer.service.live.people import LiveProfiles
from newcomer.service.live.service import Service
from newcomer.service.reporting.arms import Arm
from newcomer.service.reporting.ledger import MOST_PLACEMENTS, OTHER_PLACEMENT
from newcomer.service.reporting.list_ids import ListKind
from newcomer.service.reporting.log import FLUSH_SECONDS, Shown
from newcomer.service.web.errors import error_responses
from newcomer.service.web.executors import Batcher, Executor, Executors
from newcomer.service.web.fields import Name
from newcomer.service.web.metrics import Metrics
from newcomer.service.web.schemas import (
    ListBody,
    ListItem,
    ListResponse,
    Rank,
    Recommend,
    Similar,
    capped_warnings,
)

_NO_ROOM = (
    f"There are {MOST_PLACEMENTS} placements already, so this one counts as {OTHER_PLACEMENT!r}."
)

_BATCH = 16
# A request that names more items than this is not for the event loop.
_FEW_NAMED = 1000

# Not blank, and with no control character.
Placement = Annotated[str, Field(max_length=64, pattern=r"^[^\x00-\x20][^\x00-\x1f]*$")]


class Placed(ListBody):
    placement: Placement | None = Field(None, description="Where it is shown, for the report.")


class Paged(Placed):
    after: Name | None = Field(None, description="An answer's `list`, to get the next page.")


class RecommendBody(Recommend, Paged):
    """What is given adds to what is known of the user, for this list alone."""


class RankBody(Rank, Placed):
    """The items to order, and who it is for."""


class SimilarBody(Similar, Paged):
    """An item, and perhaps who is looking at it."""


class Asked(NamedTuple):
    """`earlier` are the items of the pages before this one."""

    route: str
    body: Placed
    earlier: Sequence[str] = ()


class ListMaker:
    def __init__(self, service: Service, metrics: Metrics) -> None:
        self._service, self._log, self._metrics = service, service.lists, metrics

    def waits_for_nothing(self, body: RecommendBody) -> bool:
        """Neither for the database, nor for the index of a column, nor for rules or many ids."""
        has_rules = body.where or body.where_not or body.pin or body.boost or body.repeats
        if has_rules or body.after or self._log.test or len(body.named_items()) > _FEW_NAMED:
            return False
        return body.user is None or self._service.served["a"].state.people.is_in_memory(body.user)

    def recommend(self, batch: Sequence[Asked]) -> list[ListResponse | InputError]:
        """Each is resolved alone, so that its errors and warnings are its own."""
        arms = self._log.arms([asked.body.user for asked in batch])
        outcomes: dict[int, ListResponse | InputError] = {}
        for arm in dict.fromkeys(arms):
            people = (state := self._service.served[arm].state).people
            context, queries, warnings = state.recommender.context, {}, {}
            for n in (n for n in range(len(batch)) if arms[n] == arm):
                try:
                    with collected_warnings() as warnings[n]:
                        keywords = self._keywords(batch[n], people, context)
                        query = Query(**keywords, encode=self._service.encoder.vector)
                        queries[n] = resolve(context, query)
                except InputError as error:
                    outcomes[n] = error
            with collected_warnings() as shared:
                rankings = run_batched(context, [*queries.values()])
            for n, ranking in zip(queries, rankings, strict=True):
                outcomes[n] = self._response(batch[n], arm, context, ranking, warnings[n] + shared)
        return [outcomes[n] for n in range(len(batch))]

    def rank_or_similar(self, asked: Asked) -> ListResponse:
        (arm,) = self._log.arms([asked.body.user])
        recommender = (state := self._service.served[arm].state).recommender
        with collected_warnings() as warnings:
            keywords = self._keywords(asked, state.people, recommender.context)
            if isinstance(asked.body, Similar):
                with for_argument("item"):
                    find_item(recommender.dataset.catalog, asked.body.item)
                ranking = recommender.similar(**keywords)
            else:
                ranking = recommender.rank(**keywords, encode=self._service.encoder.vector)
        return self._response(asked, arm, recommender.context, ranking, warnings)

    def _keywords(
        self, asked: Asked, people: LiveProfiles, context: ModelContext
    ) -> dict[str, Any]:
        keywords = asked.body.keywords(people, context.dataset) | {"draws": self._log.draws}
        keywords.pop("placement", None)
        if keywords.pop("after", None):
            # A model that has been replaced since may have had other items.
            keywords["after"] = [item for item in asked.earlier if item in context.catalog.items]
        return keywords

    def _response(
        self, asked: Asked, arm: Arm, context: ModelContext, ranking: Ranking, warnings: list[str]
    ) -> ListResponse:
        body, known = asked.body, context.catalog.items
        kind: ListKind = "personal" if ranking.personal else "impersonal"
        if isinstance(body, Similar):
            kind = "similar"
        if not self._log.has_room_for(placement := body.placement or asked.route):
            placement, warnings = OTHER_PLACEMENT, [*warnings, _NO_ROOM]
        items = [result.item for result in ranking]
        positions = known.find(items)
        new = [*compress(items, context.is_new[positions] & (positions != MISSING))]
        after = body.after if isinstance(body, Paged) else None
        self._metrics.count_list(kind)
        response: ListResponse = {
            "items": [*map(_as_listed, ranking)],
            "personal": ranking.personal,
            "ignored": [item for item in dict.fromkeys(body.named_items()) if item not in known],
            "warnings": capped_warnings(warnings),
            "list": self._log.record(Shown(kind, body.user, placement, arm, items, new, after)),
        }
        if self._log.test:
            response["arm"] = arm
        return response


def _as_listed(result: ScoredItem) -> ListItem:
    listed: ListItem = {"item": result.item, "score": result.score, "title": result.title}
    if result.reasons and result.reason:
        listed["reason"] = result.reason
    if result.columns:
        listed["columns"] = result.columns
    return listed


def add_list_routes(app: FastAPI, service: Service, executors: Executors, metrics: Metrics) -> None:
    maker, paging = ListMaker(service, metrics), Executor(2)
    at_once = Batcher(maker.recommend, largest=_BATCH, in_loop=True)
    quick, slow = Batcher(maker.recommend, largest=_BATCH), Batcher(maker.recommend, largest=1)
    # A wish may have to wait for the text model.
    searches = Batcher(maker.recommend, largest=1)
    responses = error_responses(503)

    async def with_pages(route: str, body: Paged) -> Asked:
        """If another worker made the last page a moment ago, this waits until it is written."""
        while after := body.after:
            earlier, _ = await paging.run(partial(service.lists.pages, after, body.user))
            if earlier is not None:
                return Asked(route, body, earlier)
            await asyncio.sleep(FLUSH_SECONDS / 4)
        return Asked(route, body)

    async def made_by(executor: Executor, asked: Asked) -> ListResponse:
        response, _ = await executor.run(lambda: maker.rank_or_similar(asked))
        return response

    @app.post("/v1/recommend", responses=responses)
    async def recommend(body: RecommendBody) -> ListResponse:
        """The best items that one person has not seen."""
        batcher = searches if body.wish else slow if body.is_slow else quick
        if batcher is quick and maker.waits_for_nothing(body):
            batcher = at_once
        return await batcher.run(await with_pages("recommend", body))

    @app.post("/v1/rank", responses=responses)
    async def rank(body: RankBody) -> ListResponse:
        """The items of a page, in one person's order. Only hidden ones are left out."""
        executor = executors.texts if body.wish else executors.similar
        return await made_by(executor, Asked("rank", body))

    @app.post("/v1/similar", responses=responses)
    async def similar(body: SimilarBody) -> ListResponse:
        """What people who like an item also like, or its lookalikes."""
        return await made_by(executors.similar, await with_pages("similar", body))
