"""Hearing from nodes that come and go: deadlines, the quorum, and retries with back-off."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from newcomer.core.errors import InputError, some_of, warn
from newcomer.deployment.faults import NodeFaultError
from newcomer.deployment.flower.superlink import SuperLink
from newcomer.deployment.letters import Letter, Notice
from newcomer.deployment.replies import Reply
from newcomer.deployment.status import Status, note

Heard = TypeVar("Heard")

_LONGEST_REST, _GLANCE_SECONDS = 300, 0.25
_FIRST_REMINDER_SECONDS, _REMINDER_SECONDS = 15, 30
_HOPELESS_FAULTS = 3


@dataclass(eq=False)
class Errand(Generic[Heard]):
    """The letter for each node, or None if it has nothing to do, and the reading of its reply."""

    letter: Callable[[str], Letter | None]
    read: Callable[[str, bytes], Heard]
    heard: dict[str, Heard] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)

    @staticmethod
    def telling(letter: Letter | None) -> "Errand[object]":
        return Errand(lambda _: letter, lambda _, reply: Reply.opened(reply))


@dataclass
class _Line:
    """One node's connection. `first` are the errands that must come before any other."""

    connection: str = ""
    first: list[Errand[Any]] = field(default_factory=list)
    owed: Errand[Any] | None = None
    faults: int = 0
    rests_until: float = 0.0


class Fleet:
    def __init__(self, link: SuperLink, status: Status, quorum: int, deadline: float) -> None:
        self.link, self._status, self._quorum, self._deadline = link, status, quorum, deadline
        self._lines = {name: _Line() for name in link.mailboxes}
        self._welcome: list[Errand[Any]] = []

    def welcome_with(self, errand: Errand[Any]) -> None:
        """Run it for every node that is here, and whenever one connects."""
        self._welcome = [errand]
        for line in self._lines.values():
            line.first.append(errand)

    def gather(
        self, errand: Errand[Heard], awaited: Collection[str] = (), quorum: int | None = None
    ) -> dict[str, Heard]:
        """Ends with a quorum, once every node at work on it has replied or the deadline is past.

        The `awaited` are waited for even if they are away, for a deadline from the quorum on.
        """
        quorum = self._quorum if quorum is None else quorum
        start = time.monotonic()
        reminder = start + _FIRST_REMINDER_SECONDS
        for name in awaited:
            self._lines[name].rests_until = 0
        while True:
            for name, line in self._lines.items():
                self._attend(name, line, errand)
            now = time.monotonic()
            working = {name for name, line in self._lines.items() if line.owed is errand}
            missing = (working | set(awaited)) - errand.done
            if len(errand.done) < quorum:
                self._check_hope()
                start = now if awaited else start
            elif now > start + self._deadline or not missing:
                break
            if now > reminder:
                reminder = now + _REMINDER_SECONDS
                self._remind(errand, quorum, missing, start + self._deadline - now)
            self.link.wait(_GLANCE_SECONDS)
        for name in sorted(working):
            self._rest(name, f"it missed the deadline of {self._deadline:g} s")
        return {name: errand.heard[name] for name in self._lines if name in errand.heard}

    def _attend(self, name: str, line: _Line, errand: Errand[Any]) -> None:
        if line.owed:
            self._collect(name, line, line.owed, errand)
        connection = self.link.mailboxes[name].connection
        if connection != line.connection:
            if not (connection or name in errand.done):
                note(f"{name} has left.")
            line.connection, line.first, line.owed = connection, list(self._welcome), None
        if not connection or line.owed or name in errand.done:
            return
        if time.monotonic() >= line.rests_until:
            job = line.first[0] if line.first else errand
            if letter := job.letter(name):
                self.link.send(name, message := letter.sealed())
                self._status.sent += len(message)
                line.owed = job
            else:
                errand.done.add(name)

    def _collect(self, name: str, line: _Line, owed: Errand[Any], current: Errand[Any]) -> None:
        """A reply to an errand that is over is dropped."""
        try:
            if (reply := self.link.mailboxes[name].collect()) is None:
                return
            self._status.received += len(reply)
            if owed in line.first:
                owed.read(name, reply)
                line.first.remove(owed)
            elif owed is current:
                owed.heard[name] = owed.read(name, reply)
                owed.done.add(name)
                line.faults = 0
        except NodeFaultError as fault:
            self._rest(name, str(fault))
            if not line.first:
                line.first.append(Errand.telling(Notice(f"This node was left out: {fault}.")))
        line.owed = None

    def _rest(self, name: str, fault: str) -> None:
        line = self._lines[name]
        line.faults += 1
        rest = min(2 ** (line.faults - 1), _LONGEST_REST)
        line.rests_until = time.monotonic() + rest
        warn(f"{name} is left out for {rest} s or more: {fault}.")

    def _check_hope(self) -> None:
        if all(line.faults > _HOPELESS_FAULTS for line in self._lines.values()):
            cure = "See the warnings. If sums are not finite, lower the setting learning_rate."
            raise InputError("no node gives a sound reply", cure)

    def _remind(self, errand: Errand[Any], quorum: int, missing: set[str], left: float) -> None:
        if len(errand.done) >= quorum:
            note(f"Waiting {left:.0f} s more for {some_of(sorted(missing))}.")
            return
        silent = some_of([name for name in self._lines if name not in errand.done])
        note(f"Waiting for a quorum: {len(errand.done)} of {quorum} heard. Missing: {silent}.")
