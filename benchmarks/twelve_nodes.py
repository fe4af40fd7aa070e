"""Real nodes against `fit` at the same epsilon, with two nodes killed on the way.

    python benchmarks/twelve_nodes.py SOURCE [--model private] [--epsilon 8] [--fits 3]

The server and each node are commands of their own, on loopback. A relay counts each node's bytes on
the wire. One node is killed for good as it begins its upload for the second round, and another for
the third. Every fifth user is kept out of training, to measure NDCG@20.
It fails if the nodes reach under 97% of the fits' mean, or one moves 50 MB.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import newcomer
from newcomer.core.dataset import Dataset
from newcomer.data.reading import read
from newcomer.data.writing import write_folder
from newcomer.federated.deployment.keys import make_keys
from newcomer.federated.privacy.datasets import with_catalog, without_people
from newcomer.training.splits import Episodes, cut_histories

FEDERATE = [sys.executable, "-m", "newcomer", "federate"]
SHOWN = (0, 1, 3, 5, 10, 0.8)
LEAST_QUALITY, MOST_BYTES = 0.97, 50e6


class Relay:
    """Passes one node's connections on to the server. `sending` is called as it sends."""

    def __init__(self, server_port: int, sending: Callable[[], None]) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.up = self.down = 0
        self._server_port, self._sending = server_port, sending
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            node, _ = self.listener.accept()
            try:
                server = socket.create_connection(("127.0.0.1", self._server_port))
            except OSError:
                node.close()
                continue
            for ends in ((node, server, True), (server, node, False)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source: socket.socket, sink: socket.socket, is_up: bool) -> None:
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                if is_up:
                    self.up += len(piece)
                    self._sending()
                else:
                    self.down += len(piece)
                sink.sendall(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Node:
    """It is killed as it begins an upload, if it has made `lasts` before."""

    def __init__(self, home: Path, port: int, epsilon: float, lasts: int | None) -> None:
        self._shares, self._lasts = home.with_suffix(".state") / "shares", lasts
        self._charges, self._memory = set(), home.with_suffix(".state") / "memory"
        self.relay = Relay(port, self._sending)
        flags = [f"--key={home.parent}/keys/{home.name}.key", f"--state={self._shares.parent}"]
        flags += [f"--server=https://127.0.0.1:{self.relay.listener.getsockname()[1]}"]
        flags += [f"--epsilon={epsilon}", f"--out={home}.model", "--wait=3600"]
        with home.with_suffix(".log").open("wb") as log:
            self.process = subprocess.Popen(
                [*FEDERATE, "node", home, *flags], stdout=log, stderr=log
            )

    def _sending(self) -> None:
        """A node writes its state anew before each upload."""
        if self._lasts is not None and self._shares.exists():
            self._charges.add(self._memory.stat().st_mtime_ns)
            if len(self._charges) > self._lasts:
                self.process.kill()


def federate(folder: Path, dataset: Dataset, given: argparse.Namespace) -> list[Node]:
    make_keys(folder / "keys", given.nodes)
    write_folder(without_people(dataset), folder / "catalogue")
    (folder / "catalogue" / "interactions.csv").unlink()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = [f"--keys={folder}/keys", f"--out={folder}/model", f"--port={port}", "--deadline=900"]
    flags += [f"--model={given.model}", f"--text-model={given.text_model}"]
    nodes, lasts = [], {1: 1, 2: 2}
    with ExitStack() as stack:
        server = subprocess.Popen([*FEDERATE, "server", folder / "catalogue", *flags])
        stack.callback(server.kill)
        for n, users in enumerate(np.array_split(np.arange(len(dataset.users)), given.nodes), 1):
            write_folder(dataset.take_users(users), home := folder / f"node-{n}")
            nodes.append(Node(home, port, given.epsilon, lasts.get(n)))
            stack.callback(nodes[-1].process.kill)
        for n, node in enumerate(nodes, 1):
            if node.process.wait() != (-9 if n in lasts else 0):
                sys.exit((folder / f"node-{n}.log").read_text())
    print((folder / f"node-{given.nodes}.log").read_text())
    return nodes


def quality(model: newcomer.Recommender, newcomers: Dataset) -> float:
    """The geometric mean over the lengths of history that are `SHOWN`."""
    catalog = model.dataset.catalog
    likes, items = with_catalog(newcomers, catalog).profiles.likes, np.arange(len(catalog))
    episodes = (Episodes.of(likes, cut_histories(likes, shown), items) for shown in SHOWN)
    return geometric_mean(float(each.ndcg(model.scorer).mean()) for each in episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--model", default="private")
    parser.add_argument("--text-model", default="none")
    parser.add_argument("--epsilon", type=float, default=8)
    parser.add_argument("--nodes", type=int, default=12)
    parser.add_argument("--fits", type=int, default=3)
    given = parser.parse_args()
    dataset = read([given.source])
    everyone = np.arange(len(dataset.users))
    trained, newcomers = (
        dataset.take_users(u) for u in (everyone[everyone % 5 > 0], everyone[::5])
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        nodes = federate(folder, trained, given)
        real = quality(newcomer.load(folder / f"node-{given.nodes}.model"), newcomers)
        up, down = (max(getattr(node.relay, way) for node in nodes) for way in ("up", "down"))
        print(f"The busiest node sent {up / 1e6:.1f} MB and got {down / 1e6:.1f} MB.")
        print(f"Nodes: {real:.4f}", flush=True)
        write_folder(trained, folder / "all")
        spec = f"{given.model}{',' if ':' in given.model else ':'}epsilon={given.epsilon}"
        text_model = None if given.text_model == "none" else given.text_model
        fits = [
            quality(newcomer.fit(folder / "all", model=spec, text_model=text_model), newcomers)
            for _ in range(given.fits)
        ]
    ratio = real / np.mean(fits)
    print(f"Fits: {', '.join(f'{each:.4f}' for each in fits)}. Ratio: {ratio:.3f}")
    if ratio < LEAST_QUALITY or up + down >= MOST_BYTES:
        sys.exit("The nodes fell short.")


if __name__ == "__main__":
    main()
