import numpy as np
import polars as pl
import pytest

import newcomer
from contents import contents_of
from newcomer.core import memory, workers
from newcomer.core.dataset import Tombstone, digest
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.data.reading import extend, read
from newcomer.data.service_export import ServiceExport
from newcomer.data.sheet import LINE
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


def test_an_export_is_added_to_a_large_data_set_with_few_histories_in_memory(
    log, tmp_path, monkeypatch
):
    events = pl.DataFrame({"user": ["7", "new"], "item": ["2", "5"], "id": ["a", "b"]})
    forgotten = [Tombstone(digest("3").hex(), 1, 2e9)]
    (export := tmp_path / "export").mkdir()
    ServiceExport("", 1, events.with_row_index(LINE), forgotten).write(export)
    dataset = read(log)
    at_once = extend(dataset, export).dataset
    monkeypatch.setattr(workers, "MOST_EVENTS", 200)
    monkeypatch.setattr(large_jobs, "FEWEST_EVENTS", 200)
    sizes, from_events = [], Profiles.from_events

    def noting_sizes(attributes, people, items, **columns):
        sizes.append(len(items))
        return from_events(attributes, people, items, **columns)

    monkeypatch.setattr(Profiles, "from_events", noting_sizes)
    with large_jobs.on_disk_if_large(dataset):
        in_shards = extend(dataset, export).dataset
    assert max(sizes) <= 200
    assert len(in_shards.profiles.items) == 900 - 18 + 2
    assert contents_of(in_shards) == contents_of(at_once)
