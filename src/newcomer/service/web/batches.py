"""Lists that are asked for while others are being made wait, and are then made together.

So the busier the service is, the less each list costs, and an idle one waits for nobody.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from newcomer.service.store.database import UnavailableError

# Past this, callers would give up before their turn, and every list would be made for nobody.
MOST_WAITING = 1000

Task = TypeVar("Task")
Result = TypeVar("Result")


class Batches(Generic[Task, Result]):
    """`work` gives each of its tasks a result, or an error of that task's own."""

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
