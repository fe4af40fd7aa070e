"""Several processes behind one port."""

import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from command import NEWCOMER


def workers_of(shop):
    def listens(child):
        with suppress(psutil.Error):
            return any(each.status == "LISTEN" for each in child.net_connections())

    return [*filter(listens, psutil.Process(shop.process.pid).children())]


@pytest.mark.slow
def test_every_worker_has_a_write_at_once_and_a_dead_one_is_replaced(launch, model):
    shop = launch("serve", model, "--workers", "2")
    # A new connection for each request, so that both workers answer.
    shop.http = httpx.Client(base_url=shop.url, headers={"Connection": "close"}, trust_env=False)
    shop.http.timeout = 120
    for n in range(20):
        shop.post("items", items=[{"item": f"new{n}", "genre": "scifi"}])
        shop.tell(f"user{n}", f"new{n}")
        assert shop.met(f"user{n}") == {f"new{n}"}
    first, _ = workers_of(shop)
    first.kill()
    shop.until(lambda: len({*workers_of(shop)} - {first}) == 2)
    assert shop.met("user0") == {"new0"}
    running = workers_of(shop)
    shop.close()
    assert shop.process.returncode == 0
    assert not any(worker.is_running() for worker in running)


@pytest.mark.slow
def test_a_worker_that_cannot_start_says_why(tmp_path):
    command = [NEWCOMER, "serve", tmp_path / "absent", "--workers", "2", "--port", "0"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert "cannot be read" in ended.stderr
