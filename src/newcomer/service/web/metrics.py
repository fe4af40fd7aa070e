"""What Prometheus is told. Workers add up their counts, in the folder that their parent names."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from newcomer.service.live.service import Service
from newcomer.service.reporting.ledger import CLICK, Credit
from newcomer.service.reporting.list_ids import KINDS, ListKind, kind_of

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self, service: Service) -> None:
        self._registry = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self._registry)
        self._registry.register(_Gauges(service))
        if is_worker := "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        registry = None if is_worker else self._registry

        def counter(name: str, meaning: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"newcomer_{name}", meaning, labels, registry=registry)

        seconds = prometheus.Histogram(
            "newcomer_request_duration_seconds",
            "Latency, from a request's arrival to its answer.",
            ["route"],
            registry=registry,
            buckets=_BUCKETS,
        )
        requests = counter("requests", "Requests answered.", "route", "status")
        # Looking up labels takes longer than counting.
        self._seconds_of, self._requests_of = cache(seconds.labels), cache(requests.labels)
        self._events = counter("events", "Events stored, without retries.")
        lists = counter("lists", "Lists served.", "kind")
        clicks = counter("list_clicks", "Items of lists that were clicked.", "kind")
        self._lists = {kind: lists.labels(kind) for kind in KINDS}
        self._clicks = {kind: clicks.labels(kind) for kind in KINDS}

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds_of(route).observe(seconds)
        self._requests_of(route, status).inc()

    def count_list(self, kind: ListKind) -> None:
        self._lists[kind].inc()

    def count_events(self, count: int, credits: Iterable[Credit]) -> None:
        self._events.inc(count)
        for credit in credits:
            if credit.purchase == CLICK:
                self._clicks[kind_of(credit.list)].inc()

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)


@dataclass(frozen=True)
class _Gauges:
    """Those of the worker that answers."""

    service: Service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        service = self.service
        for name, meaning, value in (
            ("database_up", "Whether the database answers.", service.database_is_up),
            ("degraded", "Whether /health names a problem.", service.problems()),
            ("model_refused", "Whether a model file was replaced by a bad one.", service.refusal),
        ):
            yield GaugeMetricFamily(f"newcomer_{name}", meaning, bool(value))
