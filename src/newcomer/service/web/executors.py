"""Threads for each kind of work, so that no kind waits for another."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from newcomer.core.errors import collected_warnings
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.schemas import capped_warnings

# Past this, callers would give up before their turn, and every list would be made for nobody.
MOST_WAITING = 1000
# The processor's seconds for a task that may hold up the event loop.
LONGEST_IN_LOOP = 0.005

Task = TypeVar("Task")
Result = TypeVar("Result")


class Executor:
    """Work that is not done within `timeout` seconds is given up, though it may yet finish."""

    def __init__(self, threads: int, timeout: float | None = None) -> None:
        self._pool, self._timeout = ThreadPoolExecutor(threads), timeout

    async def run(self, work: Callable[[], Result]) -> tuple[Result, list[str]]:
        """The result, and what the work warned of."""

        def with_warnings() -> tuple[Result, list[str]]:
            with collected_warnings() as warnings:
                return work(), capped_warnings(warnings)

        try:
            async with asyncio.timeout(self._timeout):
                return await asyncio.get_running_loop().run_in_executor(self._pool, with_warnings)
        except TimeoutError:
            raise UnavailableError(f"the write took more than {self._timeout} seconds") from None


class Executors:
    def __init__(self) -> None:
        self.similar, self.page = Executor(2), Executor(2)
        # Writes take turns in the database anyway.
        self.people = Executor(1, timeout=8)
        self.items = Executor(2, timeout=60)
        # The first text may have to wait for the text model to be downloaded.
        self.texts = Executor(2, timeout=600)


class Batcher(Generic[Task, Result]):
    """Tasks that arrive while others are being done wait, and are then done together.

    So the busier the service is, the less each list costs, and an idle one waits for nobody.
    `work` gives each of its tasks a result, or an error of that task's own. Work that waits for
    nothing is best done `in_loop`, where no thread takes the interpreter from it. It is done there
    only while it proves short: with a slow model or a large catalog, it would hold up every route.
    """

    def __init__(
        self,
        work: Callable[[Sequence[Task]], Sequence[Result | Exception]],
        largest: int,
        *,
        in_loop: bool = False,
    ) -> None:
        self._work, self._largest = work, largest
        self._thread, self._in_loop, self._was_short = ThreadPoolExecutor(1), in_loop, False
        self._waiting: deque[tuple[Task, asyncio.Future[Result]]] = deque()
        self._runner: asyncio.Task[None] | None = None

    async def run(self, task: Task) -> Result:
        if len(self._waiting) >= MOST_WAITING:
            raise UnavailableError("too many lists are waiting")
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((task, future))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_waiting())
        return await future

    async def _run_waiting(self) -> None:
        while count := min(len(self._waiting), self._largest):
            tasks, futures = zip(*(self._waiting.popleft() for _ in range(count)), strict=True)
            try:
                outcomes = await self._outcomes(tasks)
            except Exception as error:
                outcomes = [error] * count
            for future, outcome in zip(futures, outcomes, strict=True):
                if future.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)
            if self._waiting:
                # These are answered first, and other requests are read.
                await asyncio.sleep(0)

    async def _outcomes(self, tasks: Sequence[Task]) -> Sequence[Result | Exception]:
        if self._in_loop and self._was_short:
            return self._timed(tasks)
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._timed, tasks)

    def _timed(self, tasks: Sequence[Task]) -> Sequence[Result | Exception]:
        start = time.thread_time()
        outcomes = self._work(tasks)
        self._was_short = time.thread_time() - start <= LONGEST_IN_LOOP * len(tasks)
        return outcomes
