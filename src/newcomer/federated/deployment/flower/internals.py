"""All that we use of Flower beyond its public API. A new release of Flower may break this file.

The public API is the apps and the commands that run them. It cannot keep three guards:

- `flower-superlink` serves the Control API, which starts code on every node and asks nobody for a
  key, on the nodes' own port. Even on loopback, every user of the machine would reach it.
- `flower-supernode` runs a `ClientApp` only from the bundle of code that the server sends.
- Its HTTP client follows a server's redirect to any other machine.

It also starts a process for each message, and sleeps for three seconds when it finds none. So the
SuperLink runs in our process with no port of its own, and a node calls the Fleet API directly.
"""

import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Protocol

import httpx
from flwr.app import RecordDict
from flwr.common.serde import recorddict_from_proto, recorddict_to_proto
from flwr.proto import fleet_pb2 as fleet
from flwr.proto import heartbeat_pb2 as heartbeat
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from starlette.middleware import Middleware
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from newcomer.federated.deployment.keys import NodeKey

KEY_HEADER = "flwr-public-key"
_HEARTBEAT = "/v1/fleet/send-node-heartbeat"
ROUTES = {_HEARTBEAT} | {
    f"/v1/fleet/{call}"
    for call in ("activate-node", "deactivate-node", "pull-messages", "push-messages")
}
# Flower takes a node for gone after twice as long.
_HEARTBEAT_SECONDS = 30


class Registration:
    """What the SuperLink knows of one node."""

    def __init__(self, state: Any, public_key: bytes) -> None:
        self._state, self.node = state, state.create_node("", "", public_key, 0)

    @property
    def connection(self) -> str:
        """Empty while the node is away, and new each time that it comes back."""
        node = self._state.nodes[self.node]
        return node.last_activated_at if node.online_until > time.time() else ""

    def keep_alive(self) -> None:
        self._state.acknowledge_node_heartbeat(self.node, _HEARTBEAT_SECONDS)

    def deactivate(self) -> None:
        self._state.deactivate_node(self.node)


class Endpoint(Protocol):
    """Answers the calls of one connected node. `receive` tells when that node hangs up."""

    registration: Registration

    async def heartbeat(self, receive: Receive) -> None: ...

    async def pull(self, receive: Receive) -> RecordDict | None: ...

    def push(self, records: RecordDict) -> bool: ...


class FleetServer:
    """The SuperLink as an ASGI `app`. It checks signatures, and admits each key once at a time."""

    def __init__(self) -> None:
        from flwr.superlink.main import create_app  # A node need not wait for this import.

        self.app, self.endpoints = create_app(), dict[int, Endpoint]()
        self.app.state.enable_supernode_auth = True
        self.app.user_middleware.append(Middleware(_Dispatch, self.endpoints))

    def register(self, public_key: bytes) -> Registration:
        return Registration(self.app.state.linkstate_factory.state(), public_key)


@dataclass
class _Dispatch:
    """The innermost middleware. Flower's own queue would let a node write in the server's name."""

    app: ASGIApp
    endpoints: Mapping[int, Endpoint]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, call = self.app, scope["state"]
        if hasattr(request := call.get("protobuf_request"), "node"):
            endpoint = self.endpoints[request.node.node_id]
            answer = await _answer(endpoint, request, receive)
            call["protobuf_response"] = answer
            app = JSONResponse({}, HTTPStatus.CONFLICT) if answer is None else Response()
        await app(scope, receive, send)


async def _answer(endpoint: Endpoint, request: object, receive: Receive) -> object | None:
    match request:
        case _ if not endpoint.registration.connection:
            return None
        case heartbeat.SendNodeHeartbeatRequest():
            await endpoint.heartbeat(receive)
            return heartbeat.SendNodeHeartbeatResponse(success=True)
        case fleet.PullMessagesRequest():
            response = fleet.PullMessagesResponse()
            if records := await endpoint.pull(receive):
                response.messages_list.add(content=recorddict_to_proto(records))
            return response
        case fleet.PushMessagesRequest(messages_list=[message]):
            if endpoint.push(recorddict_from_proto(message.content)):
                return fleet.PushMessagesResponse()
    return None


class FleetClient(FleetHttpClient):
    """A node's signed calls. They go to the server alone: to no proxy, and after no redirect."""

    def __init__(self, address: str, key: NodeKey, timeout: httpx.Timeout, node: int = 0) -> None:
        tls = ssl.create_default_context(cadata=key.authority.decode())
        self._signer = NodeAuthHttpInterceptor(key.private, key.private.public_key())
        self._base_url, self._retry_invoker = f"https://{address}", None
        self._interceptors, self.node = (self._signer,), node
        self._client = httpx.Client(verify=tls, timeout=timeout, trust_env=False)

    def activate(self) -> None:
        request = fleet.ActivateNodeRequest(
            public_key=self._signer._public_key_bytes, heartbeat_interval=_HEARTBEAT_SECONDS
        )
        self.node = self.ActivateNode(request).node_id

    def deactivate(self, seconds: float) -> None:
        self._client.timeout = httpx.Timeout(seconds)
        self.DeactivateNode(fleet.DeactivateNodeRequest(node_id=self.node))

    def heartbeat(self) -> None:
        """Flower's own method would wait only five seconds for the answer."""
        request, answer = heartbeat.SendNodeHeartbeatRequest(), heartbeat.SendNodeHeartbeatResponse
        request.node.node_id = self.node
        self._unary_unary(path=_HEARTBEAT, rpc_method="", request=request, response_type=answer)

    def pull(self) -> RecordDict | None:
        request = fleet.PullMessagesRequest()
        request.node.node_id = self.node
        messages = self.PullMessages(request).messages_list
        return recorddict_from_proto(messages[0].content) if messages else None

    def push(self, records: RecordDict) -> None:
        request = fleet.PushMessagesRequest()
        request.node.node_id = self.node
        request.messages_list.add(content=recorddict_to_proto(records))
        self.PushMessages(request)
