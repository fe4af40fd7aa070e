"""Around every request: who may ask, how much they may send, the log, and security headers."""

import ipaddress
import logging
import secrets
import time
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from fastapi import Request, Response

from newcomer.service.web.errors import error_response
from newcomer.service.web.fields import MOST_BYTES
from newcomer.service.web.metrics import Metrics

log = logging.getLogger(__name__)

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Message, Receive, Send], Awaitable[None]]

_TOO_LARGE = f"Input should have at most {MOST_BYTES:,} bytes. Send it in parts."
_POLICY = b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_PROBES = ("/health", "/metrics")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class RequestLog:
    """Only the `routes` are named, so that no caller's text reaches a label or the log."""

    app: App
    metrics: Metrics
    routes: frozenset[str]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # As in nginx, 499 says that the caller left first.
        start, status = time.perf_counter(), 499

        async def with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await self.app(scope, receive, with_headers)
        finally:
            seconds = time.perf_counter() - start
            route = scope["path"] if scope["path"] in self.routes else "other"
            self.metrics.count_request(route, status, seconds)
            if route not in _PROBES:
                facts = {"route": route, "status": status, "ms": round(1000 * seconds, 1)}
                log.info("request", extra=facts)


@dataclass(frozen=True)
class AccessControl:
    """Every route that touches data is a POST. The `public` paths take none, and say so."""

    app: App
    key: str | None
    public: frozenset[str]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(Request(scope)):
            return await refusal(scope, receive, send)
        body, more = bytearray(), True
        while more:
            if (message := await receive())["type"] == "http.disconnect":
                return None
            body += message["body"]
            more = message.get("more_body", False)
            if len(body) > MOST_BYTES:
                return await error_response(413, _TOO_LARGE, "body")(scope, receive, send)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "localhost")
        # Another site can point its own name at 127.0.0.1, and is then of the same origin.
        if not (self.key or is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            return error_response(
                403, "Without NEWCOMER_API_KEY, only localhost is answered.", "Host"
            )
        if request.method != "POST" or request.scope["path"] in self.public:
            return None
        if _is_from_elsewhere(request, host):
            return error_response(403, "A page on another site may not use this service.", "Origin")
        if self.key and not _has_key(request, self.key):
            challenge = {"WWW-Authenticate": "Bearer"}
            return error_response(
                401, "Give Bearer and the service's key.", "Authorization", **challenge
            )
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return error_response(415, "Input should be application/json.", "Content-Type")
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return error_response(413, _TOO_LARGE, "body")
        return None


def _is_from_elsewhere(request: Request, host: str) -> bool:
    """Browsers set both headers, and no page can change them. Other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != host


def _has_key(request: Request, key: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    is_right = secrets.compare_digest(given.strip().encode("latin-1"), key.encode())
    return scheme.lower() == "bearer" and is_right
