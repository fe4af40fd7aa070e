"""A node's connection to its server, made again whenever it is lost."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from newcomer.core.errors import InputError, warn
from newcomer.federated.deployment.flower.internals import FleetClient
from newcomer.federated.deployment.flower.payload import Part
from newcomer.federated.deployment.keys import NodeKey

UNKNOWN_KEY = "This key is not one of the federation's."
DEFAULT_PORT = 9092
# In seconds. A server that has never answered is more likely a mistake than one that restarts.
_FIRST_WAIT, _LATER_WAIT, _LONGEST_PAUSE = 60, 3600, 15
# One part of a reply may take this long, so a link needs 5 kB a second.
_TIMEOUT, _SIGN_OFF_SECONDS = httpx.Timeout(120, connect=30), 5


class ConnectFailure(Enum):
    UNREACHABLE = auto()
    KEY_IN_USE = auto()
    WRONG_KEY = auto()
    WRONG_CERTIFICATE = auto()
    WRONG_ADDRESS = auto()
    WRONG_CLOCK = auto()

    @staticmethod
    def of(error: httpx.HTTPError) -> "ConnectFailure":
        if isinstance(error, httpx.HTTPStatusError):
            if error.response.status_code == HTTPStatus.PRECONDITION_FAILED:
                return ConnectFailure.KEY_IN_USE
            if UNKNOWN_KEY in error.response.text:
                return ConnectFailure.WRONG_KEY
            if error.response.status_code == HTTPStatus.UNAUTHORIZED:
                return ConnectFailure.WRONG_CLOCK
        elif "mismatch" in str(error):
            return ConnectFailure.WRONG_ADDRESS
        elif "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ConnectFailure.WRONG_CERTIFICATE
        return ConnectFailure.UNREACHABLE


_PASSING = ConnectFailure.UNREACHABLE, ConnectFailure.KEY_IN_USE
_CAUSES_AND_CURES = {
    ConnectFailure.UNREACHABLE: (
        "cannot reach a server at {address}",
        "Check --server, that the server runs with a --host that this machine can reach, and "
        "that no firewall blocks the port.",
    ),
    ConnectFailure.KEY_IN_USE: (
        "another node is connected to {address} with the key {key}",
        "Give each node a key of its own.",
    ),
    ConnectFailure.WRONG_KEY: (
        "the server at {address} does not accept the key {key}",
        "Ask its operator for a new key, or to restart the server if this one is new.",
    ),
    ConnectFailure.WRONG_CERTIFICATE: (
        "the certificate of {address} is not one that the key {key} trusts",
        "Check --server and this machine's date, or ask for a key from the folder that the "
        "server was started with.",
    ),
    ConnectFailure.WRONG_ADDRESS: (
        "the server's certificate does not name the address {address}",
        "Use the address that it was made for, or ask its operator to add this one with "
        "`newcomer federate keys --address` and restart.",
    ),
    ConnectFailure.WRONG_CLOCK: (
        "the server at {address} refuses this node's signatures as out of date",
        "Set the clocks of both machines: a node may be 5 seconds ahead, or 5 minutes behind.",
    ),
}


def address_in(url: str) -> str:
    """HOST:PORT"""
    with suppress(ValueError):
        parts = urlsplit(url if "://" in url else f"https://{url}")
        extras = parts.path.strip("/"), parts.query, parts.fragment, parts.username
        if parts.scheme == "https" and parts.hostname and not any(extras):
            host = parts.hostname.encode("idna").decode()
            return f"{f'[{host}]' if ':' in host else host}:{parts.port or DEFAULT_PORT}"
    raise InputError(f"--server {url!r} is not a server's address", "Give https://HOST:PORT.")


@dataclass
class ServerConnection:
    """`folder` is the node's state. `wait` is for how many seconds the server may be out of reach.

    All that a node does with a message is to give its bytes to `reply_to`.
    """

    address: str
    key: Path
    folder: Path
    wait: float | None = None
    _received: int = 0

    def serve(self, reply_to: Callable[[bytes], bytes], is_done: Callable[[], bool]) -> None:
        key, since, failures = NodeKey.read(self.key), time.monotonic(), 0
        while True:
            before = self._received
            try:
                with _connected(self.address, key) as fleet:
                    while not is_done():
                        self._exchange(fleet, reply_to)
            except httpx.HTTPError as error:
                failure = ConnectFailure.of(error)
            if is_done():
                return
            if self._received > before:
                warn(f"Lost the server at {self.address}. Trying again.")
                since, failures = time.monotonic(), 0
            else:
                self._retry_or_raise(failure, time.monotonic() - since, is_news=not failures)
                time.sleep(min(1.5**failures, _LONGEST_PAUSE))
                failures = min(failures + 1, 100)

    def _exchange(self, fleet: FleetClient, reply_to: Callable[[bytes], bytes]) -> None:
        with _understood():
            if (records := fleet.pull()) is None:
                return
            message = Part.read(records)
        self._received += 1
        parts = message.reply(reply_to(message.payload))
        try:
            with _understood():
                for part in parts:
                    fleet.push(part.records())
        except httpx.HTTPStatusError as error:
            # The server no longer wants this reply. If that is a fault, its next message says so.
            if error.response.status_code != HTTPStatus.CONFLICT:
                raise

    def _retry_or_raise(self, failure: ConnectFailure, waited: float, *, is_news: bool) -> None:
        cause, cure = _CAUSES_AND_CURES[failure]
        cause = cause.format(address=self.address, key=self.key)
        wait = (_LATER_WAIT if self._received else _FIRST_WAIT) if self.wait is None else self.wait
        if failure not in _PASSING or waited >= wait:
            raise InputError(cause, cure)
        if is_news:
            warn(f"{cause[0].upper()}{cause[1:]}. Trying again for up to {wait:g} s.")


@contextmanager
def _connected(address: str, key: NodeKey) -> Iterator[FleetClient]:
    has_left = threading.Event()

    def send_heartbeats(node: int) -> None:
        """The server holds each for a while, so they need no pause between them."""
        own = FleetClient(address, key, _TIMEOUT, node)
        with own, suppress(httpx.HTTPError), _understood():
            while not has_left.is_set():
                own.heartbeat()

    with FleetClient(address, key, _TIMEOUT) as fleet:
        with _understood():
            fleet.activate()
        try:
            threading.Thread(target=send_heartbeats, args=[fleet.node], daemon=True).start()
            yield fleet
        finally:
            has_left.set()
            with suppress(httpx.HTTPError), _understood():
                fleet.deactivate(_SIGN_OFF_SECONDS)


@contextmanager
def _understood() -> Iterator[None]:
    """An answer that cannot be read counts as a failed request."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise httpx.DecodingError(str(error)) from error
