import asyncio
import threading
from types import SimpleNamespace

import pytest

from newcomer.service.store.database import UnavailableError
from newcomer.service.web import executors
from newcomer.service.web.executors import LONGEST_IN_LOOP, MOST_WAITING, Batcher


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


def test_work_stays_on_the_event_loop_only_while_it_is_short(monkeypatch):
    spent, short, long = [], LONGEST_IN_LOOP / 2, 2 * LONGEST_IN_LOOP
    monkeypatch.setattr(executors, "time", SimpleNamespace(thread_time=lambda: sum(spent)))

    def is_in_loop(seconds):
        spent.extend(seconds)
        return [threading.current_thread() is threading.main_thread()]

    async def one_by_one(in_loop):
        batches = Batcher(is_in_loop, largest=1, in_loop=in_loop)
        return [await batches.run(seconds) for seconds in (short, short, long, long, short, short)]

    assert asyncio.run(one_by_one(in_loop=True)) == [False, True, True, False, False, True]
    assert not any(asyncio.run(one_by_one(in_loop=False)))
