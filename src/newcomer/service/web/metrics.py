"""What Prometheus is told."""

import re
import secrets
from collections.abc import Iterable
from typing import Literal, get_args

import prometheus_client as prometheus

from newcomer.service.live.service import Service

ListKind = Literal["personal", "impersonal", "similar"]

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
# A list's id says its kind, so that any replica can count a click on it.
_LIST_ID = re.compile(f"({'|'.join(get_args(ListKind))})-[0-9a-f]{{20}}")


class Metrics:
    def __init__(self, service: Service) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"newcomer_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"newcomer_{name}", meaning, registry=registry)

        self._seconds = prometheus.Histogram(
            "newcomer_request_duration_seconds",
            "Latency, from a request's arrival to its answer.",
            ["route"],
            registry=registry,
            buckets=_BUCKETS,
        )
        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._events = counter("events", "Events stored, without retries.")
        self._lists = counter("lists", "Lists served.", "kind")
        self._clicks = counter("list_clicks", "Events that named a served list.", "kind")
        for kind in get_args(ListKind):
            self._lists.labels(kind)
            self._clicks.labels(kind)
        up = gauge("database_up", "Whether the database answers.")
        up.set_function(lambda: service.database_is_up)
        degraded = gauge("degraded", "Whether /health names a problem.")
        degraded.set_function(lambda: bool(service.problems()))
        refused = gauge("model_refused", "Whether the model file was replaced by an unusable one.")
        refused.set_function(lambda: service.refusal is not None)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds.labels(route).observe(seconds)
        self._requests.labels(route, status).inc()

    def count_list(self, kind: ListKind) -> str:
        """Returns an id for it."""
        self._lists.labels(kind).inc()
        return f"{kind}-{secrets.token_hex(10)}"

    def count_events(self, lists: Iterable[str | None]) -> None:
        """Give each event's list."""
        for name in lists:
            self._events.inc()
            if served := _LIST_ID.fullmatch(name or ""):
                self._clicks.labels(served[1]).inc()

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)
