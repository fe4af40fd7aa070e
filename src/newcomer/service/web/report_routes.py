"""The route that says what the lists earn."""

import asyncio

from fastapi import FastAPI
from pydantic import Field

from newcomer.core.errors import InputError
from newcomer.service.live.service import Service
from newcomer.service.reporting.log import FLUSH_SECONDS, KEPT_DAYS
from newcomer.service.reporting.report import Report, report
from newcomer.service.web.errors import error_responses
from newcomer.service.web.executors import Executor
from newcomer.service.web.fields import Time
from newcomer.service.web.schemas import Body

_FOR_EVER = 1e30


class Period(Body):
    """Of the lists. What they led to counts whenever it happened."""

    start: Time | None = Field(None, alias="from", description="Seconds, or a date in ISO 8601.")
    end: Time | None = Field(None, alias="to", description="The first moment that is left out.")


def add_report_routes(app: FastAPI, service: Service) -> None:
    # A report reads the whole period, so they take turns and leave the other cores to lists.
    executor = Executor(1)

    def made(start: float, end: float) -> Report:
        service.lists.flush()
        title_of = service.state.recommender.dataset.catalog.title_of
        with service.store.reading() as connection:
            return report(connection, (start, end), service.lists.test, title_of, KEPT_DAYS)

    @app.post("/v1/report", name="report", responses=error_responses(503))
    async def reported(period: Period) -> Report:
        """Clicks, purchases and revenue for each placement and arm, and which arm is ahead."""
        start = float(period.start or 0)
        end = _FOR_EVER if period.end is None else float(period.end)
        if period.start is not None and start > end:
            raise InputError("the period ends before it starts", "Swap them.").for_argument("to")
        # Meanwhile other replicas write the lists that they have just served.
        await asyncio.sleep(2.5 * FLUSH_SECONDS)
        result, _ = await executor.run(lambda: made(start, end))
        return result
