"""A fit ends alike in one process or in two, and whether or not it was cut short."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import newcomer
from command import run
from newcomer.models.graph.ginrec.training import Objective
from newcomer.recommender import checkpoint
from shop import write_folder, write_shop

FORMAT_1 = Path(__file__).with_name("unfinished-1")
# The scores of that fit when it ran to its end.
ENDED = FORMAT_1.with_name("unfinished-1-scores.npy")
SPEC = "ginrec:steps=12,width=8,check_every=3"


def scores(recommender):
    dataset = recommender.dataset
    return recommender.scorer.score(dataset.profiles, np.arange(len(dataset.catalog)))


def fit(shop, out, spec=SPEC, **options):
    return run("fit", shop, "--out", out, "--model", spec, "--text-model", "none", **options)


def cut_short(patch, batch):
    """Makes a checkpoint due at every step, and presses Ctrl-C at this batch."""
    loss_of = Objective.__call__

    def interrupted(objective, number):
        if number == batch:
            raise KeyboardInterrupt
        return loss_of(objective, number)

    patch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    patch.setattr(Objective, "__call__", interrupted)


@pytest.fixture
def shop(tmp_path):
    return write_shop(tmp_path / "shop")


@pytest.fixture
def crowd(tmp_path):
    """Enough people for some to be set aside for validation."""
    lots = np.random.default_rng(0).integers(6, size=(600, 4))
    rows = [(user, user % 4 + 4 * lot) for user, drawn in enumerate(lots) for lot in drawn]
    return write_folder(tmp_path / "crowd", interactions=[("user", "item"), *rows])


@pytest.mark.parametrize("recipe", ["rehearsal", "paper"])
def test_a_resumed_fit_ends_where_it_would_have(recipe, crowd, tmp_path):
    options = {"model": f"{SPEC},recipe={recipe}", "text_model": None}
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        cut_short(patch, 7)
        newcomer.fit(crowd, checkpoint=tmp_path / "kept", **options)
    with pytest.MonkeyPatch.context() as patch:
        cut_short(patch, 6)
        resumed = newcomer.fit(crowd, checkpoint=tmp_path / "kept", **options)
    np.testing.assert_array_equal(scores(resumed), scores(newcomer.fit(crowd, **options)))


def test_the_command_goes_on_from_a_checkpoint_of_format_1(shop, tmp_path):
    out, kept = tmp_path / "model", shutil.copy(FORMAT_1, tmp_path / "model.unfinished")
    assert "Going on after step 7" in fit(shop, out).err
    assert not kept.exists()
    np.testing.assert_allclose(scores(newcomer.load(out)), np.load(ENDED), atol=0.02)


def test_a_checkpoint_of_another_job_is_not_used(shop, tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "model.unfinished")
    said = fit(shop, tmp_path / "model", f"{SPEC},layers=1").err
    assert "other data or settings" in said
    assert "Going on" not in said


def test_another_file_in_the_checkpoint_s_place_is_left_alone(shop, tmp_path):
    (tmp_path / "model.unfinished").write_text("my notes, which are not finished")
    assert "model.unfinished" in fit(shop, tmp_path / "model", status=2).err
    assert (tmp_path / "model.unfinished").read_text().startswith("my notes")


def test_other_models_refuse_to_be_shared_out(shop):
    with pytest.raises(newcomer.InputError, match="Choose the model ginrec"):
        newcomer.fit(shop, model="ease", distributed=True)


@pytest.mark.slow
def test_two_processes_under_torchrun_match_one_on_the_same_batches(crowd, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    torchrun = (
        f"torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    command = ["fit", crowd, "--out", tmp_path / "two", "--model", SPEC, "--text-model", "none"]
    ended = subprocess.run(
        [sys.executable, "-m", *torchrun.split(), "-m", "newcomer", *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, ended.stdout.count("Wrote")) == (0, 1), ended.stderr
    fit(crowd, tmp_path / "one", f"{SPEC},batches=2")
    fit(crowd, tmp_path / "half")
    two, one, half = (scores(newcomer.load(tmp_path / name)) for name in ("two", "one", "half"))
    np.testing.assert_allclose(two, one, atol=1e-3)
    assert np.abs(two - half).max() > 0.02
