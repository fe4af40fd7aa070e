"""A scheduler and workers on this machine: on loopback alone, with keys, and with no dashboard."""

import logging
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Lock
from typing import Self

import dask
import distributed

from newcomer.core.cpus import thread_variables

_HOST = "127.0.0.1"
# Dask opens a port for HTTP even with no dashboard. With no routes, it serves nothing.
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class LocalCluster:
    """Each worker is a process that uses one core.

    Dask's own way to start them would run the caller's script again in each.
    """

    def __init__(self, count: int, folder: Path) -> None:
        self._count, self._folder, self._lock = count, folder, Lock()
        self._workers: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(_SETTINGS))
            # Whoever can reach a scheduler can run code, and other users can reach loopback.
            self._keys = distributed.Security.temporary()
            self._scheduler = distributed.LocalCluster(
                n_workers=0,
                host=_HOST,
                protocol="tls://",
                security=self._keys,
                dashboard_address=f"{_HOST}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(self._scheduler)
            stack.callback(self._end_workers)
            self._workers += [self._start_worker() for _ in range(self._count)]
            self.client = distributed.Client(self._scheduler, set_as_default=False)
            stack.enter_context(self.client)
            while len(self._scheduler.scheduler.workers) < self._count:
                if any(worker.poll() is not None for worker in self._workers):
                    said = (self._folder / "workers.log").read_text(errors="replace").strip()
                    raise ChildProcessError(f"a worker did not start: {said[-500:]}")
                time.sleep(0.02)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def revive(self) -> None:
        with self._lock:
            self._workers = [w if w.poll() is None else self._start_worker() for w in self._workers]

    def _start_worker(self) -> subprocess.Popen[bytes]:
        """It ends by itself when the scheduler does."""
        keys = self._keys
        files = {
            "ca-file": keys.tls_ca_file,
            "cert": keys.tls_worker_cert,
            "key": keys.tls_worker_key,
        }
        flags = [
            f"--host={_HOST}",
            f"--dashboard-address={_HOST}:0",
            "--no-dashboard",
            "--no-nanny",
        ]
        # Dask would count mapped files as memory in use, and pause.
        flags += ["--nthreads=1", "--memory-limit=0", f"--local-directory={self._folder}"]
        for name, content in files.items():
            if not (path := self._folder / f"{name}.pem").exists():
                path.write_text(content)
            flags.append(f"--tls-{name}={path}")
        settings = {
            f"DASK_{key.upper().replace('.', '__')}": repr(v) for key, v in _SETTINGS.items()
        }
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            self._scheduler.scheduler_address,
        ]
        with (self._folder / "workers.log").open("ab") as log:
            return subprocess.Popen(
                command + flags,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **thread_variables(1), **settings, **paths},
            )

    def _end_workers(self) -> None:
        for worker in self._workers:
            worker.kill()
            worker.wait()
