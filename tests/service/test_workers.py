"""Several processes behind one port."""

import os
import shutil
import subprocess
import time
from contextlib import closing, suppress

import httpx
import psutil
import pytest

import newcomer
from command import NEWCOMER
from newcomer.service.refit.records import read_refits
from newcomer.service.store.store import Store


def workers_of(shop):
    def listens(child):
        with suppress(psutil.Error):
            return any(each.status == "LISTEN" for each in child.net_connections())

    return [*filter(listens, psutil.Process(shop.process.pid).children())]


def on_any_worker(shop, key=None):
    """A new connection for each request, so that both workers answer."""
    headers = {"Connection": "close"} | ({"Authorization": f"Bearer {key}"} if key else {})
    shop.http = httpx.Client(base_url=shop.url, headers=headers, timeout=120, trust_env=False)
    return shop


@pytest.mark.slow
def test_every_worker_has_a_write_at_once_and_a_dead_one_is_replaced(launch, model):
    shop = on_any_worker(launch("serve", model, "--workers", "2"))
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


@pytest.mark.slow
def test_a_token_and_its_lists_are_good_on_every_worker(launch, quick_model, state):
    shop = launch("serve", quick_model, "--state", state, "--workers", "2", key="key")
    token = on_any_worker(shop, "key").post("tokens", user="ann")["token"]
    on_any_worker(shop, token)
    shown = []
    for _ in range(8):
        answer = shop.post("recommend", k=1)
        shown.append(answer["items"][0]["item"])
        shop.post("events", events=[{"item": shown[-1], "list": answer["list"]}])
        assert shown[-1] not in shop.ids(after=answer["list"])
        shop.post("recommend", 403, user="b1")
    assert on_any_worker(shop, "key").history("ann") == [*dict.fromkeys(shown)]
    assert sum(row["clicks"] for row in shop.post("report")["rows"]) == len(shown)


@pytest.mark.slow
def test_workers_refit_both_models_of_a_test_once_and_all_serve_them(
    launch, quick_model, state, tmp_path
):
    models = [shutil.copy(quick_model, tmp_path / name) for name in ("first", "second")]
    sender = launch("serve", models[0], "--state", state)
    sender.tell("ann", "s1")
    sender.close()
    os.utime(models[1], (time.time() - 7200,) * 2)
    flags = "--state", state, "--versus", models[1], "--workers", "2", "--refit", "1h"
    shop = on_any_worker(launch("serve", models[0], *flags))

    def has_changed_over():
        assert "s1" not in shop.ids(user="ann", k=100)
        return sum(line["message"] == "the model is replaced" for line in shop.log()) == 4

    shop.until(has_changed_over)
    assert all("ann" in newcomer.load(model).dataset.users for model in models)
    with closing(Store(state)) as store:
        shop.until(lambda: len(read_refits(store)) > 1)
        assert [each.message.partition(":")[0] for each in read_refits(store)] == [
            "first",
            "second",
        ]
