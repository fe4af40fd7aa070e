"""The routes that make lists."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from fastapi import FastAPI

from newcomer.core.catalog import Catalog
from newcomer.core.errors import InputError, collected_warnings, concerning
from newcomer.recommender.pipeline import run_together
from newcomer.recommender.resolve import find_item, resolve
from newcomer.recommender.results import Ranking
from newcomer.service.live.service import Service
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.faults import documented
from newcomer.service.web.lanes import Lanes
from newcomer.service.web.metrics import ListKind, Metrics
from newcomer.service.web.schemas import Filters, ListItem, ListResponse, Recommend, Similar, few

# Past this, callers would give up before their turn, and every list would be made for nobody.
MOST_WAITING = 1000

Task = TypeVar("Task")
Result = TypeVar("Result")


def add_list_routes(app: FastAPI, service: Service, lanes: Lanes, metrics: Metrics) -> None:
    def response(
        kind: ListKind, ranking: Ranking, warnings: list[str], asked: Filters, catalog: Catalog
    ) -> ListResponse:
        return ListResponse(
            list=metrics.count_list(kind),
            items=[
                ListItem(item=r.item, score=r.score, title=r.title, reason=r.reason or None)
                for r in ranking
            ],
            personal=ranking.personal,
            ignored=[i for i in dict.fromkeys(asked.named_items()) if i not in catalog.items],
            warnings=few(warnings),
        )

    def responses(batch: Sequence[Recommend]) -> list[ListResponse | InputError]:
        """Each is resolved alone, so that its errors and warnings are its own."""
        people, recommender = service.edition.now()
        cache, queries, warnings = recommender.cache, {}, {}
        outcomes: dict[int, ListResponse | InputError] = {}
        for n, asked in enumerate(batch):
            try:
                with collected_warnings() as warnings[n]:
                    queries[n] = resolve(cache, asked.query(people, cache.dataset))
            except InputError as error:
                outcomes[n] = error
        with collected_warnings() as shared:
            rankings = run_together(cache, [*queries.values()])
        for n, ranking in zip(queries, rankings, strict=True):
            kind: ListKind = "personal" if ranking.personal else "impersonal"
            outcomes[n] = response(kind, ranking, warnings[n] + shared, batch[n], cache.catalog)
        return [outcomes[n] for n in range(len(batch))]

    quick, slow = Batcher(responses, largest=16), Batcher(responses, largest=1)

    @app.post("/v1/recommend", responses=documented(503), response_model_exclude_none=True)
    async def recommend(asked: Recommend) -> ListResponse:
        """The best items that one person has not seen."""
        return await (slow if asked.is_slow else quick).run(asked)

    @app.post("/v1/similar", responses=documented(), response_model_exclude_none=True)
    async def similar(asked: Similar) -> ListResponse:
        """What people who like an item also like, or its lookalikes."""
        _, recommender = service.edition.now()
        with concerning("item"):
            find_item(catalog := recommender.dataset.catalog, asked.item)
        ranking, warnings = await lanes.similar.run(lambda: recommender.similar(**vars(asked)))
        return response("similar", ranking, warnings, asked, catalog)


class Batcher(Generic[Task, Result]):
    """Tasks that arrive while others are being done wait, and are then done together.

    So the busier the service is, the less each list costs, and an idle one waits for nobody.
    `work` gives each of its tasks a result, or an error of that task's own.
    """

    def __init__(
        self, work: Callable[[Sequence[Task]], Sequence[Result | Exception]], largest: int
    ) -> None:
        self._work, self._largest, self._thread = work, largest, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Task, Future[Result]]] = deque()

    async def run(self, task: Task) -> Result:
        if len(self._waiting) >= MOST_WAITING:
            raise UnavailableError("too many lists are waiting")
        self._waiting.append((task, future := Future[Result]()))
        self._thread.submit(self._run_waiting)
        return await asyncio.wrap_future(future)

    def _run_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._largest))]
        batch = [(task, future) for task, future in taken if future.set_running_or_notify_cancel()]
        try:
            outcomes = self._work([task for task, _ in batch]) if batch else []
        except Exception as error:
            outcomes = [error] * len(batch)
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
