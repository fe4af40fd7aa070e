"""What came of each refit. The latest are kept in the store, for every replica to read."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NamedTuple

from newcomer.core.errors import InputError
from newcomer.service.store.database import UnavailableError
from newcomer.service.store.store import Store

_NAME, _FORMAT, _MOST = "refits", 1, 200


class Refit(NamedTuple):
    """`time` is when it ended. With a test, the scores are by `metric`, over so many `users`."""

    outcome: Literal["passed", "untested", "worse", "superseded", "failed"]
    message: str
    metric: str | None = None
    users: int = 0
    old_score: float | None = None
    new_score: float | None = None
    time: float = 0
    seconds: float = 0

    @property
    def is_written(self) -> bool:
        return self.outcome in ("passed", "untested")


def read_refits(store: Store) -> list[Refit]:
    """Oldest first."""
    stored = store.get(_NAME)
    return [Refit(**each) for each in json.loads(stored)["refits"]] if stored else []


def recorded(store: Store, work: Callable[[], Refit]) -> Refit:
    """Do a refit and record it, also if it fails."""
    start = time.monotonic()

    def record(refit: Refit) -> Refit:
        refit = refit._replace(time=time.time(), seconds=time.monotonic() - start)
        with suppress(UnavailableError):
            refits = [each._asdict() for each in (*read_refits(store), refit)]
            store.put(_NAME, json.dumps({"format": _FORMAT, "refits": refits[-_MOST:]}).encode())
        return refit

    try:
        return record(work())
    except Exception as error:
        cause = error.cause if isinstance(error, InputError) else str(error) or type(error).__name__
        record(
            Refit("failed", f"The refit failed, and the old model goes on: {cause.rstrip('.')}.")
        )
        raise
