"""Keeping the served edition up with other replicas' writes, and with the model file."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from newcomer.core.errors import InputError
from newcomer.recommender.recommender import Recommender, load
from newcomer.service.live.edition import Edition
from newcomer.service.live.encoder import Encoder
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
# A database that takes this long to say what is new is as good as away.
_SILENT_SECONDS = 5


class Service:
    """A list reads `edition` and waits for nothing. A write must go on with `latest()`."""

    edition: Edition

    def __init__(self, model: Path, state: str) -> None:
        self._model, self._stamp, self._changeover = model, _stamp(model), threading.Lock()
        # The model comes first, so that a wrong path leaves no database behind.
        fitted = load(model)
        self.store, self.encoder = Store(state), Encoder()
        self._is_failing = False
        # Why the file that is now at the model's path is not served.
        self.refusal: str | None = None
        try:
            self._serve(fitted, gently=False)
        except UnavailableError as error:
            raise InputError(str(error), "Start again once it is back.") from error
        self._heard = time.monotonic()

    @property
    def database_is_up(self) -> bool:
        return not self._is_failing and time.monotonic() - self._heard < _SILENT_SECONDS

    def latest(self) -> Edition:
        """Whatever was committed before this call is in this edition or in any that follows."""
        with self._changeover:
            return self.edition

    @contextmanager
    def following(self) -> Iterator[None]:
        stopping = threading.Event()

        def repeat(task: Callable[[], None]) -> None:
            while not stopping.wait(_POLL_SECONDS):
                try:
                    with suppress(UnavailableError):
                        task()
                except Exception:
                    log.exception("a background task failed")

        for task in (self._follow_people, self._follow_items, self._follow_model):
            threading.Thread(target=repeat, args=[task], daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
            self.encoder.close()
            self.store.close()

    def _follow_people(self) -> None:
        try:
            self.edition.people_follower.catch_up()
        except UnavailableError as error:
            if not self._is_failing:
                log.error("the database is away", extra={"cause": str(error)})
            self._is_failing = True
        else:
            if self._is_failing:
                log.info("the database is back")
            self._is_failing, self._heard = False, time.monotonic()

    def _follow_items(self) -> None:
        self.edition.items_follower.catch_up()

    def _follow_model(self) -> None:
        """A file is tried once, unless it was the database that failed."""
        if (stamp := _stamp(self._model)) == self._stamp or not self.database_is_up:
            return
        try:
            self._serve(load(self._model), gently=True)
            self.refusal = None
            log.info("the model is replaced")
        except UnavailableError:
            raise
        except Exception as error:
            self.refusal = error.cause if isinstance(error, InputError) else repr(error)
            log.error("the model file is refused", extra={"cause": self.refusal})
        self._stamp = stamp

    def _serve(self, fitted: Recommender, *, gently: bool) -> None:
        edition = Edition(fitted, self.store, self.encoder)
        edition.catch_up(gently=gently)
        with self._changeover:
            edition.catch_up()
            self.edition = edition
        # A full collection would walk every stored person, while a list waits.
        gc.freeze()


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_ctime_ns
