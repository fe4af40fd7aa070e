"""Flower's SuperLink, run in the server's own process so that its Control API needs no port."""

import asyncio
import io
import math
import socket
import threading
import time
import zipfile
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from threading import RLock

import uvicorn
from flwr.app import Message, Metadata
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import (
    HEARTBEAT_DEFAULT_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
)
from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.message_pb2 import PushObjectRequest
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER, NOOP_FEDERATION_ID, TaskType
from flwr.supercore.fab import Fab
from flwr.superlink.main import create_app
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from newcomer.core.errors import InputError
from newcomer.federated.deployment.flower.connection import UNKNOWN_KEY
from newcomer.federated.deployment.flower.payload import (
    PART_BYTES,
    from_records,
    objects_in,
    store_message,
    to_records,
)
from newcomer.federated.deployment.keys import ServerKeys
from newcomer.federated.deployment.messages import NodeFaultError

# The server has deadlines of its own, so a message never expires.
_LIFETIME = 1e9


class Mailbox:
    """One node's message and its reply. The server's thread and the HTTP thread both use it."""

    def __init__(self, state: InMemoryLinkState, run: int, public_key: bytes) -> None:
        self.node = state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, public_key, 0)
        self.has_mail = asyncio.Event()
        self._state, self._run, self._lock = state, run, RLock()
        self._connection = ""
        self._message: Message | None = None
        self._reply: list[str] = []
        self._is_settled = False
        self._most_parts = 0

    @property
    def connection(self) -> str:
        """Empty while the node is away, and new each time that it comes back."""
        node = self._state.nodes[self.node]
        is_present = node.online_until > time.time() and node.last_activated_at == self._connection
        return self._connection if is_present else ""

    def post(self, payload: bytes, largest_reply: int) -> None:
        ends = SUPERLINK_NODE_ID, self.node
        metadata = Metadata(self._run, "", *ends, "", "", time.time(), _LIFETIME, "train")
        # A download may take any time, as long as it never stalls.
        message = make_message(metadata, to_records(payload, len(payload)))
        with self._lock:
            self._empty()
            self._most_parts = math.ceil(largest_reply / PART_BYTES)
            store_message(message, self._state.object_store)
            self._message = remove_content_from_message(message)
            self._state.store_message_ins(self._message)

    def collect(self) -> bytes | None:
        """The reply, or None while it may still come."""
        with self._lock:
            objects = [self._state.object_store.get(name) or b"" for name in self._reply]
            is_whole = bool(objects) and all(objects)
            if not (is_whole or self._is_settled):
                return None
            self._empty()
        if not is_whole:
            raise NodeFaultError("its reply was too large, or was lost on the way")
        try:
            return from_records(objects)
        except Exception as error:  # Nothing that a node sends may stop the server.
            raise NodeFaultError("its reply cannot be read") from error

    def polled(self) -> bool:
        """Whether a message waits. A SuperNode polls only when it is done with its last message."""
        with self._lock:
            self.keep_alive()
            connection = self._state.nodes[self.node].last_activated_at
            if connection != self._connection:
                self._empty()
                self._connection = connection
            self._is_settled = bool(self._message and self._message.metadata.delivered_at)
            return bool(self._message) and not self._is_settled

    def keep_alive(self) -> None:
        self._state.acknowledge_node_heartbeat(self.node, HEARTBEAT_DEFAULT_INTERVAL)

    def hang_up(self) -> None:
        self._state.deactivate_node(self.node)

    def admits(self, push: PushMessagesRequest) -> bool:
        """One reply to the message. Flower would also let a node write in the server's name."""
        with self._lock:
            if not self._message or self._reply or len(push.message_object_trees) != 1:
                return False
            answered = [message.metadata.reply_to_message_id for message in push.messages_list]
            objects = objects_in(push.message_object_trees[0])
            is_in_bounds = 0 < len(objects) - 2 <= self._most_parts
            if answered == [self._message.metadata.message_id] and is_in_bounds:
                self._reply = objects
            return bool(self._reply)

    def _empty(self) -> None:
        if self._message:
            sent = self._message.metadata.message_id
            self._state.delete_messages({sent})
            for name in (sent, *self._reply[-1:]):
                self._state.object_store.delete(name)
        self._message, self._reply, self._is_settled = None, [], False


_FLEET_API = frozenset(
    f"/v1/fleet/{call}"
    for call in (
        "activate-node",
        "deactivate-node",
        "send-node-heartbeat",
        "get-run",
        "get-fab",
        "pull-messages",
        "pull-object",
        "confirm-message-received",
        "push-messages",
        "push-object",
    )
)
# Room for a part of an update, or for all that is not an update.
LARGEST_BODY = 1 << 20
# A SuperNode gives up on a request after 30 seconds.
_HELD_SECONDS = 20


class Gate:
    """Passes only the Fleet API, for known keys, as Flower's Control API asks nobody for a key.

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
        if scope["method"] != "POST" or scope["path"] not in _FLEET_API:
            return _refused(HTTPStatus.NOT_FOUND)
        if headers.get(FLEET_HTTP_PUBLIC_KEY_HEADER) not in self._keys:
            return _refused(HTTPStatus.UNAUTHORIZED, UNKNOWN_KEY)
        if "transfer-encoding" in headers:
            return _refused(HTTPStatus.LENGTH_REQUIRED)
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            return _refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return None


@dataclass
class LongPolling:
    """Sees each request once Flower has checked its signature.

    A SuperNode that finds no message sleeps for three seconds, which would be most of a round. So
    here its request waits until there is one.
    """

    app: ASGIApp
    mailboxes: Mapping[int, Mailbox]
    tell_server: Callable[[], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, request = self.app, scope.get("state", {}).get("protobuf_request")
        if isinstance(request, PullMessagesRequest):
            await self._wait_for_mail(self.mailboxes[request.node.node_id], receive)
        elif isinstance(request, PushMessagesRequest):
            is_admitted = self.mailboxes[request.node.node_id].admits(request)
            app = app if is_admitted else _refused(HTTPStatus.CONFLICT)
        elif isinstance(request, PushObjectRequest):
            # On a slow link, the node's heartbeats may not get through beside its reply.
            self.mailboxes[request.node.node_id].keep_alive()
        await app(scope, receive, send)

    async def _wait_for_mail(self, mailbox: Mailbox, receive: Receive) -> None:
        mailbox.has_mail.clear()
        if mailbox.polled():
            return
        self.tell_server()
        mail, gone = map(asyncio.create_task, (mailbox.has_mail.wait(), _disconnection(receive)))
        await asyncio.wait((mail, gone), timeout=_HELD_SECONDS, return_when="FIRST_COMPLETED")
        if gone.done():
            mailbox.hang_up()
        mail.cancel()
        gone.cancel()


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _refused(status: HTTPStatus, detail: str = "") -> JSONResponse:
    return JSONResponse({"detail": detail or status.phrase}, status)


# Every run must have an app bundle. This one has no code, and nodes would run none.
_BUNDLE = {
    "pyproject.toml": """
        project = { name = "newcomer", version = "1.0.0" }
        [tool.flwr.app]
        publisher = "newcomer"
        components = { serverapp = "nothing:app", clientapp = "nothing:app" }
    """
}


class SuperLink:
    """Nodes go by the names of their keys."""

    def __init__(self, keys: ServerKeys) -> None:
        app = create_app()
        app.state.enable_supernode_auth = True
        state = app.state.linkstate_factory.state()
        run = _endless_run(state)
        self.mailboxes = {name: Mailbox(state, run, key) for name, key in keys.nodes.items()}
        self.gate = Gate(app, keys.nodes.values())
        self.largest_update = 0
        self._certificate, self._polled = keys.certificate, threading.Event()
        self._loop = asyncio.new_event_loop()
        by_id = {mailbox.node: mailbox for mailbox in self.mailboxes.values()}
        app.user_middleware.append(Middleware(LongPolling, by_id, self._polled.set))

    def send(self, node: str, payload: bytes) -> None:
        self.mailboxes[node].post(payload, self.largest_update + LARGEST_BODY)
        self._loop.call_soon_threadsafe(self.mailboxes[node].has_mail.set)

    def wait(self, seconds: float) -> None:
        """Until a node polls, which it does on arriving and after each reply."""
        self._polled.wait(seconds)
        self._polled.clear()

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
                    self._loop.call_soon_threadsafe(mailbox.has_mail.set)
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


def _endless_run(state: InMemoryLinkState) -> int:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as bundle:
        for name, text in _BUNDLE.items():
            bundle.writestr(name, text)
    fab = state.store_fab(Fab("", content.getvalue(), {}))
    owners = NOOP_FEDERATION_ID, None, NOOP_FLWR_AID
    run = state.create_run("newcomer/newcomer", "1.0.0", fab, {}, *owners, TaskType.SERVER_APP)
    (task,) = state.task_store
    state.claim_task(task)
    state.activate_task(task)
    # A run fails when its app's token lapses. This app cannot die without the SuperLink.
    state.task_token_store.clear()
    return run
