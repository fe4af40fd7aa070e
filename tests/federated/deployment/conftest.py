import socket

import pytest

from federated.deployment.loopback import Loopback
from planted import planted


@pytest.fixture
def closed_address():
    """Its port is held, so that no other program can be there, and nothing listens on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def loopback(tmp_path):
    """Makes a federation of simulated users, and stops the commands that it started."""
    made = []

    def make(nodes=2, users=48, dataset=None):
        made.append(Loopback(tmp_path, dataset or planted(users, 40, rated=True), nodes))
        return made[-1]

    yield make
    for federation in made:
        for process in federation.processes:
            process.kill()
