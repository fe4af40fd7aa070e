"""The pretrained encoders, in a process apart, where they hold up no request."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from threading import Lock

from newcomer.core.arrays import Floats
from newcomer.core.catalog import Catalog, Column, Ids, Table
from newcomer.core.errors import InputError
from newcomer.core.subprocesses import Arguments, Result, give_way, worker_process
from newcomer.data.text import item_vectors
from newcomer.service.store.database import UnavailableError


class Encoder:
    """The process starts when there is first something to encode, and again if it has died."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._lock = Lock()

    def run(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """`work` is a function of a module. Its `InputError` is not the request's fault."""
        with self._lock:
            try:
                try:
                    return self._in_worker(work, *arguments)
                except BrokenExecutor:
                    self._pool = None
                    return self._in_worker(work, *arguments)
            except InputError as error:
                raise UnavailableError(error.cause) from error
            except BrokenExecutor as error:
                raise UnavailableError("the encoder's process has died") from error

    def vectors(self, model: str, catalog: Catalog) -> Floats:
        """For items that all have text."""
        return self.run(item_vectors, model, catalog)

    def vector(self, model: str, wish: str) -> Floats:
        """Without the text model, a wish is still matched by its words."""
        titles = Table(1, {"title": Column.of("text", [wish])})
        try:
            return self.vectors(model, Catalog(Ids((wish,)), titles)).ravel()
        except UnavailableError as error:
            raise InputError(str(error)) from error

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _in_worker(self, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        self._pool = self._pool or worker_process(give_way)
        return self._pool.submit(work, *arguments).result()
