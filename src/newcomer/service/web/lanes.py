"""Threads for each kind of work, so that no kind waits for another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from newcomer.core.errors import collected_warnings
from newcomer.service.store.database import UnavailableError
from newcomer.service.web.answers import few

Result = TypeVar("Result")


class Lane:
    """Work that is not done within `patience` seconds is given up, though it may yet finish."""

    def __init__(self, threads: int, patience: float | None = None) -> None:
        self._pool, self._patience = ThreadPoolExecutor(threads), patience

    async def run(self, work: Callable[[], Result]) -> tuple[Result, list[str]]:
        """The result, and what the work warned of."""

        def heard() -> tuple[Result, list[str]]:
            with collected_warnings() as warnings:
                return work(), few(warnings)

        try:
            async with asyncio.timeout(self._patience):
                return await asyncio.get_running_loop().run_in_executor(self._pool, heard)
        except TimeoutError:
            raise UnavailableError(f"the write took more than {self._patience} seconds") from None


class Lanes:
    def __init__(self) -> None:
        self.similar, self.page = Lane(2), Lane(2)
        # Writes take turns in the database anyway.
        self.people = Lane(1, patience=8)
        self.items = Lane(2, patience=60)
        # The first text may have to wait for the text model to be downloaded.
        self.texts = Lane(2, patience=600)
