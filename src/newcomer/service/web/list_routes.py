"""The routes that make lists."""

from collections.abc import Sequence

from fastapi import FastAPI

from newcomer.core.errors import InputError, collected_warnings, concerning
from newcomer.recommender.lookup import find_item
from newcomer.recommender.orders import rankings_for
from newcomer.recommender.recommender import Recommender, digest_of
from newcomer.recommender.results import Ranking
from newcomer.service.live.service import Service
from newcomer.service.web.answers import Listed, Listing, few
from newcomer.service.web.batches import Batches
from newcomer.service.web.faults import documented
from newcomer.service.web.lanes import Lanes
from newcomer.service.web.metrics import ListKind, Metrics
from newcomer.service.web.questions import Filters, Recommend, Similar


def add_list_routes(app: FastAPI, service: Service, lanes: Lanes, metrics: Metrics) -> None:
    def listing(
        kind: ListKind, ranking: Ranking, warnings: list[str], asked: Filters, by: Recommender
    ) -> Listing:
        known = by.dataset.catalog.items
        return Listing(
            list=metrics.count_list(kind),
            items=[
                Listed(item=r.item, score=r.score, title=r.title, reason=r.reason or None)
                for r in ranking
            ],
            personal=ranking.personal,
            ignored=[item for item in dict.fromkeys(asked.named_items()) if item not in known],
            warnings=few(warnings),
        )

    def listings(batch: Sequence[Recommend]) -> list[Listing | InputError]:
        people, recommender = service.edition.now()
        digest, orders, warnings = digest_of(recommender), {}, {}
        outcomes: dict[int, Listing | InputError] = {}
        for n, asked in enumerate(batch):
            try:
                with collected_warnings() as warnings[n]:
                    orders[n] = asked.order(people, digest)
            except InputError as error:
                outcomes[n] = error
        with collected_warnings() as shared:
            rankings = rankings_for(digest, [*orders.values()])
        for n, ranking in zip(orders, rankings, strict=True):
            kind: ListKind = "personal" if ranking.personal else "impersonal"
            outcomes[n] = listing(kind, ranking, warnings[n] + shared, batch[n], recommender)
        return [outcomes[n] for n in range(len(batch))]

    quick, slow = Batches(listings, largest=16), Batches(listings, largest=1)

    @app.post("/v1/recommend", responses=documented(503), response_model_exclude_none=True)
    async def recommend(asked: Recommend) -> Listing:
        """The best items that one person has not met."""
        return await (slow if asked.is_slow else quick).run(asked)

    @app.post("/v1/similar", responses=documented(), response_model_exclude_none=True)
    async def similar(asked: Similar) -> Listing:
        """What people who like an item also like, or its lookalikes."""
        _, recommender = service.edition.now()
        with concerning("item"):
            find_item(recommender.dataset.catalog, asked.item)
        ranking, warnings = await lanes.similar.run(lambda: recommender.similar(**vars(asked)))
        return listing("similar", ranking, warnings, asked, recommender)
