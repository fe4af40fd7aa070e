"""A process that runs Flower's SuperNode, and passes each message to the node that started it.

Flower would start a SuperExec beside it, to run the code that the server sends. None is started.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import httpx
from flwr.app import Message
from flwr.common.constant import HEARTBEAT_DEFAULT_INTERVAL, ISOLATION_MODE_PROCESS
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest
from flwr.supercore.object_store import ObjectStore, ObjectStoreFactory
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from flwr.supernode.nodestate import NodeStateFactory
from flwr.supernode.nodestate.in_memory_nodestate import InMemoryNodeState
from flwr.supernode.start_client_internal import start_client_internal

from newcomer.federated.deployment.flower.connection import UNKNOWN_KEY, ConnectFailure
from newcomer.federated.deployment.flower.payload import (
    from_records,
    objects_in,
    store_message,
    to_records,
)
from newcomer.federated.deployment.keys import NodeKey
from newcomer.federated.deployment.processes import stop_with_parent


class _Relay(InMemoryNodeState):
    """The SuperNode keeps a message here, looks here for the reply, and then deletes both."""

    def __init__(self, store: ObjectStore, node: Connection) -> None:
        super().__init__(store)
        self._node = node

    def create_task(self, *args: Any, **options: Any) -> int:
        """A task is an order to run the server's bundle, so none is kept."""
        return 1

    def get_messages_legacy(self, **filters: Any) -> Sequence[Message]:
        (message,) = super().get_messages_legacy(is_reply=False)
        store, name = self.object_store, message.metadata.message_id
        objects = [store.get(each) for each in objects_in(store.get_object_tree(name))]
        store.delete(name)
        self._node.send_bytes(from_records(objects))
        reply = Message(to_records(self._node.recv_bytes()), reply_to=message)
        store_message(reply, store)
        return [reply]

    def get_message_processing_duration(self, message_id: str) -> float:
        return 0.0

    def delete_messages(self, *, message_ids: Sequence[str] | None = None) -> None:
        super().delete_messages(message_ids=message_ids)
        self._node.send_bytes(b"")


def main(address: str, key_file: str, id_file: str, pipe: str) -> None:
    stop_with_parent()
    key = NodeKey.read(Path(key_file))
    try:
        _probe(address, key, Path(id_file))
    except (httpx.HTTPError, ValueError) as error:
        sys.exit(_failure(error))
    factory = NodeStateFactory(ObjectStoreFactory())
    factory.state_instance = _Relay(factory.objectstore_factory.store(), Connection(int(pipe)))
    start_client_internal(
        state_factory=factory,
        server_address=address,
        node_config={},
        root_certificates=key.authority,
        insecure=False,
        authentication_keys=(key.private, key.private.public_key()),
        max_retries=2,
        isolation=ISOLATION_MODE_PROCESS,
    )


def _probe(address: str, key: NodeKey, id_file: Path) -> None:
    """Connect and leave, as the SuperNode would not say why it failed.

    A node that was killed counts as connected for a minute, unless it comes back and signs off.
    """
    public = key.private.public_key()
    signer = NodeAuthHttpInterceptor(key.private, public)
    with FleetHttpClient.from_server_address(address, False, key.authority, [signer]) as fleet:
        with suppress(OSError, ValueError, httpx.HTTPStatusError):
            fleet.DeactivateNode(DeactivateNodeRequest(node_id=int(id_file.read_text())))
        arrival = ActivateNodeRequest(
            public_key=public_key_to_bytes(public), heartbeat_interval=HEARTBEAT_DEFAULT_INTERVAL
        )
        node = fleet.ActivateNode(arrival).node_id
        id_file.write_text(str(node))
        fleet.DeactivateNode(DeactivateNodeRequest(node_id=node))


def _failure(error: Exception) -> ConnectFailure:
    if isinstance(error, httpx.TransportError):
        if "mismatch" in str(error):
            return ConnectFailure.WRONG_ADDRESS
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ConnectFailure.WRONG_CERTIFICATE
        return ConnectFailure.UNREACHABLE
    if isinstance(error, httpx.HTTPStatusError):
        if error.response.status_code == HTTPStatus.UNAUTHORIZED:
            return (
                ConnectFailure.WRONG_KEY
                if UNKNOWN_KEY in error.response.text
                else ConnectFailure.WRONG_CLOCK
            )
        if error.response.status_code == HTTPStatus.PRECONDITION_FAILED:
            return ConnectFailure.KEY_IN_USE
    return ConnectFailure.UNREACHABLE


if __name__ == "__main__":
    main(*sys.argv[1:])
