"""A whole federation on loopback: a server and its nodes, each a process with its own folder."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog, Table
from newcomer.core.cpus import thread_count, thread_variables
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.fingerprint import fingerprint
from newcomer.data.writing import write_folder
from newcomer.federated.deployment.keys import make_keys
from newcomer.federated.deployment.processes import stop
from newcomer.federated.deployment.status import note
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.base import FederatedModel
from newcomer.federated.privacy.datasets import without_people
from newcomer.recommender.recommender import Recommender, load

_RESTARTS, _POLL_SECONDS, _EXIT_SECONDS = 3, 0.2, 5
_STAMP = "demo-of"


class DemoFailedError(Exception):
    """The server has said why, and ended with this status."""


@dataclass
class _DemoProcess:
    """Without a `log`, what it says is shown."""

    command: list[str]
    log: Path | None
    threads: int
    restarts: int = 0

    def start(self) -> None:
        environment = os.environ | thread_variables(self.threads)
        with (self.log or Path(os.devnull)).open("wb") as log:
            self.process = subprocess.Popen(
                self.command,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log if self.log else None,
            )

    def status(self) -> int | None:
        """One that was killed is started again, and resumes."""
        status = self.process.poll()
        if status is not None and status < 0 and self.restarts < _RESTARTS:
            self.restarts += 1
            self.start()
            return None
        return status


@dataclass(frozen=True)
class DemoFederation:
    """`program` starts the `newcomer` command. The flags are those that are the user's choice."""

    program: Sequence[str]
    nodes: int
    server_flags: Sequence[str]
    node_flags: Sequence[str]
    noisy: bool

    def run(self, dataset: Dataset, model: FederatedModel, out: Path) -> Recommender:
        """Its folder is removed, unless the run is interrupted: then it is resumed from there."""
        folder = out.with_name(f"{out.name}.demo")
        self._prepare(dataset, model, folder)
        note(f"The server and every node run on this machine's loopback, with files in {folder}.")
        try:
            self._watch(*self._members(folder))
        except (InputError, DemoFailedError):
            shutil.rmtree(folder)
            raise
        recommender = load(folder / "model")
        recommender.save(out)
        shutil.rmtree(folder)
        return recommender

    def _prepare(self, dataset: Dataset, model: FederatedModel, folder: Path) -> None:
        clients = model.public(dataset).feedback.events(dataset.profiles).lengths.nonzero()[0]
        if self.nodes > len(clients):
            cause = f"there are {self.nodes} nodes, and only {len(clients)} users to learn from"
            raise InputError(cause, "Give fewer --nodes, or more data.")
        stamp = fingerprint([dataset, self.nodes, [*self.server_flags], [*self.node_flags]])
        if (folder / _STAMP).is_file():
            if (folder / _STAMP).read_text() == stamp:
                return
            shutil.rmtree(folder)
        elif folder.exists():
            raise InputError("is in the way", "Remove it, or choose another --out.", folder)
        folder.mkdir(0o700)
        (folder / _STAMP).touch()
        make_keys(folder / "keys", self.nodes)
        write_folder(without_people(dataset), folder / "catalogue")
        (folder / "catalogue" / "interactions.csv").unlink()
        items = dataset.catalog.items
        bare = Catalog(items, Table(len(items)))
        for number, users in enumerate(self._shares(dataset, clients), 1):
            write_folder(
                replace(dataset.take_users(users), catalog=bare), folder / f"node-{number}"
            )
        (folder / _STAMP).write_text(stamp)

    def _shares(self, dataset: Dataset, clients: Ints) -> list[Ints]:
        """Runs of the users, so that each has the draws that `fit` gives it.

        With noise they go by id, or one user's leaving would move others to another node.
        """
        if not self.noisy:
            return np.array_split(clients, self.nodes)
        homes = ClientRng.by_id(0, dataset.users).child("node").keys % self.nodes
        return [np.flatnonzero(homes == node) for node in range(self.nodes)]

    def _members(self, folder: Path) -> list[_DemoProcess]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder, threads = folder.absolute(), max(thread_count() // self.nodes, 1)
        server = [f"{folder}/catalogue", f"--keys={folder}/keys", f"--out={folder}/model"]
        server += [f"--port={port}", f"--quorum={self.nodes}", *self.server_flags]
        members = [_DemoProcess([*self.program, "federate", "server", *server], None, threads)]
        for home in (folder / f"node-{number}" for number in range(1, self.nodes + 1)):
            node = [str(home), f"--key={folder}/keys/{home.name}.key", f"--out={home}/model"]
            node += [f"--server=https://127.0.0.1:{port}", "--wait=3600", *self.node_flags]
            command = [*self.program, "federate", "node", *node]
            members.append(_DemoProcess(command, home / "log", threads))
        return members

    def _watch(self, server: _DemoProcess, *nodes: _DemoProcess) -> None:
        started = []
        try:
            for member in (server, *nodes):
                member.start()
                started.append(member)
            while (status := server.status()) is None:
                for node in filter(_DemoProcess.status, nodes):
                    with suppress(subprocess.TimeoutExpired):
                        raise DemoFailedError(server.process.wait(_EXIT_SECONDS))
                    raise _failure_of(node)
                time.sleep(_POLL_SECONDS)
            if status:
                raise DemoFailedError(status)
        finally:
            stop(*(member.process for member in started))


def _failure_of(node: _DemoProcess) -> InputError:
    lines = node.log.read_text(errors="replace").splitlines() if node.log else []
    said = lines[-1].removeprefix("Error: ") if lines else "It may have run out of memory."
    return InputError("a node has stopped", said)
