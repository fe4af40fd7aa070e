"""The service under load beside the release's, and with few stored events and with many.

The callers run on the same cores, so they speak HTTP by hand, which costs little.
"""

import json
import os
import selectors
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import newcomer
from bench import Bench
from measuring import NEWCOMER, Result
from newcomer.core.dataset import digest
from newcomer.service.store import schema
from newcomer.service.store.changes import Event, to_json
from newcomer.service.store.store import Store
from service_traffic import Request, Traffic

WRITING, CALLERS, SECONDS = 0.1, 16, 10
FEW, MANY = 100_000, 10_000_000


class Served(NamedTuple):
    port: int
    process: psutil.Popen
    log: Path
    start_seconds: float

    def run(self, requests: Sequence[Request], callers: int = 1, rate: float = 0) -> "Load":
        """Flat out, or else at random moments, each timed from when it was due."""
        with ExitStack() as stack:
            address = "127.0.0.1", self.port
            free = [stack.enter_context(socket.create_connection(address)) for _ in range(callers)]
            return _load(stack.enter_context(selectors.SelectSelector()), free, requests, rate)

    def seconds_until(self, logged: str) -> float:
        start = time.perf_counter()
        while logged not in (log := self.log.read_text()):
            if '"level": "error"' in log or self.process.poll() is not None:
                raise RuntimeError(log[-2000:])
            time.sleep(0.02)
        return time.perf_counter() - start


class Load(NamedTuple):
    seconds: float
    list_seconds: list[float]

    @property
    def lists_a_second(self) -> float:
        return len(self.list_seconds) / self.seconds

    @property
    def slow_list(self) -> float:
        return float(np.percentile(self.list_seconds, 99))


def _load(
    busy: selectors.BaseSelector,
    free: list[socket.socket],
    requests: Sequence[Request],
    rate: float,
) -> Load:
    waiting = [(route, _as_http(route, body)) for route, body in reversed(requests)]
    gaps = np.random.default_rng(0).exponential(1 / rate if rate else 0, len(waiting))
    start, times = time.perf_counter(), []
    moments = (start + gaps.cumsum()).tolist()[::-1]
    while waiting or busy.get_map():
        while waiting and free and moments[-1] <= (now := time.perf_counter()):
            (route, sent), due, caller = waiting.pop(), moments.pop(), free.pop(0)
            caller.sendall(sent)
            busy.register(caller, selectors.EVENT_READ, (route, due if rate else now, bytearray()))
        patience = moments[-1] - time.perf_counter() if waiting and free else None
        for key, _ in busy.select(patience):
            caller, (route, due, answer) = key.fileobj, key.data
            if _has_answer(caller, answer):
                busy.unregister(caller)
                free.append(caller)
                if route == "recommend":
                    times.append(time.perf_counter() - due)
    return Load(time.perf_counter() - start, times)


def _has_answer(caller: socket.socket, answer: bytearray) -> bool:
    """Reads more of it."""
    answer += (more := caller.recv(1 << 16))
    head, gap, body = answer.partition(b"\r\n\r\n")
    is_whole = bool(gap) and len(body) >= int(head.partition(b"content-length:")[2].split()[0])
    if not more or (is_whole and not head.startswith(b"HTTP/1.1 200")):
        raise RuntimeError(f"the service answered {answer.decode()!r}")
    return is_whole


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
    """The latest `FEW` events are in no snapshot, which is the most that a start has to read."""
    model, costs = _copy(bench, "growing"), []
    fitted = newcomer.load(model)
    traffic = Traffic(fitted.dataset)
    for size in (FEW, many):
        if size > FEW:
            _store(model, traffic, size - 2 * FEW)
            with served(model) as service:
                completing = service.seconds_until("the live statistics are complete")
        _store(model, traffic, FEW)
        with served(model) as service:
            service.run([traffic.draw(WRITING) for _ in range(1000)], CALLERS)
            megabytes = service.process.memory_info().rss / 1e6
            # Another fit, as far as the service can tell, which has seen none of the events.
            fitted.adjusted(aversion=1 + size / many).save(model)
            changing = service.seconds_until("the model is replaced")
            costs.append((megabytes, service.start_seconds, changing))
        # And a third, which has no snapshot.
        fitted.adjusted(aversion=3).save(model)
    for name, unit, few, more in zip(
        ("memory", "start", "change of model"), ("MB", "s", "s"), *costs, strict=True
    ):
        figures = f"{more:.3g} against {few:.3g} {unit}"
        if name == "change of model":
            figures += f"; all older events count after {completing:.0f} s"
        yield Result(f"{many:,} stored events against {FEW:,}: {name}", 2 * few / more, 1, figures)


def _store(model: Path, traffic: Traffic, count: int) -> None:
    """Straight into the journal and with no receipts, in a tenth of the time that requests take."""
    change, subject_of = to_json(Event("bulk-%d", "%s", "%s")), cache(digest)
    insert = f"INSERT INTO {schema.people.name} (step, subject, change) VALUES (?, ?, ?)"
    with closing(Store(f"{model}.state")) as store, store.writing() as transaction:
        connection, step = transaction.connection, transaction.step
        for index in schema.people.indexes:
            index.drop(connection)
        for users, items in traffic.batches(count):
            rows = [
                (n, subject_of(user), change % (n, item, user))
                for n, (user, item) in enumerate(zip(users, items, strict=True), step + 1)
            ]
            connection.exec_driver_sql(insert, rows)
            step += len(rows)
        for index in schema.people.indexes:
            index.create(connection)
        connection.execute(schema.clock.update().values(last_step=step))
