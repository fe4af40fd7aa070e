"""Fits and lists on a real scheduler and real workers, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import LocalCluster

import newcomer
from command import rows_in, run
from newcomer.cluster import dask_workers
from newcomer.cluster.dask_workers import DaskWorkers, connected
from newcomer.core.errors import InputError

pytestmark = pytest.mark.slow

HOST = "127.0.0.1"
FIT = {"text_model": None, "fast": True}


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("parts"), np.random.default_rng(0)
    users = rng.integers(200, size=2400)
    log = pl.DataFrame({"user": users, "item": users % 4 + 4 * rng.integers(20, size=len(users))})
    log[:800].write_csv(folder / "part-0.csv")
    log[800:1600].write_parquet(folder / "part-1.parquet")
    log[1600:].write_parquet(folder / "part-2.parquet")
    return folder


@pytest.fixture
def scheduler():
    """With no workers."""
    options = {"dashboard_address": f"{HOST}:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=0, host=HOST, **options) as cluster:
        yield cluster


@contextmanager
def worker_of(scheduler, folder, **variables):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    command += [f"--host={HOST}", f"--dashboard-address={HOST}:0", "--no-dashboard", "--no-nanny"]
    command += ["--nthreads=1", f"--local-directory={folder}"]
    with subprocess.Popen(command, env=os.environ | variables, cwd=folder) as worker:
        try:
            yield worker
        finally:
            worker.kill()


def dies_once(mark, task, *arguments):
    if not mark.exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return task(*arguments)


def test_a_killed_worker_costs_time_and_not_the_model(parts, tmp_path, monkeypatch):
    call, mark = DaskWorkers._call, tmp_path / "killed"
    monkeypatch.syspath_prepend(Path(__file__).parent)
    from test_dask_workers import dies_once

    def with_a_death(workers, task, *arguments):
        is_mid_fit = "_normal" in repr(task)
        return call(workers, partial(dies_once, mark, task) if is_mid_fit else task, *arguments)

    monkeypatch.setattr(DaskWorkers, "_call", with_a_death)
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    fits = newcomer.fit(parts, cluster="local:2", **FIT), newcomer.fit(parts, **FIT)
    assert mark.exists()
    assert not [*scratch.glob("newcomer-*")]
    assert fits[0].dataset.users == fits[1].dataset.users
    scores = (each.scorer.score(each.dataset.profiles, np.arange(80)) for each in fits)
    np.testing.assert_allclose(*scores, atol=0.02)


def test_the_commands_on_a_scheduler_s_address(parts, tmp_path, scheduler, monkeypatch):
    on_cluster, model = ("--cluster", scheduler.scheduler_address), tmp_path / "model"
    monkeypatch.chdir(parts.parent)
    with worker_of(scheduler, tmp_path):
        run("fit", parts.name, "--fast", "--text-model", "none", "--out", model, *on_cluster)
        everyone = "recommend", model, "--all", "--exclude", "0", "--explain", "-k", 2, "--out"
        run(*everyone, tmp_path / "there.csv", *on_cluster)
    run(*everyone, tmp_path / "here.csv")
    _, *rows = rows_in(tmp_path / "there.csv")
    assert rows == rows_in(tmp_path / "here.csv")[1:]
    assert len(rows) == 400
    assert np.mean([int(user) % 4 == int(item) % 4 for user, item, *_ in rows]) > 0.95


def test_a_local_cluster_listens_on_loopback_alone_and_serves_no_page(tmp_path):
    import httpx

    before = set(psutil.Process().children())
    with connected("local:1", tmp_path) as workers:
        (worker,) = set(psutil.Process().children()) - before
        sockets = [*worker.net_connections(), *psutil.Process().net_connections()]
        assert {each.laddr.ip for each in sockets} == {HOST}
        info = workers._client.scheduler_info()
        assert info["address"].startswith("tls://")
        for server in (info, *info["workers"].values()):
            for page in ("status", "health", "metrics"):
                url = f"http://{HOST}:{server['services']['dashboard']}/{page}"
                assert httpx.get(url, trust_env=False).status_code == 404
    assert not worker.is_running()


def test_a_worker_with_another_release_is_named(parts, tmp_path, scheduler):
    other = shutil.copytree(Path(newcomer.__file__).parent, tmp_path / "other" / "newcomer")
    (other / "added.py").write_text("LATER = True\n")
    with (
        worker_of(scheduler, tmp_path, PYTHONPATH=str(other.parent)),
        pytest.raises(InputError, match=r"the worker tcp://.* has newcomer .* same release"),
    ):
        newcomer.fit(parts, cluster=scheduler.scheduler_address, **FIT)


def test_a_scheduler_that_goes_away_is_an_error(tmp_path, scheduler):
    with (
        worker_of(scheduler, tmp_path),
        connected(scheduler.scheduler_address, tmp_path) as workers,
    ):
        with pytest.raises(InputError, match="under the same paths"):
            workers.run(Path.read_bytes, tmp_path / "on another machine")
        scheduler.loop.call_later(1, scheduler.scheduler.close)
        with pytest.raises(InputError, match="was lost"):
            workers.run(time.sleep, 100)


def test_a_scheduler_with_no_workers_is_an_error(parts, scheduler, monkeypatch):
    monkeypatch.setattr(dask_workers, "WORKERLESS_SECONDS", 0)
    with pytest.raises(InputError, match="has had no worker"):
        newcomer.fit(parts, cluster=scheduler.scheduler_address, **FIT)


def test_an_address_at_which_nothing_listens_is_an_error(parts, monkeypatch):
    monkeypatch.setattr(dask_workers, "CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind((HOST, 0))
        with pytest.raises(InputError, match="no Dask scheduler answers at"):
            newcomer.fit(parts, cluster=f"tcp://{HOST}:{ours.getsockname()[1]}", **FIT)


@pytest.mark.parametrize("cluster", ["local", "local:0", "local:two", "", "no port"])
def test_what_is_no_address_is_an_error(parts, cluster):
    with pytest.raises(InputError, match="--cluster cannot be"):
        newcomer.fit(parts, cluster=cluster, **FIT)
