import asyncio
import threading

import pytest

from newcomer.service.store.database import UnavailableError
from newcomer.service.web.executors import MOST_WAITING, Batcher


def test_those_that_wait_go_together_and_one_too_many_is_refused():
    busy, free, sizes = threading.Event(), threading.Event(), []

    def doubled(numbers):
        busy.set()
        free.wait(60)
        sizes.append(len(numbers))
        return [2 * number for number in numbers]

    async def crowd():
        batches = Batcher(doubled, largest=MOST_WAITING - 1)
        first = asyncio.create_task(batches.run(-1))
        await asyncio.to_thread(busy.wait)
        waiting = [asyncio.create_task(batches.run(n)) for n in range(MOST_WAITING)]
        with pytest.raises(UnavailableError):
            await asyncio.create_task(batches.run(0))
        free.set()
        return [*await asyncio.gather(first, *waiting), await batches.run(MOST_WAITING)]

    assert asyncio.run(crowd()) == [2 * n for n in range(-1, MOST_WAITING + 1)]
    assert sizes == [1, MOST_WAITING - 1, 1, 1]
