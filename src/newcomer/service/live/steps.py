"""How far each worker has written, in memory that all of a replica's workers share."""

import multiprocessing
from collections.abc import MutableSequence
from threading import Lock
from typing import Literal, TypeAlias, get_args

import sqlalchemy as sql

from newcomer.service.store import schema

JOURNALS = (schema.items, schema.people)
# A write is in the store, and later it counts in its own worker's lists and is answered.
Stage: TypeAlias = Literal["committed", "answered"]
_COLUMNS = [(journal, stage) for journal in JOURNALS for stage in get_args(Stage)]


class WrittenSteps:
    """One `worker`'s view of a `table`. Each changes only its own row, so none needs another."""

    def __init__(self, table: MutableSequence[int], worker: int) -> None:
        self._table, self._worker, self._lock = table, worker, Lock()

    @staticmethod
    def new_table(workers: int) -> MutableSequence[int]:
        table: MutableSequence[int] = multiprocessing.RawArray("q", workers * len(_COLUMNS))
        return table

    def publish(self, journal: sql.Table, stage: Stage, step: int) -> None:
        cell = self._worker * len(_COLUMNS) + _COLUMNS.index((journal, stage))
        with self._lock:
            self._table[cell] = max(self._table[cell], step)

    def of_others(self, journal: sql.Table, stage: Stage) -> int:
        steps = self._table[_COLUMNS.index((journal, stage)) :: len(_COLUMNS)]
        del steps[self._worker]
        return max(steps, default=0)
