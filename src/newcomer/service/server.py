"""From a model file to a process that listens, until it is told to stop."""

import gc
import logging
import os
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn

from newcomer.core.cpus import cpu_count
from newcomer.core.errors import InputError
from newcomer.numeric.threads import one_blas_thread
from newcomer.service.json_log import log_as_json, log_request
from newcomer.service.live.service import Service
from newcomer.service.live.steps import WrittenSteps
from newcomer.service.refit.schedule import schedule_refits
from newcomer.service.web.app import app_for
from newcomer.service.web.middleware import is_loopback
from newcomer.service.workers import ReadYourWrites, supervise

log = logging.getLogger(__name__)

_GRACE_SECONDS = 20
# Longer than a proxy keeps an idle connection, so that the proxy is the one to close it.
_KEEP_ALIVE_SECONDS = 75
# A list lets go of the interpreter in every kernel, and may then wait this long to get it back.
_TURN_SECONDS = 0.0005
# Python's own 700 makes a batch of events start hundreds of collections, which find nothing.
_YOUNG_OBJECTS = 10_000


@dataclass(frozen=True)
class ServeOptions:
    """The flags of `newcomer serve`. `quiet` logs only trouble."""

    model: Path
    state: str | None = None
    versus: Path | None = None
    workers: int = 1
    refit_seconds: float | None = None
    origins: Sequence[str] = ()
    quiet: bool = False


def serve(options: ServeOptions, bound: socket.socket, ready: Callable[[str], None]) -> None:
    """`ready` is given the page's address once requests are taken."""
    host, port = bound.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"

    def announce() -> None:
        log.info("serving", extra={"url": url})
        ready(url)

    if (count := options.workers or cpu_count()) == 1:
        _run(options, bound, None, announce)
    else:
        log_as_json(quiet=options.quiet)
        bound.close()
        supervise(partial(_run_worker, options, host, port), count, announce)
    log.info("stopped")


def _run_worker(
    options: ServeOptions,
    host: str,
    port: int,
    written: WrittenSteps,
    ready: Callable[[], None],
) -> None:
    """With a socket each, the system spreads connections evenly over the workers."""
    with bind(host, port, shared=True) as bound:
        _run(options, bound, written, ready)


def _run(
    options: ServeOptions,
    bound: socket.socket,
    written: WrittenSteps | None,
    ready: Callable[[], None],
) -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    service = Service(options.model, options.state, options.versus, written)
    refits = schedule_refits(service, options.refit_seconds)
    sys.setswitchinterval(_TURN_SECONDS)
    log_as_json(quiet=options.quiet)
    app = app_for(service, _key(), options.origins, None if options.quiet else log_request)
    config = uvicorn.Config(
        app if written is None else ReadYourWrites(app, service, written),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    # A list is too small to share among cores, and the other threads need them.
    with service.following(), closing(refits), one_blas_thread(), suppress(KeyboardInterrupt):
        bound.listen(config.backlog)
        ready()
        uvicorn.Server(config).run([bound])


def bind(host: str, port: int, *, shared: bool = False) -> socket.socket:
    """Taken before the slow work of starting, and listened on only after it."""
    if not (is_loopback(host) or _key()):
        cause = f"at {host!r}, other machines could read and change the data"
        raise InputError(cause, "Set NEWCOMER_API_KEY to a long secret, or leave out --host.")
    bound = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if shared:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        bound.bind((host.strip("[]"), port))
    except (OSError, TypeError) as error:
        bound.close()
        cause = f"cannot listen at {host!r} on port {port} ({getattr(error, 'strerror', error)})"
        raise InputError(cause, "Choose another --port or --host.") from error
    return bound


def _key() -> str | None:
    key = os.environ.get("NEWCOMER_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        cure = "Use letters, digits and punctuation, as from `openssl rand -hex 32`."
        raise InputError("NEWCOMER_API_KEY cannot be sent in a header", cure)
    return key or None
