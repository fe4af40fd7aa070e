"""Around every request: its time, its line in the log, and the headers that browsers heed."""

import logging
import time
from dataclasses import dataclass

from newcomer.service.web.guard import App, Message, Receive, Send
from newcomer.service.web.metrics import Metrics

log = logging.getLogger(__name__)

_POLICY = b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_PROBES = ("/health", "/metrics")


@dataclass(frozen=True)
class Observer:
    """Only the `routes` are named, so that no caller's text reaches a label or the log."""

    app: App
    metrics: Metrics
    routes: frozenset[str]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # As in nginx, 499 says that the caller left first.
        start, status = time.perf_counter(), 499

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await self.app(scope, receive, marked)
        finally:
            seconds = time.perf_counter() - start
            route = scope["path"] if scope["path"] in self.routes else "other"
            self.metrics.count_request(route, status, seconds)
            if route not in _PROBES:
                facts = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
                log.info("request", extra=facts)
