"""The server's exchanges with its nodes."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from newcomer.core.errors import InputError, some_of, warn
from newcomer.federated.deployment.messages import LogMessage, NodeFaultError, Reply, ServerMessage
from newcomer.federated.deployment.status import RunStatus, note

Parsed = TypeVar("Parsed")

_LONGEST_PAUSE, _POLL_SECONDS = 300, 0.25
_FIRST_REMINDER_SECONDS, _REMINDER_SECONDS = 15, 30
_MOST_FAULTS = 3


class Mailbox(Protocol):
    @property
    def connection(self) -> str:
        """Empty while the node is away, and new each time that it comes back."""

    def collect(self) -> bytes | None:
        """The reply, or None while it may still come."""


class Link(Protocol):
    """What carries bytes to the nodes and back."""

    largest_update: int

    @property
    def mailboxes(self) -> Mapping[str, Mailbox]: ...

    def send(self, node: str, payload: bytes) -> None: ...

    def wait(self, seconds: float) -> None: ...


@dataclass(eq=False)
class NodeTask(Generic[Parsed]):
    """The message for each node, or None if it has nothing to do, and the reading of its reply."""

    message: Callable[[str], ServerMessage | None]
    read: Callable[[str, bytes], Parsed]
    replies: dict[str, Parsed] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)

    @staticmethod
    def sending(message: ServerMessage | None) -> "NodeTask[object]":
        return NodeTask(lambda _: message, lambda _, reply: Reply.decode(reply))


@dataclass
class _Peer:
    """One node's connection. `first` are the tasks that must come before any other."""

    connection: str = ""
    first: list[NodeTask[Any]] = field(default_factory=list)
    pending: NodeTask[Any] | None = None
    faults: int = 0
    retry_at: float = 0.0


class NodePool:
    """Gathers replies from nodes that come and go, with deadlines, a quorum and back-off."""

    def __init__(self, link: Link, status: RunStatus, quorum: int, deadline: float) -> None:
        self.link, self._status, self._quorum, self._deadline = link, status, quorum, deadline
        self._peers = {name: _Peer() for name in link.mailboxes}
        self._on_connect: list[NodeTask[Any]] = []

    def on_connect(self, task: NodeTask[Any]) -> None:
        """Run it for every node that is here, and whenever one connects."""
        self._on_connect = [task]
        for peer in self._peers.values():
            peer.first.append(task)

    def gather(
        self,
        task: NodeTask[Parsed],
        awaited: Collection[str] = (),
        quorum: int | None = None,
        wanted: int = 0,
    ) -> dict[str, Parsed]:
        """Ends with a quorum, once every node at work on it has replied or the deadline is past.

        The `awaited` are waited for even if they are away, for a deadline from the quorum on.
        No deadline ends it while the `wanted` number of replies is short, and may still come.
        """
        quorum = self._quorum if quorum is None else quorum
        start = time.monotonic()
        reminder = start + _FIRST_REMINDER_SECONDS
        for name in awaited:
            self._peers[name].retry_at = 0
        while True:
            # Before the replies are collected, so that the server's own delay makes no node late.
            now = time.monotonic()
            for name, peer in self._peers.items():
                self._advance(name, peer, task)
            working = {name for name, peer in self._peers.items() if peer.pending is task}
            missing = (working | set(awaited)) - task.done
            is_short = len(task.replies) < wanted <= len(task.replies) + len(working)
            if len(task.done) < quorum:
                self._check_faults()
                start = now if awaited else start
            elif not missing or (now > start + self._deadline and not is_short):
                break
            if now > reminder:
                reminder = now + _REMINDER_SECONDS
                self._remind(task, quorum, missing, start + self._deadline - now)
            self.link.wait(_POLL_SECONDS)
        for name in sorted(working):
            self.leave_out(name, f"it missed the deadline of {self._deadline:g} s")
        return {name: task.replies[name] for name in self._peers if name in task.replies}

    def leave_out(self, name: str, fault: str, *, is_grave: bool = False) -> None:
        """For longer with each fault, and for the longest time if it has cost a round."""
        peer = self._peers[name]
        peer.faults += 1
        pause = _LONGEST_PAUSE if is_grave else min(2 ** (peer.faults - 1), _LONGEST_PAUSE)
        peer.retry_at = time.monotonic() + pause
        warn(f"{name} is left out for {pause} s or more: {fault}.")
        if not peer.first:
            peer.first.append(NodeTask.sending(LogMessage(f"This node was left out: {fault}.")))

    def forgive(self, names: Iterable[str]) -> None:
        """They have done a whole round well."""
        for name in names:
            self._peers[name].faults = 0

    def _advance(self, name: str, peer: _Peer, task: NodeTask[Any]) -> None:
        if peer.pending:
            self._collect(name, peer, peer.pending, task)
        connection = self.link.mailboxes[name].connection
        if connection != peer.connection:
            if not (connection or name in task.done):
                note(f"{name} has left.")
            peer.connection, peer.first, peer.pending = connection, list(self._on_connect), None
        if not connection or peer.pending or name in task.done:
            return
        if time.monotonic() >= peer.retry_at:
            job = peer.first[0] if peer.first else task
            if message := job.message(name):
                self.link.send(name, payload := message.encode())
                self._status.sent += len(payload)
                peer.pending = job
            else:
                task.done.add(name)

    def _collect(
        self, name: str, peer: _Peer, pending: NodeTask[Any], current: NodeTask[Any]
    ) -> None:
        """A reply to a task that is over is dropped."""
        try:
            if (reply := self.link.mailboxes[name].collect()) is None:
                return
            self._status.received += len(reply)
            if pending in peer.first:
                pending.read(name, reply)
                peer.first.remove(pending)
            elif pending is current:
                pending.replies[name] = pending.read(name, reply)
                pending.done.add(name)
        except NodeFaultError as fault:
            self.leave_out(name, str(fault))
        peer.pending = None

    def _check_faults(self) -> None:
        if all(peer.faults > _MOST_FAULTS for peer in self._peers.values()):
            cure = "See the warnings. If sums are not finite, lower the setting learning_rate."
            raise InputError("no node gives a sound reply", cure)

    def _remind(self, task: NodeTask[Any], quorum: int, missing: set[str], left: float) -> None:
        if len(task.done) >= quorum:
            more = f" {left:.0f} s more" if left > 0 else ""
            note(f"Waiting{more} for {some_of(sorted(missing))}.")
            return
        silent = some_of([name for name in self._peers if name not in task.done])
        note(f"Waiting for a quorum: {len(task.done)} of {quorum} answered. Missing: {silent}.")
