"""The service under load beside the release's, and with few stored events and with many.

The callers run on the same cores, so they speak HTTP by hand, which costs little.
"""

import asyncio
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import newcomer
from bench import Bench
from measuring import NEWCOMER, Result
from newcomer.service.store.changes import Event
from newcomer.service.store.store import Store
from service_traffic import Request, Traffic

WRITING, CALLERS, SECONDS = 0.1, 16, 10
FEW, MANY = 100_000, 10_000_000


class Served(NamedTuple):
    port: int
    process: psutil.Process
    log: Path
    start_seconds: float

    def run(self, requests: Sequence[Request], callers: int = 1, rate: float = 0) -> "Load":
        """Flat out, or else at random moments, each timed from when it was due."""
        return asyncio.run(_load(self.port, requests, callers, rate))


class Load(NamedTuple):
    seconds: float
    list_seconds: list[float]

    @property
    def lists_a_second(self) -> float:
        return len(self.list_seconds) / self.seconds

    @property
    def slow_list(self) -> float:
        return float(np.percentile(self.list_seconds, 99))


async def _load(port: int, requests: Sequence[Request], callers: int, rate: float) -> Load:
    waiting, times = [(route, _as_http(route, body)) for route, body in reversed(requests)], []
    connections = [await asyncio.open_connection("127.0.0.1", port) for _ in range(callers)]
    start, rng = time.perf_counter(), np.random.default_rng(0)
    moments = (
        (start + rng.exponential(1 / rate, len(waiting)).cumsum()).tolist()[::-1] if rate else []
    )

    async def call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while waiting:
            (route, sent), due = waiting.pop(), moments.pop() if rate else time.perf_counter()
            await asyncio.sleep(due - time.perf_counter())
            writer.write(sent)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"{route}: {body.decode()}")
            if route == "recommend":
                times.append(time.perf_counter() - due)
        writer.close()

    await asyncio.gather(*(call(*connection) for connection in connections))
    return Load(time.perf_counter() - start, times)


def _as_http(route: str, body: dict) -> bytes:
    text = json.dumps(body)
    headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(text)}"
    return f"POST /v1/{route} HTTP/1.1\r\n{headers}\r\n\r\n{text}".encode()


@contextmanager
def served(
    model: Path, *flags: str, environment: Mapping[str, str] = os.environ
) -> Iterator[Served]:
    command = [*NEWCOMER, "serve", model, "--state", f"{model}.state", "--port", "0", *flags]
    start, log = time.perf_counter(), model.with_suffix(".log")
    with (
        log.open("w") as errors,
        psutil.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=environment) as process,
    ):
        try:
            if not (ready := process.stdout.readline().decode()):
                raise RuntimeError(log.read_text())
            port = int(ready.split()[2].rpartition(":")[2])
            yield Served(port, process, log, time.perf_counter() - start)
        finally:
            process.terminate()


def _copy(bench: Bench, name: str, *, release: bool = False) -> Path:
    return Path(shutil.copyfile(bench.on_movielens(release=release), bench.scratch / name))


def serving(bench: Bench) -> Iterator[Result]:
    """Both get the same requests, after the same stored events."""
    traffic = Traffic(newcomer.load(bench.on_movielens()).dataset)
    past = [*traffic.past(FEW)]
    requests = [traffic.draw(WRITING) for _ in range(2000 * SECONDS)]
    warm_up, requests = requests[:300], requests[300:]
    old = _copy(bench, "released", release=True)
    with served(old, environment=bench.release_environment()) as service:
        service.run(past)
        count = round(SECONDS * len(warm_up) / service.run(warm_up, CALLERS).seconds)
        theirs = service.run(requests[:count], CALLERS)
    with served(_copy(bench, "served"), "--workers", "0") as service:
        taken = FEW / service.run(past).seconds
        service.run(warm_up, CALLERS)
        steady = service.run(requests[:count], CALLERS, rate=count / theirs.seconds)
        ours = service.run(requests[count : 4 * count], CALLERS)
    rates = f"{ours.lists_a_second:.0f} against {theirs.lists_a_second:.0f} a second"
    yield Result(
        "the service: lists a second", ours.lists_a_second / theirs.lists_a_second, 3, rates
    )
    name = "the service: 99th percentile at the release's top rate"
    yield Result.against(name, steady.slow_list, theirs.slow_list, 4)
    yield Result("the service: events in batches", taken / 10_000, 1, f"{taken:,.0f} a second")


def stored_events(bench: Bench, many: int = MANY) -> Iterator[Result]:
    """A service follows while this process writes to its store, as another replica would."""
    model, costs, stored = _copy(bench, "growing"), [], 0
    fitted = newcomer.load(model)
    traffic = Traffic(fitted.dataset)
    for size in (FEW, many):
        with served(model) as service, closing(Store(f"{model}.state")) as store:
            for _, body in traffic.past(size - stored):
                with store.writing() as transaction:
                    transaction.add_events([Event(**event) for event in body["events"]])
            _wait_until_read(service, traffic)
        with served(model) as service:
            service.run([traffic.draw(WRITING) for _ in range(1000)], CALLERS)
            megabytes, start = service.process.memory_info().rss / 1e6, time.perf_counter()
            # Another fit, as far as the service can tell, which has seen none of the events.
            fitted.adjusted(aversion=1 + size / many).save(model)
            while "the model is replaced" not in service.log.read_text():
                time.sleep(0.05)
            costs.append((megabytes, service.start_seconds, time.perf_counter() - start))
        stored = size
    for name, unit, few, more in zip(
        ("memory", "start", "change of model"), ("MB", "s", "s"), *costs, strict=True
    ):
        figures = f"{more:.3g} against {few:.3g} {unit}"
        yield Result(f"{many:,} stored events against {FEW:,}: {name}", 2 * few / more, 1, figures)


def _wait_until_read(service: Served, traffic: Traffic) -> None:
    """A write is answered once all before it have been read."""
    for _ in range(100):
        try:
            service.run([("events", {"events": [traffic.event("the last")]})])
        except RuntimeError:
            continue
        return
    raise RuntimeError(service.log.read_text()[-2000:])
