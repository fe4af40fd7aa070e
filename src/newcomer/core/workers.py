"""Who runs a fit's tasks: threads of this process, or the workers of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from pathlib import Path
from threading import Event, Semaphore
from typing import Any, TypeVar, TypeVarTuple

from newcomer.core.memory import free_bytes
from newcomer.core.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# A task holds about so many bytes for each event of its chunk or shard.
_TASK_BYTES = 500
FEWEST_EVENTS, MOST_EVENTS = 100_000, 2_000_000

_current: ContextVar["Workers | None"] = ContextVar("workers", default=None)


class Workers:
    """They run `count` tasks at once, each on about so many `events`. With a scratch `folder`,
    what the tasks make is kept on the disk.

    A task must not change a file, so that it can be run again.
    """

    are_threads = True

    def __init__(
        self, count: int = 1, folder: Path | None = None, events: int = MOST_EVENTS
    ) -> None:
        self.count, self.folder, self.events = count, folder, events
        self._idle, self._stopped = Semaphore(count), Event()

    @staticmethod
    def threads(count: int, folder: Path | None = None) -> "Workers":
        """Fewer than so many, and with smaller tasks, where memory is short."""
        count = max(min(count, int(free_bytes() / 2 / _TASK_BYTES / MOST_EVENTS)), 1)
        return Workers(count, folder, events_a_task(count))

    def run(self, task: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        with self._idle:
            if self._stopped.is_set():
                raise CancelledError
            return self._call(task, *arguments)

    def map(
        self, task: Callable[[Job], Result], jobs: Sequence[Job], doing: str = ""
    ) -> Iterator[Result]:
        """The results in order. Progress is shown if it says what it is `doing`."""
        with progress(doing, len(jobs), "part") as bar:
            for result in self._results(task, jobs):
                if doing:
                    bar.update()
                yield result

    def together(self, *stages: Callable[[], Any]) -> list[Any]:
        """The results of stages that each wait for tasks, so that no worker is left idle."""
        if self.count == 1:
            return [stage() for stage in stages]
        with ThreadPoolExecutor(len(stages)) as pool:
            others = [pool.submit(copy_context().run, self._or_stop, each) for each in stages[1:]]
            try:
                # Ctrl-C reaches this thread alone, so it takes the longest task.
                return self._or_stop(lambda: [stages[0](), *(each.result() for each in others)])
            except CancelledError as cancelled:
                errors = (each.exception() for each in others)
                causes = (each for each in errors if each and not isinstance(each, CancelledError))
                raise next(causes, cancelled) from None

    @contextmanager
    def in_use(self) -> Iterator["Workers"]:
        """For a model's `fit`, which finds them with `current_workers`."""
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)

    def _call(self, task: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        return task(*arguments)

    def _results(self, task: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        if min(self.count, len(jobs)) <= 1:
            yield from (self.run(task, job) for job in jobs)
            return
        with ThreadPoolExecutor(self.count) as pool:
            yield from pool.map(lambda job: self.run(task, job), jobs)

    def _or_stop(self, stage: Callable[[], Result]) -> Result:
        try:
            return stage()
        except BaseException:
            self._stopped.set()
            raise


def events_a_task(count: int) -> int:
    """So that so many tasks on this machine take half of its free memory at most."""
    return min(max(int(free_bytes() / 2 / _TASK_BYTES / count), FEWEST_EVENTS), MOST_EVENTS)


def current_workers() -> Workers | None:
    return _current.get()
