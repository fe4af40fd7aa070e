"""A node's connection to its server: a SuperNode, started again whenever it is lost."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from urllib.parse import urlsplit

from newcomer.core.errors import InputError, warn
from newcomer.federated.deployment.processes import stop

UNKNOWN_KEY = "This key is not one of the federation's."


class ConnectFailure(IntEnum):
    """Why a SuperNode could not connect, as its exit status."""

    UNREACHABLE = 70
    KEY_IN_USE = 71
    WRONG_KEY = 72
    WRONG_CERTIFICATE = 73
    WRONG_ADDRESS = 74
    WRONG_CLOCK = 75


DEFAULT_PORT = 9092
# In seconds. A server that has never answered is more likely a mistake than one that restarts.
_FIRST_WAIT, _LATER_WAIT, _LONGEST_PAUSE = 60, 3600, 15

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
    """`wait` is for how many seconds the server may be out of reach."""

    address: str
    key: Path
    folder: Path
    wait: float | None = None
    _received: int = 0

    def serve(self, reply_to: Callable[[bytes], bytes], is_done: Callable[[], bool]) -> None:
        since, failures = time.monotonic(), 0
        while True:
            before = self._received
            status = self._run_supernode(reply_to, is_done)
            if is_done():
                return
            if self._received > before:
                warn(f"Lost the server at {self.address}. Trying again.")
                since, failures = time.monotonic(), 0
            else:
                self._retry_or_raise(status, time.monotonic() - since, is_news=not failures)
                time.sleep(min(1.5**failures, _LONGEST_PAUSE))
                failures = min(failures + 1, 100)

    def _retry_or_raise(self, status: int, waited: float, *, is_news: bool) -> None:
        stopped = "the SuperNode stopped", f"See {self.folder / 'supernode.log'}."
        cause, cure = (
            _CAUSES_AND_CURES[ConnectFailure(status)] if status in set(ConnectFailure) else stopped
        )
        cause = cause.format(address=self.address, key=self.key)
        wait = (_LATER_WAIT if self._received else _FIRST_WAIT) if self.wait is None else self.wait
        if (status > ConnectFailure.KEY_IN_USE and status in set(ConnectFailure)) or waited >= wait:
            raise InputError(cause, cure)
        if is_news:
            warn(f"{cause[0].upper()}{cause[1:]}. Trying again for up to {wait:g} s.")

    def _run_supernode(
        self, reply_to: Callable[[bytes], bytes], is_done: Callable[[], bool]
    ) -> int:
        pipe, far_end = Pipe()
        arguments = self.address, self.key, self.folder / "node-id", str(far_end.fileno())
        # A proxy that the environment names would be another machine.
        own = {"FLWR_HOME": str(self.folder), "no_proxy": "*"}
        with far_end, (self.folder / "supernode.log").open("wb") as log:
            supernode = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.supernode", *arguments],
                env=os.environ | own,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[far_end.fileno()],
            )
        with supernode, pipe:
            try:
                self._relay(pipe, reply_to, is_done)
            except (EOFError, ConnectionError):
                supernode.wait()
            finally:
                stop(supernode)
        return supernode.returncode

    def _relay(
        self, pipe: Connection, reply_to: Callable[[bytes], bytes], is_done: Callable[[], bool]
    ) -> None:
        while not is_done():
            if message := pipe.recv_bytes():
                self._received += 1
                pipe.send_bytes(reply_to(message))
                pipe.recv_bytes()  # An empty message says that the reply has gone out.
