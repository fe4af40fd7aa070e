"""The service under load, with few stored events and with many, and then its operations.

python benchmarks/service.py MODEL [--state URL] [--rate 200] [--seconds 60] [--stored N N]
"""

import argparse
import asyncio
import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import numpy as np
import psutil

import newcomer
from service_traffic import Request, Traffic

WRITING = 0.1
CALLERS = 8
RELAYED = 30


class Replica(NamedTuple):
    http: aiohttp.ClientSession
    process: psutil.Process
    log: Path

    async def send(self, request: Request) -> dict:
        route, body = request
        async with self.http.post(f"/v1/{route}", json=body, raise_for_status=True) as answer:
            return await answer.json()


@asynccontextmanager
async def served(model: Path, state: str) -> AsyncIterator[Replica]:
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w") as log:
        command = [Path(sys.executable).with_name("newcomer"), "serve", model, "--state", state]
        # An empty cache, so that new text is really encoded.
        environment = os.environ | {"NEWCOMER_CACHE": scratch, "NEWCOMER_API_KEY": ""}
        start = time.perf_counter()
        with psutil.Popen(
            [*command, "--port", "0"], stdout=subprocess.PIPE, stderr=log, env=environment
        ) as process:
            try:
                if not (ready := process.stdout.readline().decode()):
                    sys.exit(Path(log.name).read_text())
                print(f"A replica starts in {time.perf_counter() - start:.1f} s")
                async with aiohttp.ClientSession(ready.split()[2]) as http:
                    yield Replica(http, process, Path(log.name))
            finally:
                process.terminate()


async def steady(
    replica: Replica, traffic: Traffic, rate: int, seconds: int, is_over: Callable[[], bool] = bool
) -> None:
    """Requests leave at random moments, answered or not, and are timed from when they were due."""
    count, times = round(rate / (1 - WRITING) * seconds), defaultdict(list)
    requests = [traffic.draw(WRITING) for _ in range(count)]
    moments = np.sort(traffic.rng.uniform(0, seconds, count))

    async def timed(request: Request, due: float) -> None:
        await replica.send(request)
        times[request[0]].append(1000 * (time.perf_counter() - due))

    start, used = time.perf_counter(), processor_seconds(replica)
    async with asyncio.TaskGroup() as tasks:
        for n, (request, due) in enumerate(zip(requests, start + moments, strict=True)):
            if n % 100 == 0 and is_over():
                break
            await asyncio.sleep(due - time.perf_counter())
            tasks.create_task(timed(request, due))
    took = time.perf_counter() - start
    for route, taken in sorted(times.items(), key=lambda pair: -len(pair[1])):
        median, slow, worst = np.percentile(taken, [50, 99, 100])
        print(
            f"  {route}: {len(taken) / took:.1f} a second, {median:.1f} ms at the median, "
            f"{slow:.1f} ms at 99%, {worst:.0f} ms at worst"
        )
    own, text, callers, others = (processor_seconds(replica) - used) / took
    print(
        f"  cores busy for {took:.0f} s: {own:.2f} serving, {text:.2f} encoding text, "
        f"{callers:.2f} calling, and {others:.2f} with anything else"
    )
    own, *children = (each.memory_info().rss / 1e6 for each in family_of(replica))
    print(f"  memory: {own:.0f} MB, and {sum(children):.0f} MB for the text model")


def family_of(replica: Replica) -> list[psutil.Process]:
    return [replica.process, *replica.process.children()]


def processor_seconds(replica: Replica) -> np.ndarray:
    """So far: the service's, its children's, this program's, and all other programs'."""
    own, *children = (sum(each.cpu_times()[:2]) for each in family_of(replica))
    ours, machine = [own, sum(children), time.process_time()], psutil.cpu_times()
    return np.array([*ours, machine.user + machine.nice + machine.system - sum(ours)])


async def flat_out(replica: Replica, traffic: Traffic, count: int) -> None:
    requests = [traffic.draw(WRITING) for _ in range(count)]
    lists = sum(route == "recommend" for route, _ in requests)

    async def caller() -> None:
        while requests:
            await replica.send(requests.pop())

    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    rate = lists / (time.perf_counter() - start)
    print(f"  {CALLERS} callers flat out: {rate:.0f} lists a second")


async def relay(one: Replica, other: Replica, traffic: Traffic) -> None:
    """From the answer to a stranger's first event, until the other has a personal list for them."""
    lags = []
    for n in range(RELAYED):
        await asyncio.sleep(traffic.rng.uniform(0, 0.2))
        await one.send(("events", {"events": [traffic.event(user := f"relayed-{n}")]}))
        start = time.perf_counter()
        while not (await other.send(("recommend", {"user": user})))["personal"]:
            await asyncio.sleep(0.005)
        lags.append(1000 * (time.perf_counter() - start))
    print(f"  it has the other's event in {np.median(lags):.0f} ms, and {max(lags):.0f} at worst")


async def measure(given: argparse.Namespace, model: Path, state: str) -> None:
    traffic, stored = Traffic(newcomer.load(model).dataset), 0
    # This process's own pauses would be laid to the service.
    gc.disable()
    async with served(model, state) as replica:
        for events in given.stored:
            for request in traffic.past(events - stored):
                await replica.send(request)
            if not stored:
                print("While the first new text starts the text model")
                listing = asyncio.create_task(replica.send(traffic.new_item()))
                await steady(replica, traffic, given.rate, 180, listing.done)
            print(f"{(stored := events):,} stored events")
            await steady(replica, traffic, given.rate, given.seconds)
            await flat_out(replica, traffic, 10 * given.rate)

        print("While the model file is replaced")
        model.touch()
        await steady(
            replica, traffic, given.rate, 180, lambda: "replaced" in replica.log.read_text()
        )
        async with served(model, state) as other:
            await relay(replica, other, traffic)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="a model whose lists are personal")
    parser.add_argument("--state", help="an empty PostgreSQL database, in place of SQLite")
    parser.add_argument("--rate", type=int, default=200, help="lists a second")
    parser.add_argument("--seconds", type=int, default=60, help="for each number of events")
    parser.add_argument("--stored", type=int, nargs="+", default=[100_000, 1_000_000])
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        model = shutil.copyfile(given.model, Path(scratch, "model"))
        asyncio.run(measure(given, model, given.state or f"{model}.state"))


if __name__ == "__main__":
    main()
