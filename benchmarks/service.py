"""The service under load: latency, throughput and memory, with few stored events and with many.

python benchmarks/service.py MODEL [--state URL] [--rate 200] [--seconds 60] [--stored N N]
"""

import argparse
import asyncio
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import numpy as np
import psutil

import newcomer
from service_traffic import Request, Traffic

WRITING = 0.1
CALLERS = 8


@contextmanager
def served(model: Path, state: str | None) -> Iterator[tuple[str, psutil.Process]]:
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w") as log:
        command = [Path(sys.executable).with_name("newcomer"), "serve", model, "--port", "0"]
        command += ["--state", state or Path(scratch, "state")]
        # An empty cache, so that new text is really encoded.
        environment = os.environ | {"NEWCOMER_CACHE": scratch, "NEWCOMER_API_KEY": ""}
        with psutil.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment
        ) as service:
            try:
                if not (ready := service.stdout.readline()):
                    sys.exit(Path(log.name).read_text())
                yield ready.split()[2], service
            finally:
                service.terminate()


async def send(http: aiohttp.ClientSession, request: Request) -> None:
    route, body = request
    async with http.post(f"/v1/{route}", json=body, raise_for_status=True) as answer:
        await answer.read()


async def steady(http: aiohttp.ClientSession, traffic: Traffic, rate: int, seconds: int) -> None:
    """Requests leave at random moments, answered or not, and are timed from when they were due."""
    count, times = round(rate / (1 - WRITING) * seconds), defaultdict(list)
    requests = [traffic.draw(WRITING) for _ in range(count)]
    moments = np.sort(traffic.rng.uniform(0, seconds, count))

    async def timed(request: Request, due: float) -> None:
        await send(http, request)
        times[request[0]].append(1000 * (time.perf_counter() - due))

    start = time.perf_counter()
    async with asyncio.TaskGroup() as tasks:
        for request, due in zip(requests, start + moments, strict=True):
            await asyncio.sleep(due - time.perf_counter())
            tasks.create_task(timed(request, due))
    for route, taken in sorted(times.items(), key=lambda pair: -len(pair[1])):
        median, slow, worst = np.percentile(taken, [50, 99, 100])
        print(
            f"  {route}: {len(taken) / seconds:.1f} a second, {median:.1f} ms at the median, "
            f"{slow:.1f} ms at 99%, {worst:.0f} ms at worst"
        )


async def flat_out(http: aiohttp.ClientSession, traffic: Traffic, count: int) -> None:
    requests = [traffic.draw(WRITING) for _ in range(count)]
    lists = sum(route == "recommend" for route, _ in requests)

    async def caller() -> None:
        while requests:
            await send(http, requests.pop())

    start = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    print(
        f"  {CALLERS} callers flat out: {lists / (time.perf_counter() - start):.0f} lists a second"
    )


async def measure(given: argparse.Namespace, url: str, service: psutil.Process) -> None:
    traffic, stored = Traffic(newcomer.load(given.model).dataset), 0
    # This process's own pauses would be laid to the service.
    gc.disable()
    async with aiohttp.ClientSession(url) as http:
        for events in given.stored:
            for request in traffic.past(events - stored):
                await send(http, request)
            stored = events
            print(f"{events:,} stored events", flush=True)
            await steady(http, traffic, given.rate, given.seconds)
            await flat_out(http, traffic, 10 * given.rate)
            own, *others = (p.memory_full_info().pss for p in (service, *service.children()))
            print(
                f"  memory: {own / 1e6:.0f} MB, and {sum(others) / 1e6:.0f} MB for the text model"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path, help="as `benchmarks/blend.py --model FILE` leaves it")
    parser.add_argument("--state", help="an empty PostgreSQL database, in place of SQLite")
    parser.add_argument("--rate", type=int, default=200, help="lists a second")
    parser.add_argument("--seconds", type=int, default=60, help="for each number of events")
    parser.add_argument("--stored", type=int, nargs="+", default=[100_000, 1_000_000])
    given = parser.parse_args()
    with served(given.model, given.state) as (url, service):
        asyncio.run(measure(given, url, service))


if __name__ == "__main__":
    main()
