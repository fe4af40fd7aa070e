import numpy as np
import polars as pl
import pytest

import newcomer
from newcomer.core import memory, workers
from newcomer.core.errors import InputError
from newcomer.recommender import large_jobs


@pytest.fixture
def log(tmp_path):
    users = np.arange(900) % 50
    rows = pl.DataFrame({"user": users, "item": users % 3 + 3 * (np.arange(900) % 7)})
    rows.write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def test_a_large_log_is_read_in_chunks_with_no_flag_and_leaves_no_files(log, tmp_path, monkeypatch):
    at_once = newcomer.fit(log, model="knn")
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(workers, "MOST_EVENTS", 200)
    monkeypatch.setattr(large_jobs, "FEWEST_EVENTS", 200)
    monkeypatch.delattr(large_jobs, "read")
    in_chunks = newcomer.fit(log, model="knn")
    assert not [*scratch.iterdir()]
    in_chunks.save(tmp_path / "model")
    lists = newcomer.load(tmp_path / "model").recommend_many(repeats=True).table
    assert lists.equals(at_once.recommend_many(repeats=True).table)


@pytest.mark.parametrize(("model", "flag"), [("knn", "--model blend"), ("blend", "--fast")])
def test_a_fit_that_would_not_fit_in_memory_names_a_flag(log, monkeypatch, model, flag):
    monkeypatch.setattr(memory, "_SMALL", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 1000)
    with pytest.raises(InputError, match=f"GB is free.*{flag}"):
        newcomer.fit(log, model=model, text_model=None)


def test_only_the_blend_is_fitted_on_a_cluster(log):
    with pytest.raises(InputError, match="knn cannot be fitted on a cluster"):
        newcomer.fit(log, model="knn", cluster="local:1")
