"""Threads for each kind of work, so that no kind waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from newcomer.core.errors import collected_warnings
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.schemas import capped_warnings

# Past this, callers would give up before their turn, and every list would be made for nobody.
MOST_WAITING = 1000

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
    `work` gives each of its tasks a result, or an error of that task's own.
    """

    def __init__(
        self, work: Callable[[Sequence[Task]], Sequence[Result | Exception]], largest: int
    ) -> None:
        self._work, self._largest, self._thread = work, largest, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Task, Future[Result]]] = deque()

    async def run(self, task: Task) -> Result:
        if len(self._waiting) >= MOST_WAITING:
            raise UnavailableError("too many lists are waiting")
        self._waiting.append((task, future := Future[Result]()))
        self._thread.submit(self._run_waiting)
        return await asyncio.wrap_future(future)

    def _run_waiting(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), self._largest))]
        batch = [(task, future) for task, future in taken if future.set_running_or_notify_cancel()]
        try:
            outcomes = self._work([task for task, _ in batch]) if batch else []
        except Exception as error:
            outcomes = [error] * len(batch)
        for (_, future), outcome in zip(batch, outcomes, strict=True):
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
