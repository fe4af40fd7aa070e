"""The routes together, behind the guard."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from newcomer.service.live.service import Service
from newcomer.service.web.dashboard_routes import add_dashboard_routes
from newcomer.service.web.data_routes import add_data_routes
from newcomer.service.web.errors import handle_errors
from newcomer.service.web.executors import Executors
from newcomer.service.web.list_routes import add_list_routes
from newcomer.service.web.metrics import Metrics
from newcomer.service.web.middleware import (
    PUBLIC_PATHS,
    AccessControl,
    App,
    CrossOrigin,
    LogRequest,
    RequestLog,
    Shortcut,
)
from newcomer.service.web.page_routes import add_page_routes
from newcomer.service.web.report_routes import add_report_routes
from newcomer.service.web.schemas import Health
from newcomer.service.web.tokens import Tokens, add_token_routes

_BUSIEST = ("/v1/recommend", "/v1/rank", "/v1/similar", "/v1/events")


def app_for(
    service: Service, key: str | None, origins: Sequence[str] = (), log: LogRequest | None = None
) -> App:
    app = FastAPI(
        title="newcomer",
        summary="Recommendations from the first click.",
        version=version("newcomer"),
        # These pages would load scripts from elsewhere.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    executors, metrics, tokens = Executors(), Metrics(service), Tokens(service, key)
    handle_errors(app)
    add_list_routes(app, service, executors, metrics)
    add_data_routes(app, service, executors, metrics)
    add_report_routes(app, service)
    add_token_routes(app, tokens)
    _add_status_routes(app, service, metrics)
    add_page_routes(app, service, executors)
    add_dashboard_routes(app, service)
    if key:
        _document_key(app)
    guarded = AccessControl(Shortcut(app, _BUSIEST), key, tokens, origins)
    routes = frozenset(route.path for route in app.routes if isinstance(route, APIRoute))
    return RequestLog(CrossOrigin(guarded, origins) if origins else guarded, metrics, routes, log)


def _add_status_routes(app: FastAPI, service: Service, metrics: Metrics) -> None:
    @app.get("/health")
    async def health() -> Health:
        """Whenever it answers, it can make lists."""
        recommender = service.state.recommender
        problems = service.problems()
        return Health(
            status="degraded" if problems else "ok",
            model=recommender.model.name,
            items=len(recommender.dataset.catalog),
            problems=problems,
        )

    @app.get("/metrics", name="metrics", response_class=PlainTextResponse)
    async def counts() -> Response:
        """This replica's counts and latencies, for Prometheus."""
        return Response(metrics.text(), media_type="text/plain; version=0.0.4")


def _document_key(app: FastAPI) -> None:
    spec = app.openapi()
    meaning = "NEWCOMER_API_KEY. For lists and events, a token from /v1/tokens also does."
    scheme = {"type": "http", "scheme": "bearer", "description": meaning}
    spec["components"]["securitySchemes"] = {"key": scheme}
    for path in spec["paths"].keys() - PUBLIC_PATHS:
        for operation in spec["paths"][path].values():
            operation["security"] = [{"key": []}]
