"""Several processes on one port. Each is a replica, but reads the others' writes at once."""

import asyncio
import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, MutableSequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeAlias

from newcomer.core.cpus import thread_count, thread_variables
from newcomer.core.errors import InputError
from newcomer.core.subprocesses import end_with_parent
from newcomer.service.live.service import JOURNALS, Service
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.middleware import App, Message, Receive, Send

log = logging.getLogger(__name__)

# Given the steps that workers share, and what to call once it takes requests.
Work: TypeAlias = Callable[[MutableSequence[int], Callable[[], None]], None]

_SPAWN = multiprocessing.get_context("spawn")


def supervise(work: Work, count: int, ready: Callable[[], None]) -> None:
    """Until it is told to stop. A worker that dies is replaced, if another can start."""
    written = _SPAWN.RawArray("q", len(JOURNALS))
    workers: list[BaseProcess] = []

    def start(more: int) -> None:
        pipes = [_SPAWN.Pipe(duplex=False) for _ in range(more)]
        for _, sender in pipes:
            workers.append(_SPAWN.Process(target=_run, args=(work, written, sender)))
            workers[-1].start()
            sender.close()
        for receiver, _ in pipes:
            try:
                if failure := receiver.recv():
                    raise failure
            except EOFError:
                raise ChildProcessError("a worker died at its start. Is memory short?") from None

    with tempfile.TemporaryDirectory() as metrics, suppress(KeyboardInterrupt):
        os.environ.update(thread_variables(max(thread_count() // count, 1)))
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        try:
            # The first may have to migrate the store, or to rewrite the model file.
            start(1)
            start(count - 1)
            ready()
            while ended := wait([worker.sentinel for worker in workers]):
                workers[:] = [worker for worker in workers if worker.sentinel not in ended]
                log.error("a worker died, and is replaced")
                start(count - len(workers))
        finally:
            for worker in workers:
                worker.terminate()
            for worker in workers:
                worker.join()


def _run(work: Work, written: MutableSequence[int], parent: Connection) -> None:
    end_with_parent()
    # Ctrl-C reaches the parent alone, which then stops each worker once.
    os.setpgrp()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        try:
            work(written, lambda: parent.send(None))
        except InputError as error:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            parent.send(error)


@dataclass(frozen=True)
class ReadYourWrites:
    """Before a request, reads what other workers have written, unless the database is away."""

    app: App
    service: Service

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and self.service.database_is_up:
            for journal in self.service.unread_journals():
                with suppress(UnavailableError, TimeoutError):
                    await asyncio.wait_for(asyncio.to_thread(self.service.catch_up, journal), 5)
        await self.app(scope, receive, send)
