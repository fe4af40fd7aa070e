"""Several processes on one port. Each is a replica, but reads the others' writes at once."""

import asyncio
import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Iterable, MutableSequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeAlias

import sqlalchemy as sql

from newcomer.core.cpus import thread_count, thread_variables
from newcomer.core.errors import InputError
from newcomer.core.subprocesses import end_with_parent
from newcomer.service.live.service import Service
from newcomer.service.live.steps import JOURNALS, WrittenSteps
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.middleware import App, Message, Receive, Send

log = logging.getLogger(__name__)

# Given the steps that workers share, and what to call once it takes requests.
Work: TypeAlias = Callable[[WrittenSteps, Callable[[], None]], None]

_SPAWN = multiprocessing.get_context("spawn")
_PATIENCE_SECONDS = 5


def supervise(work: Work, count: int, ready: Callable[[], None]) -> None:
    """Until it is told to stop. A worker that dies is replaced, if another can start."""
    table = WrittenSteps.new_table(count)
    workers: dict[int, BaseProcess] = {}

    def start(numbers: Iterable[int]) -> None:
        pipes = {number: _SPAWN.Pipe(duplex=False) for number in numbers}
        for number, (_, sender) in pipes.items():
            (worker := _SPAWN.Process(target=_run, args=(work, table, number, sender))).start()
            workers[number] = worker
            sender.close()
        for receiver, _ in pipes.values():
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
            start([0])
            start(range(1, count))
            ready()
            while ended := wait([worker.sentinel for worker in workers.values()]):
                log.error("a worker died, and is replaced")
                start([n for n, worker in workers.items() if worker.sentinel in ended])
        finally:
            for worker in workers.values():
                worker.terminate()
            for worker in workers.values():
                worker.join()


def _run(work: Work, table: MutableSequence[int], number: int, parent: Connection) -> None:
    end_with_parent()
    # Ctrl-C reaches the parent alone, which then stops each worker once.
    os.setpgrp()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        try:
            work(WrittenSteps(table, number), lambda: parent.send(None))
        except InputError as error:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            parent.send(error)


class ReadYourWrites:
    """A request waits for what other workers have answered, unless the database is away.

    A write is read from its commit on, so a new item is placed here while it is placed there.
    """

    def __init__(self, app: App, service: Service, written: WrittenSteps) -> None:
        self._app, self._service, self._written = app, service, written
        self._readings: dict[sql.Table, asyncio.Task[bool]] = {}

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST" and self._service.database_is_up:
            for journal in JOURNALS:
                if self._service.step_in(journal) < self._written.of_others(journal, "committed"):
                    await self._wait_for(journal)
        await self._app(scope, receive, send)

    async def _wait_for(self, journal: sql.Table) -> None:
        """Requests share a reading. One that was under way may have missed the write."""
        answered = self._written.of_others(journal, "answered")
        for _ in range(2):
            if (reading := self._readings.get(journal)) is None or reading.done():
                reading = asyncio.create_task(asyncio.to_thread(self._read, journal))
                self._readings[journal] = reading
            if self._service.step_in(journal) >= answered:
                return
            await asyncio.wait([reading], timeout=_PATIENCE_SECONDS)
            has_failed = not (reading.done() and reading.result())
            if has_failed or self._service.step_in(journal) >= answered:
                return

    def _read(self, journal: sql.Table) -> bool:
        with suppress(UnavailableError):
            self._service.catch_up(journal)
            return True
        return False
