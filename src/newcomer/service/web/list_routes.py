"""The routes that make lists."""

from collections.abc import Sequence

from fastapi import FastAPI

from newcomer.core.catalog import Catalog
from newcomer.core.errors import InputError, collected_warnings, for_argument
from newcomer.recommender.pipeline import run_batched
from newcomer.recommender.query import Query
from newcomer.recommender.resolve import find_item, resolve
from newcomer.recommender.results import Ranking
from newcomer.service.live.service import Service
from newcomer.service.web.errors import error_responses
from newcomer.service.web.executors import Batcher, Executors
from newcomer.service.web.metrics import ListKind, Metrics
from newcomer.service.web.schemas import (
    ListBody,
    ListItem,
    ListResponse,
    Rank,
    Recommend,
    Similar,
    capped_warnings,
)


def add_list_routes(app: FastAPI, service: Service, executors: Executors, metrics: Metrics) -> None:
    def response(
        kind: ListKind, ranking: Ranking, warnings: list[str], asked: ListBody, catalog: Catalog
    ) -> ListResponse:
        return ListResponse(
            list=metrics.count_list(kind),
            items=[
                ListItem(
                    item=r.item,
                    score=r.score,
                    title=r.title,
                    reason=r.reason or None,
                    columns=r.columns or None,
                )
                for r in ranking
            ],
            personal=ranking.personal,
            ignored=[i for i in dict.fromkeys(asked.named_items()) if i not in catalog.items],
            warnings=capped_warnings(warnings),
        )

    def responses(batch: Sequence[Recommend]) -> list[ListResponse | InputError]:
        """Each is resolved alone, so that its errors and warnings are its own."""
        people, recommender = (state := service.state).people, state.recommender
        context, queries, warnings = recommender.context, {}, {}
        outcomes: dict[int, ListResponse | InputError] = {}
        for n, asked in enumerate(batch):
            try:
                with collected_warnings() as warnings[n]:
                    keywords = asked.keywords(people, context.dataset)
                    queries[n] = resolve(context, Query(**keywords, encode=service.encoder.vector))
            except InputError as error:
                outcomes[n] = error
        with collected_warnings() as shared:
            rankings = run_batched(context, [*queries.values()])
        for n, ranking in zip(queries, rankings, strict=True):
            kind: ListKind = "personal" if ranking.personal else "impersonal"
            outcomes[n] = response(kind, ranking, warnings[n] + shared, batch[n], context.catalog)
        return [outcomes[n] for n in range(len(batch))]

    quick, slow = Batcher(responses, largest=16), Batcher(responses, largest=1)
    # A wish may have to wait for the text model.
    searches = Batcher(responses, largest=1)

    @app.post("/v1/recommend", responses=error_responses(503), response_model_exclude_none=True)
    async def recommend(asked: Recommend) -> ListResponse:
        """The best items that one person has not seen."""
        return await (searches if asked.wish else slow if asked.is_slow else quick).run(asked)

    @app.post("/v1/rank", responses=error_responses(), response_model_exclude_none=True)
    async def rank(asked: Rank) -> ListResponse:
        """The items of a page, in one person's order. Only hidden ones are left out."""
        people, recommender = (state := service.state).people, state.recommender

        def work() -> Ranking:
            keywords = asked.keywords(people, recommender.dataset)
            return recommender.rank(**keywords, encode=service.encoder.vector)

        ranking, warnings = await (executors.texts if asked.wish else executors.similar).run(work)
        kind: ListKind = "personal" if ranking.personal else "impersonal"
        return response(kind, ranking, warnings, asked, recommender.dataset.catalog)

    @app.post("/v1/similar", responses=error_responses(), response_model_exclude_none=True)
    async def similar(asked: Similar) -> ListResponse:
        """What people who like an item also like, or its lookalikes."""
        people, recommender = (state := service.state).people, state.recommender
        with for_argument("item"):
            find_item(catalog := recommender.dataset.catalog, asked.item)
        ranking, warnings = await executors.similar.run(
            lambda: recommender.similar(**asked.keywords(people, recommender.dataset))
        )
        return response("similar", ranking, warnings, asked, catalog)
