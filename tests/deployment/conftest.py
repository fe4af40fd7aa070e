import pytest

from deployment.loopback import Loopback
from planted import planted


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
