"""The routes that make lists."""

from fastapi import FastAPI

from newcomer.core.errors import concerning
from newcomer.recommender.lookup import find_item
from newcomer.recommender.recommender import Recommender
from newcomer.recommender.results import Ranking
from newcomer.service.live.service import Service
from newcomer.service.web.answers import Listed, Listing
from newcomer.service.web.faults import documented
from newcomer.service.web.fields import LONGEST_SLOW_LIST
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
            warnings=warnings,
        )

    @app.post("/v1/recommend", responses=documented(), response_model_exclude_none=True)
    async def recommend(asked: Recommend) -> Listing:
        """The best items that one person has not met."""
        people, recommender = service.edition.now()
        arguments = asked.arguments()

        def rank() -> Ranking:
            if asked.user is not None:
                arguments["user"] = people.profile(people.called(asked.user), recommender.dataset)
            return recommender.recommend(**arguments)

        is_slow = asked.is_intricate or asked.interests or asked.k > LONGEST_SLOW_LIST
        ranking, warnings = await (lanes.slow_lists if is_slow else lanes.lists).run(rank)
        kind: ListKind = "personal" if ranking.personal else "impersonal"
        return listing(kind, ranking, warnings, asked, recommender)

    @app.post("/v1/similar", responses=documented(), response_model_exclude_none=True)
    async def similar(asked: Similar) -> Listing:
        """What people who like an item also like, or its lookalikes."""
        _, recommender = service.edition.now()
        with concerning("item"):
            find_item(recommender.dataset.catalog, asked.item)
        is_slow = asked.by == "content" or asked.k > LONGEST_SLOW_LIST
        lane = lanes.slow_lists if is_slow else lanes.lists
        ranking, warnings = await lane.run(lambda: recommender.similar(**asked.arguments()))
        return listing("similar", ranking, warnings, asked, recommender)
