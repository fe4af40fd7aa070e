"""The server's end: a mailbox for each node, behind Flower's SuperLink and a gate."""

import asyncio
import socket
import threading
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import uvicorn
from flwr.app import RecordDict
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from newcomer.core.errors import InputError
from newcomer.federated.deployment.flower.connection import UNKNOWN_KEY
from newcomer.federated.deployment.flower.internals import (
    KEY_HEADER,
    ROUTES,
    FleetServer,
    Registration,
)
from newcomer.federated.deployment.flower.payload import Part
from newcomer.federated.deployment.keys import ServerKeys
from newcomer.federated.deployment.messages import NodeFaultError

# Room for a part of an update, or for all that is not an update.
LARGEST_BODY = 1 << 20
_HELD_SECONDS = 20


@dataclass
class _Exchange:
    """A message for one connection of a node, and as much of its reply as has come."""

    message: Part
    connection: str
    largest_reply: int
    is_delivered: bool = False
    reply: bytearray = field(default_factory=bytearray)
    is_whole: bool = False
    fault: str = ""

    @property
    def is_over(self) -> bool:
        return self.is_whole or bool(self.fault)

    def add(self, part: Part) -> None:
        if len(self.reply) + len(part.payload) > self.largest_reply:
            self.fault = "its reply was too large"
        else:
            self.reply += part.payload
            self.is_whole = part.is_last


class Mailbox:
    """The server's thread posts and collects. The HTTP thread answers the node's calls.

    Those calls are held open. So a message goes out at once, and a node that dies is missed at
    once, even while it works.
    """

    def __init__(self, registration: Registration, tell_server: Callable[[], None]) -> None:
        self.registration, self._tell_server = registration, tell_server
        self.has_mail, self._is_closed = asyncio.Event(), asyncio.Event()
        self._exchange: _Exchange | None = None
        self._posted = 0

    @property
    def connection(self) -> str:
        """Empty while the node is away, and new each time that it comes back.

        A node that leaves right after its reply is here until that is collected.
        """
        connection, exchange = self.registration.connection, self._exchange
        return exchange.connection if exchange and exchange.is_whole else connection

    def post(self, payload: bytes, largest_reply: int) -> None:
        self._posted += 1
        message = Part(self._posted, payload)
        self._exchange = _Exchange(message, self.registration.connection, largest_reply)

    def collect(self) -> bytes | None:
        """The reply, or None while it may still come."""
        if not ((exchange := self._exchange) and exchange.is_over):
            return None
        self._exchange = None
        if exchange.fault:
            raise NodeFaultError(exchange.fault)
        return bytes(exchange.reply)

    def close(self) -> None:
        self.has_mail.set()
        self._is_closed.set()

    async def heartbeat(self, receive: Receive) -> None:
        await self._hold(self._is_closed, receive)

    async def pull(self, receive: Receive) -> RecordDict | None:
        self.has_mail.clear()
        # A node asks for a message only when it is done with the last.
        if (exchange := self._under_way()) and exchange.is_delivered:
            exchange.fault = "its reply was lost on the way"
        if not self._under_way():
            self._tell_server()
            if not await self._hold(self.has_mail, receive):
                return None
        if not (exchange := self._under_way()):
            return None
        exchange.is_delivered = True
        return exchange.message.records()

    def push(self, records: RecordDict) -> bool:
        """Whether this is wanted: all that a node may send is the reply to its latest message."""
        # On a slow link, the node's heartbeats may not get through beside its reply.
        self.registration.keep_alive()
        with suppress(ValueError):
            part, exchange = Part.read(records), self._under_way()
            if exchange and exchange.is_delivered and part.exchange == exchange.message.exchange:
                exchange.add(part)
                if exchange.is_over:
                    self._tell_server()
                return not exchange.fault
        return False

    def _under_way(self) -> _Exchange | None:
        exchange = self._exchange
        is_current = exchange and exchange.connection == self.registration.connection
        return exchange if exchange and is_current and not exchange.is_over else None

    async def _hold(self, until: asyncio.Event, receive: Receive) -> bool:
        """Whether the connection that made the call is still there afterwards."""
        connection = self.registration.connection
        ready, gone = map(asyncio.create_task, (until.wait(), _disconnection(receive)))
        await asyncio.wait((ready, gone), timeout=_HELD_SECONDS, return_when="FIRST_COMPLETED")
        has_hung_up = gone.done()
        ready.cancel()
        gone.cancel()
        if self.registration.connection != connection:
            return False
        if has_hung_up:
            self.registration.deactivate()
            self._tell_server()
        else:
            self.registration.keep_alive()
        return not has_hung_up


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


class Gate:
    """Passes only a node's calls, for known keys, as Flower's Control API asks nobody for a key.

    It reads no body, and Flower checks signatures.
    """

    def __init__(self, superlink: ASGIApp, public_keys: Iterable[bytes]) -> None:
        self._superlink = superlink
        self._keys = {b64encode(key).decode() for key in public_keys}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._superlink)(scope, receive, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if scope["method"] != "POST" or scope["path"] not in ROUTES:
            return _refused(HTTPStatus.NOT_FOUND)
        if headers.get(KEY_HEADER) not in self._keys:
            return _refused(HTTPStatus.UNAUTHORIZED, UNKNOWN_KEY)
        if "transfer-encoding" in headers:
            return _refused(HTTPStatus.LENGTH_REQUIRED)
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return _refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return None


def _refused(status: HTTPStatus, detail: str = "") -> JSONResponse:
    return JSONResponse({"detail": detail or status.phrase}, status)


class SuperLink:
    """Nodes go by the names of their keys."""

    def __init__(self, keys: ServerKeys) -> None:
        fleet, self._has_news = FleetServer(), threading.Event()
        self.mailboxes = {
            name: Mailbox(fleet.register(key), self._has_news.set)
            for name, key in keys.nodes.items()
        }
        fleet.endpoints.update({box.registration.node: box for box in self.mailboxes.values()})
        self.gate = Gate(fleet.app, keys.nodes.values())
        self.largest_update = 0
        self._certificate, self._loop = keys.certificate, asyncio.new_event_loop()

    def send(self, node: str, payload: bytes) -> None:
        """It takes the place of any message that the node has not answered."""
        self.mailboxes[node].post(payload, self.largest_update + LARGEST_BODY)
        self._loop.call_soon_threadsafe(self.mailboxes[node].has_mail.set)

    def wait(self, seconds: float) -> None:
        """Until a node arrives, replies or dies."""
        self._has_news.wait(seconds)
        self._has_news.clear()

    @contextmanager
    def listening(self, host: str, port: int) -> Iterator[int]:
        """Gives the port, which is a free one if 0 was asked for."""
        config = uvicorn.Config(
            self.gate,
            ssl_certfile=self._certificate,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        with _listener(host, port) as listener:
            serving = server.serve([listener])
            thread = threading.Thread(target=self._loop.run_until_complete, args=[serving])
            thread.start()
            try:
                yield listener.getsockname()[1]
            finally:
                server.should_exit = True
                for mailbox in self.mailboxes.values():
                    self._loop.call_soon_threadsafe(mailbox.close)
                thread.join()


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cure = "Choose another --port, or a --host that is an address of this machine."
        raise InputError(f"cannot listen at {host!r}, port {port} ({error})", cure) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
