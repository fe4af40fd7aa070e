"""`newcomer refit` and `serve --refit`."""

import os
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import newcomer
from command import NEWCOMER, run
from contents import contents_of, events_of
from newcomer.core.events import keys_of
from newcomer.models.knn import Knn
from newcomer.service.refit import files
from newcomer.service.refit.records import read_refits
from newcomer.service.store.store import Store
from shop import INTERACTIONS, SPACE, write_shop

SECRET = "forgotten-person"
SHELVES, PER_SHELF = 6, 10


def refits_in(state):
    with closing(Store(str(state))) as store:
        return read_refits(store)


def refit(model, *flags, status=0):
    return run("refit", model, "--state", f"{model}.state", "--out", model, *flags, status=status)


def holds(path, name):
    content = Path(path).read_bytes()
    return name.encode() in content or keys_of([name]).tobytes() in content


def fitted_shop(folder, model="session-knn"):
    rows = [*INTERACTIONS, (SECRET, "s1"), (SECRET, "c1")]
    fitted = newcomer.fit(
        write_shop(folder / "data", interactions=rows), model=model, text_model=None
    )
    shutil.rmtree(folder / "data")
    fitted.save(folder / "model")
    assert holds(folder / "model", SECRET)
    return folder / "model"


def shoppers(prefix, count, *, across=False):
    """Simulated: each likes five items of one shelf or, `across`, one place on five shelves."""
    rng = np.random.default_rng(count)
    return [
        {
            "user": f"{prefix}{n}",
            "item": f"i{m}-{n % PER_SHELF}" if across else f"i{n % SHELVES}-{m}",
        }
        for n in range(count)
        for m in rng.choice(SHELVES if across else PER_SHELF, 5, replace=False)
    ]


@pytest.fixture
def shelves(tmp_path):
    frames = newcomer.from_frames(pl.DataFrame(shoppers("old", 60)))
    newcomer.fit(frames, model="knn:neighbours=8").save(tmp_path / "model")
    return tmp_path / "model"


def while_fitting(monkeypatch, work):
    def fit(self, dataset, fit=Knn.fit):
        work(dataset)
        return fit(self, dataset)

    monkeypatch.setattr(Knn, "fit", fit)


def test_the_new_file_has_a_merged_history_once_and_nothing_of_the_forgotten(launch, tmp_path):
    model, out = fitted_shop(tmp_path, model=None), tmp_path / "out"
    shop = launch("serve", model)
    shop.tell("anon", "c2", "c3")
    shop.tell(SECRET, "c4")
    shop.post("users/merge", **{"from": "anon", "into": "a1"})
    shop.post("users/forget", user=SECRET)
    for source in (model, out):
        run("refit", source, "--state", f"{model}.state", "--out", out)
        events = events_of(newcomer.load(out).dataset)
        assert events["a1"] == [*SPACE[1:], "c2", "c3"]
        assert "anon" not in events
        assert not holds(out, SECRET)


def test_it_gives_what_the_first_fit_would_with_an_export(launch, shop_folder, tmp_path):
    model, again = tmp_path / "model", tmp_path / "again"
    flags = ["--model", "als:factors=3", "--seed", "7", "--drop-user", "crawler"]
    run("fit", shop_folder, *flags, "--out", model)
    shop = launch("serve", model)
    shop.post("items", items=[{"item": "s7", "title": "Space story 7", "genre": "scifi"}])
    shop.post("items", items=[{"item": item, "variant_of": "soup"} for item in ("c1", "c2")])
    for user in ("a1", "a2", "new", "crawler"):
        shop.tell(user, "s7")
    assert "Too few users" in refit(model).out
    run("export", "--state", f"{model}.state", "--out", tmp_path / "export")
    run("fit", shop_folder, tmp_path / "export", *flags, "--out", again)
    ours, theirs = newcomer.load(model), newcomer.load(again)
    assert (ours.model, ours.dataset.fitted_items) == (theirs.model, theirs.dataset.fitted_items)
    assert contents_of(ours.dataset) == contents_of(theirs.dataset)
    assert list(ours.recommend(user="a3")) == list(theirs.recommend(user="a3"))


def test_the_test_is_on_events_that_neither_fit_has_seen(launch, shelves, monkeypatch):
    shop, fitted_on = launch("serve", shelves), []
    while_fitting(monkeypatch, lambda dataset: fitted_on.append(events_of(dataset)))
    before = shelves.read_bytes()
    for round_, prefix in enumerate(["first", "second"], 1):
        shop.post("events", events=shoppers(prefix, 100))
        refit(shelves)
        record = refits_in(f"{shelves}.state")[-1]
        assert (record.outcome, record.users, record.metric) == ("passed", 20, "ndcg@20")
        assert min(record.old_score, record.new_score) > 0
        assert sum(map(bool, fitted_on[-1].values())) == 60 + 100 * round_ - 20
        assert f"{prefix}80" not in fitted_on[-1]
        assert len(newcomer.load(shelves).dataset.profiles.items) == 5 * (60 + 100 * round_)
        assert Path(f"{shelves}.previous").read_bytes() == before
        before = shelves.read_bytes()


def test_a_worse_fit_does_not_take_over_unless_forced(launch, shelves):
    shop, before = launch("serve", shelves), shelves.read_bytes()
    shop.post("events", events=shoppers("robot", 160, across=True))
    shop.post("events", events=shoppers("honest", 40))
    assert "clearly worse" in refit(shelves, status=1).out
    assert shelves.read_bytes() == before
    (record,) = refits_in(f"{shelves}.state")
    assert record.outcome == "worse"
    assert record.new_score < record.old_score
    assert record.time == pytest.approx(time.time(), abs=600)
    shop.replace_model(lambda: refit(shelves, "--force"))
    shop.replace_model(lambda: Path(f"{shelves}.previous").replace(shelves))
    assert shelves.read_bytes() == before
    assert len(shop.history("honest1")) == 5


@pytest.mark.parametrize("moment", ["fitting", "installing"])
def test_someone_forgotten_during_a_refit_does_not_come_back(launch, tmp_path, monkeypatch, moment):
    model = fitted_shop(tmp_path, "knn")
    shop = launch("serve", model)

    def forget(*_):
        if shop.process.poll() is None:
            shop.post("users/forget", user=SECRET)
            shop.close()  # It rewrites the file as it ends, and cannot help the refit after that.

    if moment == "fitting":
        while_fitting(monkeypatch, forget)
    else:
        writing = Store.writing
        while_fitting(
            monkeypatch,
            lambda _: monkeypatch.setattr(Store, "writing", lambda s: forget() or writing(s)),
        )
    refit(model)
    assert not holds(model, SECRET)
    assert not holds(f"{model}.previous", SECRET)


def test_the_previous_file_loses_whoever_is_forgotten_later(launch, tmp_path):
    model = fitted_shop(tmp_path)
    shop, previous = launch("serve", model), Path(f"{model}.previous")
    refit(model)
    assert holds(previous, SECRET)
    shop.post("users/forget", user=SECRET)
    shop.until(lambda: not holds(previous, SECRET))
    assert newcomer.load(previous).recommend(user="a1", k=1)[0].item == "s1"


def test_a_fit_that_was_put_there_meanwhile_stays(launch, shelves, shop_model, monkeypatch):
    launch("serve", shelves).close()
    while_fitting(monkeypatch, lambda _: shutil.copyfile(shop_model, shelves))
    assert "replaced meanwhile" in refit(shelves, status=1).out
    assert shelves.read_bytes() == shop_model.read_bytes()


def test_a_failure_is_recorded_and_changes_nothing(launch, shelves, monkeypatch):
    launch("serve", shelves).close()
    before = shelves.read_bytes()

    def fail(_):
        raise newcomer.InputError("there is no room")

    while_fitting(monkeypatch, fail)
    refit(shelves, status=2)
    (record,) = refits_in(f"{shelves}.state")
    assert record.outcome == "failed"
    assert "there is no room" in record.message
    assert shelves.read_bytes() == before


def test_bad_input_is_refused_with_its_reason(launch, model, shop_folder, tmp_path):
    launch("serve", model).close()
    state, federated, out = f"{model}.state", tmp_path / "federated", tmp_path / "out"
    newcomer.fit(shop_folder, model="fedmf:rounds=1").save(federated)
    os.mkfifo(tmp_path / "pipe")
    for arguments, message in [
        (["refit", federated, "--state", state, "--out", out], "its file holds no histories"),
        (
            ["serve", federated, "--state", state, "--port", "0", "--refit", "1h"],
            "its file holds no histories",
        ),
        (["refit", model, "--state", tmp_path / "none", "--out", out], "holds no service's state"),
        (["refit", model, "--state", state, "--out", state], "is also an input"),
        (["refit", model, "--state", state, "--out", tmp_path / "pipe"], "not a plain file"),
        *((["serve", model, "--refit", bad], "as in 24h") for bad in ("24", "0h", "nanh", "soon")),
    ]:
        assert message in run(*arguments, status=2).err
    assert not out.exists()


@pytest.mark.slow
def test_new_items_text_is_read_by_the_first_fits_text_model(launch, shop_folder, tmp_path):
    model = tmp_path / "model"
    newcomer.fit(shop_folder, model="content").save(model)
    launch("serve", model).post("items", items=[{"item": "new", "title": "Astronauts on Mars"}])
    refit(model)
    assert newcomer.load(model).recommend(liked=["new"], k=1)[0].item in SPACE
    assert newcomer.load(model).dataset.catalog.text.items[-1].any()


@pytest.mark.slow
@pytest.mark.parametrize("copies", [1, 2])
def test_replicas_take_turns_and_no_request_fails(launch, shelves, state, tmp_path, copies):
    paths = [shelves, shutil.copy(shelves, tmp_path / "copy") if copies == 2 else shelves]
    sender = launch("serve", shelves, "--state", state)
    sender.post("events", events=shoppers("new", 100))
    for path in paths:
        os.utime(path, (time.time() - 7200,) * 2)
    done, sent = threading.Event(), []

    def traffic():
        while not done.wait(0.05):
            assert sender.ids(user="new1")
            sent.append(sender.tell("busy", "i0-0"))

    with ThreadPoolExecutor(2) as pool:
        asking = pool.submit(traffic)
        try:
            replicas = [launch("serve", path, "--state", state, "--refit", "1h") for path in paths]
            sender.until(lambda: len(refits_in(state)) >= copies)
            for replica in (sender, *replicas):
                replica.until(lambda r=replica: "the model is replaced" in str(r.log()))
        finally:
            done.set()
    asking.result()
    records = refits_in(state)
    assert [each.is_written for each in records] == [True] * copies
    assert copies == 1 or records[1].time - records[1].seconds >= records[0].time
    assert all("new1" in newcomer.load(path).dataset.users for path in paths)
    assert len(sender.history("busy")) == len(sent)


def workers_of(served):
    tasks = Path(f"/proc/{served.process.pid}/task")
    children = [pid for file in tasks.glob("*/children") for pid in file.read_text().split()]
    return [int(p) for p in children if b"spawn_main" in Path(f"/proc/{p}/cmdline").read_bytes()]


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads Linux's /proc")
def test_a_scheduled_refit_outlasts_a_stop_and_a_killed_worker(launch, shelves):
    os.utime(shelves, (time.time() - 7200,) * 2)
    shop, state = launch("serve", shelves, "--refit", "1h"), f"{shelves}.state"
    shop.until(lambda: workers_of(shop))
    (worker,) = workers_of(shop)
    shop.close()
    assert not Path(f"/proc/{worker}").exists()
    assert refits_in(state) == []

    shop = launch("serve", shelves, "--refit", "10s")
    shop.until(lambda: workers_of(shop))
    os.kill(workers_of(shop)[0], signal.SIGKILL)
    shop.tell("ann", "i0-0")
    shop.until(lambda: len(refits_in(state)) > 1)
    assert [each.outcome for each in refits_in(state)[:2]] == ["failed", "untested"]


KILLED = """
import os, sys
from newcomer.cli.app import main
from newcomer.service.refit import files
files.LEASE_SECONDS, left = 1, [int(sys.argv.pop())]
def kill(event, _):
    if event == "os.rename":
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(kill)
main()
"""


@pytest.mark.slow
def test_a_kill_before_any_step_loses_nothing_and_leaves_nothing(launch, tmp_path):
    model = fitted_shop(tmp_path, "knn")
    shop, state = launch("serve", model), f"{model}.state"
    command = [NEWCOMER.with_name("python"), "-c", KILLED, "refit", model, "--state", state]
    for step in range(20):
        shop.tell("ann", SPACE[step % 6])
        ended = subprocess.run([*command, "--out", model, str(step)], capture_output=True)
        assert len(newcomer.load(model).dataset.users) >= 13
        assert len(shop.history("ann")) == step + 1
        if ended.returncode != -signal.SIGKILL:
            break
        shop.until(lambda: not files.leftovers(model))
    assert (ended.returncode, step >= 4) == (0, True)
    assert len(events_of(newcomer.load(model).dataset)["ann"]) == step + 1
    shop.post("users/forget", user=SECRET)
    shop.until(lambda: not (holds(model, SECRET) or holds(f"{model}.previous", SECRET)))
    assert [path.name for path in tmp_path.glob(".*")] == []
