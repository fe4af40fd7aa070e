"""What stands between the network and the SuperLink, whose Control API asks nobody for a key."""

import asyncio
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from http import HTTPStatus

from flwr.proto.fleet_pb2 import PullMessagesRequest, PushMessagesRequest
from flwr.proto.message_pb2 import PushObjectRequest
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from newcomer.deployment.flower.mailbox import Mailbox
from newcomer.deployment.flower.trouble import UNKNOWN_KEY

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
    """Passes only the Fleet API, for known keys. It reads no body, and Flower checks signatures."""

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
class Counter:
    """Where a node comes once Flower has checked its signature.

    A SuperNode that finds no mail sleeps for three seconds, which would be most of a round. So
    here its request waits until there is some.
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
        if mailbox.is_asked_for_mail():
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
