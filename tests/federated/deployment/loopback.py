"""A federation on loopback: a real server, and real nodes."""

import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import newcomer
from command import NEWCOMER
from newcomer.data.reading import read
from newcomer.data.writing import write_folder
from newcomer.federated.deployment.flower.connection import ServerConnection
from newcomer.federated.deployment.keys import NodeKey, ServerKeys, make_keys
from newcomer.federated.deployment.messages import RunConfig, ServerMessage
from newcomer.federated.deployment.node import FederatedNode, run_node
from newcomer.federated.deployment.policy import PrivacyPolicy, Protection
from newcomer.federated.deployment.server import NetworkOptions, RunOptions, group_of, run_server
from newcomer.federated.privacy.datasets import read_catalogue, read_declared, without_people
from newcomer.models.spec import build_model
from newcomer.storage.tensor_file import read_arrays

# Seconds. Nothing takes this long unless it hangs.
PATIENCE = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end, "It did not come about."
        time.sleep(0.02)


def in_thread(work, *arguments):
    """A pool's threads would keep a failed test from ending."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def assert_same_parameters(path, other):
    ours, theirs = read_arrays(path)[1], read_arrays(other)[1]
    names = [name for name in theirs if ":scorer" in name]
    assert names
    for name in names:
        np.testing.assert_allclose(ours[name], theirs[name], atol=2e-4, rtol=1e-3, err_msg=name)


@dataclass
class Meddling(ServerConnection):
    """`meddle(message, reply)` gives the reply that is sent."""

    meddle: object = None

    def serve(self, reply_to, is_done):
        super().serve(lambda sent: self.meddle(ServerMessage.decode(sent), reply_to(sent)), is_done)


class Process:
    """The command, in a process group of its own, so that all that it starts can be found."""

    def __init__(self, log, *arguments, **options):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [NEWCOMER, "federate", *map(str, arguments)],
                stdout=file,
                stderr=file,
                start_new_session=True,
                **options,
            )

    @property
    def said(self):
        return self._log.read_text()

    def says(self, words):
        wait_for(lambda: self.process.poll() is not None or words in self.said)
        assert words in self.said

    def ends(self, status=0):
        assert self.process.wait(PATIENCE) == status, self.said
        assert "Traceback" not in self.said
        assert not self.survivors()

    def survivors(self):
        found = []
        for process in psutil.process_iter(["status", "name"]):
            with suppress(ProcessLookupError):
                is_ours = os.getpgid(process.pid) == self.process.pid
                if is_ours and process.info["status"] != psutil.STATUS_ZOMBIE:
                    found.append(process.info["name"])
        return found

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()


class Loopback:
    """Node `n` has the `n`th run of the users. Server and nodes run in threads, or as commands."""

    def __init__(self, folder, dataset, nodes):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.nodes = nodes
        self.keys, self.out, self.data = folder / "keys", folder / "model", folder / "data"
        make_keys(self.keys, nodes)
        write_folder(dataset, self.data)
        write_folder(without_people(dataset), folder / "catalogue")
        (folder / "catalogue" / "interactions.csv").unlink()
        for n, users in enumerate(np.array_split(np.arange(len(dataset.users)), nodes), 1):
            write_folder(dataset.take_users(users), folder / f"data-{n}")

    def simulated(self, spec, task="ranking", sources=None):
        fitted = newcomer.fit(*sources or [self.data], model=spec, task=task, text_model=None)
        fitted.save(self.folder / "simulated")
        return self.folder / "simulated"

    def server(self, spec, task="ranking", quorum=None, deadline=PATIENCE, **flags):
        options = RunOptions(build_model(spec, task=task), "none", **flags)
        network = NetworkOptions(self.keys, "127.0.0.1", self.port, quorum, deadline)
        catalogue = read_catalogue(self.folder / "catalogue")
        running = in_thread(run_server, catalogue, options, network, self.out)
        wait_for(lambda: running.done() or self._is_listening())
        return running

    def node(self, n, epsilon=None, meddle=lambda _, reply: reply, key=None, host="127.0.0.1"):
        key, state = key or self.keys / f"node-{n}.key", self.folder / f"state-{n}"
        connection = Meddling(f"{host}:{self.port}", key, state, PATIENCE, meddle=meddle)
        protection = Protection(epsilon, trusts_server=not epsilon and self.nodes < 3)
        local = (read_declared if epsilon else read)([self.folder / f"data-{n}"])
        return in_thread(run_node, local, connection, protection, self.folder / f"model-{n}")

    def finish(self, *running):
        return [each.result(PATIENCE) for each in running]

    def server_command(self, spec, *flags):
        places = "--keys", self.keys, "--out", self.out, "--port", self.port
        model = "--model", spec, "--text-model", "none"
        return self.command("server", self.folder / "catalogue", *places, *model, *flags)

    def node_command(self, n, *flags):
        places = "--key", self.keys / f"node-{n}.key", "--out", self.folder / f"model-{n}"
        server = "--server", f"https://localhost:{self.port}", "--wait", PATIENCE
        if "--no-noise" in flags and self.nodes < 3:
            flags = *flags, "--trust-server"
        return self.command("node", self.folder / f"data-{n}", *places, *server, *flags)

    def command(self, *arguments, **options):
        log = self.folder / f"log-{len(self.processes)}"
        self.processes.append(Process(log, *arguments, **options))
        return self.processes[-1]

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def keys_for(nodes, quorum=None):
    """The group of a new folder, and its nodes' keys."""
    with tempfile.TemporaryDirectory() as folder:
        keys = {path.stem: NodeKey.read(path) for path in make_keys(Path(folder), nodes)}
        return group_of(ServerKeys.read(Path(folder)), quorum), keys


ALONE, _LONE_KEYS = keys_for(1)


class LoneNode(FederatedNode):
    """It adds all its own noise, if any, and shows its contribution before that is masked."""

    def __init__(self, local, folder, epsilon=None, name="node"):
        policy = PrivacyPolicy(folder, Protection(epsilon, trusts_server=not epsilon))
        super().__init__(local, name, _LONE_KEYS["node-1"], policy, folder / "model")

    def contribution(self, work):
        return self._work(self._joined[0], ServerMessage.decode(work.encode()))


def config_for(dataset, spec="fr-csu", task="ranking", run="a run", **settings):
    model = build_model(spec, task=task)
    settings = model.model_dump(mode="json") | settings
    return RunConfig(run, model.name, settings, without_people(dataset), 0.0, group=ALONE)
