"""The text model, in a process apart, where PyTorch holds up no request."""

import os
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from threading import Lock

from newcomer.core.arrays import Floats
from newcomer.core.catalog import Catalog, Column, Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.subprocesses import worker_process
from newcomer.service.store.database import UnavailableError

_NICENESS = 10


class Encoder:
    """The process starts when there is first some text, and again if it has died."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None
        self._lock = Lock()

    def vectors(self, model: str, catalog: Catalog) -> Floats:
        """For items that all have text."""
        with self._lock:
            try:
                try:
                    return self._in_worker(model, catalog)
                except BrokenExecutor:
                    self._pool = None
                    return self._in_worker(model, catalog)
            except InputError as error:
                raise UnavailableError(error.cause) from error
            except BrokenExecutor as error:
                raise UnavailableError("the text model's process has died") from error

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

    def _in_worker(self, model: str, catalog: Catalog) -> Floats:
        self._pool = self._pool or worker_process(_initialise)
        return self._pool.submit(_encode, model, catalog).result()


def _initialise() -> None:
    """Give way to the service, leave Ctrl-C to it, and keep out of its log."""
    os.environ.update(TQDM_DISABLE="1")
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _encode(model: str, catalog: Catalog) -> Floats:
    from newcomer.data.text import with_text

    text = with_text(Dataset(catalog), model).catalog.text
    assert text is not None
    return text.items
