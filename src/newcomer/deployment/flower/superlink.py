"""Flower's SuperLink, run in the server's own process so that its Control API needs no port."""

import asyncio
import io
import socket
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from flwr.common.constant import NOOP_FLWR_AID
from flwr.server.superlink.linkstate import InMemoryLinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.fab import Fab
from flwr.superlink.main import create_app
from starlette.middleware import Middleware

from newcomer.core.errors import InputError
from newcomer.deployment.flower.gate import LARGEST_BODY, Counter, Gate
from newcomer.deployment.flower.mailbox import Mailbox
from newcomer.deployment.keys import ServerKeys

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
        self._certificate, self._news = keys.certificate, threading.Event()
        self._loop = asyncio.new_event_loop()
        by_id = {mailbox.node: mailbox for mailbox in self.mailboxes.values()}
        app.user_middleware.append(Middleware(Counter, by_id, self._news.set))

    def send(self, node: str, payload: bytes) -> None:
        self.mailboxes[node].post(payload, self.largest_update + LARGEST_BODY)
        self._loop.call_soon_threadsafe(self.mailboxes[node].has_mail.set)

    def wait(self, seconds: float) -> None:
        """Until a node comes for mail, which it does on arriving and after each reply."""
        self._news.wait(seconds)
        self._news.clear()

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
