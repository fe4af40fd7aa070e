"""What the SuperLink holds for one node: a letter at a time, and the reply to it."""

import asyncio
import math
import time
from threading import RLock

from flwr.app import Message, Metadata
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import (
    HEARTBEAT_DEFAULT_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
)
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.server.superlink.linkstate import InMemoryLinkState

from newcomer.deployment.faults import NodeFaultError
from newcomer.deployment.flower import parcels

# The server has deadlines of its own, so a letter never expires.
_LIFETIME = 1e9


class Mailbox:
    """The server's thread and the HTTP thread both use it."""

    def __init__(self, state: InMemoryLinkState, run: int, public_key: bytes) -> None:
        self.node = state.create_node(NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, public_key, 0)
        self.has_mail = asyncio.Event()
        self._state, self._run, self._lock = state, run, RLock()
        self._connection = ""
        self._letter: Message | None = None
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
        letter = make_message(metadata, parcels.wrapped(payload, len(payload)))
        with self._lock:
            self._empty()
            self._most_parts = math.ceil(largest_reply / parcels.PART_BYTES)
            parcels.stow(letter, self._state.object_store)
            self._letter = remove_content_from_message(letter)
            self._state.store_message_ins(self._letter)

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
            return parcels.unwrapped(objects)
        except Exception as error:  # Nothing that a node sends may stop the server.
            raise NodeFaultError("its reply cannot be read") from error

    def is_asked_for_mail(self) -> bool:
        """Whether there is any. A SuperNode asks only when it is done with its last letter."""
        with self._lock:
            self.keep_alive()
            connection = self._state.nodes[self.node].last_activated_at
            if connection != self._connection:
                self._empty()
                self._connection = connection
            self._is_settled = bool(self._letter and self._letter.metadata.delivered_at)
            return bool(self._letter) and not self._is_settled

    def keep_alive(self) -> None:
        self._state.acknowledge_node_heartbeat(self.node, HEARTBEAT_DEFAULT_INTERVAL)

    def hang_up(self) -> None:
        self._state.deactivate_node(self.node)

    def admits(self, push: PushMessagesRequest) -> bool:
        """One reply to the letter. Flower would also let a node write in the server's name."""
        with self._lock:
            if not self._letter or self._reply or len(push.message_object_trees) != 1:
                return False
            answered = [message.metadata.reply_to_message_id for message in push.messages_list]
            objects = parcels.objects_in(push.message_object_trees[0])
            is_in_bounds = 0 < len(objects) - 2 <= self._most_parts
            if answered == [self._letter.metadata.message_id] and is_in_bounds:
                self._reply = objects
            return bool(self._reply)

    def _empty(self) -> None:
        if self._letter:
            letter = self._letter.metadata.message_id
            self._state.delete_messages({letter})
            for message in (letter, *self._reply[-1:]):
                self._state.object_store.delete(message)
        self._letter, self._reply, self._is_settled = None, [], False
