"""Around every request: who may ask, how much they may send, the log, and security headers."""

import ipaddress
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias, get_type_hints

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from pydantic import HttpUrl, ValidationError
from pydantic_core import to_json

from newcomer.core.errors import InputError
from newcomer.service.store.database import UnavailableError
from newcomer.service.web import tokens
from newcomer.service.web.errors import RefusedError, response_to
from newcomer.service.web.fields import MOST_BYTES
from newcomer.service.web.metrics import Metrics
from newcomer.service.web.tokens import Tokens, Visitor

Message: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Message]]
Send: TypeAlias = Callable[[Message], Awaitable[None]]
App: TypeAlias = Callable[[Message, Receive, Send], Awaitable[None]]
# Given a route, a status and seconds.
LogRequest: TypeAlias = Callable[[str, int, float], None]

_CLIENT = "/v1/client.js"
# Anyone may read these, and the files under /static/.
PUBLIC_PATHS = frozenset({"/", "/dashboard", "/health", "/metrics", "/openapi.json", _CLIENT})

_JSON = "application/json"
_POLICY = (
    b"default-src 'self'; img-src 'self' data:; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]
_CLIENT_HEADERS = [
    (b"cross-origin-resource-policy", b"cross-origin"),
    (b"access-control-allow-origin", b"*"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"max-age=3600"),
]
_PROBES = ("/health", "/metrics")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def origin_of(address: str) -> str:
    """A site's address as a browser writes it in `Origin`."""
    with suppress(ValidationError):
        url = HttpUrl(address)
        if url.path == "/" and not (url.query or url.fragment or url.username or "*" in address):
            return str(url).removesuffix("/")
    cure = "Give each site's scheme and host, with no path, as in https://shop.example.com."
    raise InputError(f"--allow-origin {address!r} is not the address of one site", cure)


@dataclass(frozen=True)
class RequestLog:
    """Only the `routes` are named, so that no caller's text reaches a label or the log."""

    app: App
    metrics: Metrics
    routes: frozenset[str]
    log: LogRequest | None

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # As in nginx, 499 says that the caller left first.
        start, status = time.perf_counter(), 499
        headers = _CLIENT_HEADERS if scope["path"] == _CLIENT else _HEADERS

        async def with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *headers]
            await send(message)

        try:
            await self.app(scope, receive, with_headers)
        finally:
            seconds = time.perf_counter() - start
            route = scope["path"] if scope["path"] in self.routes else "other"
            self.metrics.count_request(route, status, seconds)
            if self.log and route not in _PROBES:
                self.log(route, status, seconds)


class CrossOrigin:
    """Lets pages at the `origins` call the routes that take a token, and no others."""

    def __init__(self, app: App, origins: Sequence[str]) -> None:
        self._closed = app
        self._open = CORSMiddleware(
            app, origins, ["POST"], ["Authorization"], expose_headers=["Retry-After"], max_age=7200
        )

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        await (self._open if scope["path"] in tokens.ROUTES else self._closed)(scope, receive, send)


@dataclass(frozen=True)
class AccessControl:
    """But for reading a public path, every request needs the key, if there is one, or a token."""

    app: App
    key: str | None
    signer: Tokens
    origins: Sequence[str]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # Of a header that is given twice, the first counts.
        headers = {n.decode("latin-1"): v.decode("latin-1") for n, v in reversed(scope["headers"])}
        try:
            visitor = self._admit(scope["method"], scope["path"], headers)
            body = await _body(headers, receive, tokens.MOST_BYTES if visitor else MOST_BYTES)
            if body is None:
                return None
            if visitor:
                body = await self.signer.confine(visitor, scope["path"], body)
        except RefusedError as refusal:
            return await refusal.response(scope, receive, send)
        return await self.app(scope, _replayed(body, receive), send)

    def _admit(self, method: str, path: str, headers: Mapping[str, str]) -> Visitor | None:
        """Returns whom its token is for, if it has one."""
        host = headers.get("host", "localhost")
        # Another site can point its own name at 127.0.0.1, and is then of the same origin.
        if not (self.key or is_loopback(host) or is_loopback(host.rpartition(":")[0])):
            raise RefusedError(403, "Without NEWCOMER_API_KEY, only localhost is answered.", "Host")
        is_public = path in PUBLIC_PATHS or path.startswith("/static/")
        if is_public and method in ("GET", "HEAD"):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        bearer = given.strip() if scheme.lower() == "bearer" else ""
        has_key = self.key and secrets.compare_digest(bearer.encode(), self.key.encode())
        has_token = not has_key and bearer.startswith(tokens.PREFIX)
        if _is_from_elsewhere(headers, host) and not (
            has_token and headers.get("origin") in self.origins
        ):
            cause = "A page on another site needs a token, and its address in --allow-origin."
            raise RefusedError(403, cause, "Origin")
        if self.key and not (has_key or has_token):
            raise RefusedError.unauthorised("Give Bearer and the service's key.")
        visitor = self.signer.verify(bearer) if has_token else None
        if visitor and (method != "POST" or path not in tokens.ROUTES):
            cause = "A token can only ask for lists and report events."
            raise RefusedError(403, cause, "Authorization")
        is_json = headers.get("content-type", "").partition(";")[0].strip().lower() == _JSON
        if method == "POST" and not (is_json or is_public):
            raise RefusedError(415, f"Input should be {_JSON}.", "Content-Type")
        return visitor


class Shortcut:
    """Calls the `app`'s functions for these `paths` directly, to spare a list FastAPI's own work.

    A body must come in one message. One that is not valid goes the usual way, to be refused there.
    """

    def __init__(self, app: FastAPI, paths: Collection[str]) -> None:
        self._app = app
        self._routes = {
            ("POST", route.path): (get_type_hints(route.endpoint)["body"], route.endpoint)
            for route in app.routes
            if isinstance(route, APIRoute) and route.path in paths
        }

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if (route := self._routes.get((scope["method"], scope["path"]))) is None:
            return await self._app(scope, receive, send)
        (kind, endpoint), sent = route, (await receive())["body"]
        try:
            body = kind.model_validate(json.loads(sent))
        except (ValueError, RecursionError):
            return await self._app(scope, _replayed(sent, receive), send)
        try:
            answer = to_json(await endpoint(body), inf_nan_mode="null")
        except (InputError, UnavailableError) as error:
            return await response_to(error)(scope, receive, send)
        except Exception as error:
            await response_to(error)(scope, receive, send)
            raise
        headers = [(b"content-length", b"%d" % len(answer)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        return await send({"type": "http.response.body", "body": answer})


def _replayed(body: bytes, receive: Receive) -> Receive:
    """For a body that has been read."""
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


async def _body(headers: Mapping[str, str], receive: Receive, most: int) -> bytes | None:
    """None if the caller leaves. One that says it is too large is not read."""
    body, size, more = bytearray(), int(headers.get("content-length", 0)), True
    while more and size <= most:
        if (message := await receive())["type"] == "http.disconnect":
            return None
        body += message["body"]
        size, more = len(body), message.get("more_body", False)
    if size > most:
        cause = f"Input should have at most {most:,} bytes. Send it in parts."
        raise RefusedError(413, cause, "body")
    return bytes(body)


def _is_from_elsewhere(headers: Mapping[str, str], host: str) -> bool:
    """Browsers set both headers, and no page can change them. Other clients send neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != host
