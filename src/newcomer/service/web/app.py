"""The routes together, behind the guard."""

from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute

from newcomer.service.live.service import Service
from newcomer.service.web.data_routes import add_data_routes
from newcomer.service.web.errors import handle_errors
from newcomer.service.web.executors import Executors
from newcomer.service.web.list_routes import add_list_routes
from newcomer.service.web.metrics import Metrics
from newcomer.service.web.middleware import AccessControl, App, RequestLog
from newcomer.service.web.page_routes import add_page_routes
from newcomer.service.web.report_routes import add_report_routes
from newcomer.service.web.schemas import Health


def app_for(service: Service, key: str | None) -> App:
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
    executors, metrics = Executors(), Metrics(service)
    handle_errors(app)
    add_list_routes(app, service, executors, metrics)
    add_data_routes(app, service, executors, metrics)
    add_report_routes(app, service)
    _add_status_routes(app, service, metrics)
    add_page_routes(app, service, executors)
    if key:
        _document_key(app)
    routes = [route for route in app.routes if isinstance(route, APIRoute)]
    public = frozenset(route.path for route in routes if route.methods == {"GET"})
    return RequestLog(
        AccessControl(app, key, public), metrics, frozenset(route.path for route in routes)
    )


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
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for methods in spec["paths"].values():
        if "post" in methods:
            methods["post"]["security"] = [{"key": []}]
