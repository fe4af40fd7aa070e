import json

import pytest

import newcomer
from command import run
from newcomer.data.writing import write_folder
from planted import planted
from shop import write_shop


@pytest.fixture
def data(tmp_path):
    write_folder(planted(), tmp_path / "data")
    return tmp_path / "data"


def test_fit_reads_what_tune_writes(data, tmp_path):
    best, model = tmp_path / "best.json", tmp_path / "model"
    said = run("tune", data, "--model", "knn:neighbours=7", "--out", best, "--trials", 4).out
    assert "Best: knn:neighbours=7" in said
    assert "4 finished" in said
    run("fit", data, "--settings", best, "--out", model)
    settings = json.loads(best.read_text())["settings"]
    assert newcomer.load(model).model.model_dump(include=set(settings)) == settings


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "popular"], "no settings to tune"),
        (["--model", "ease:penalty=2"], "Leave one of these out of --model: penalty"),
        (["--model", "knn", "--task", "rating"], "These can: als"),
        (["--model", "als", "--task", "rating"], "no ratings"),
        (["--model", "knn", "--seconds", "nan"], "--seconds cannot be nan"),
        (["--model", "knn", "--trials", "0"], "--trials cannot be 0"),
        (["--model", "knn", "--split", "time"], "no timestamps"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(data, tmp_path, flags, message):
    assert message in run("tune", data, "--out", tmp_path / "best", *flags, status=2).err
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize("content", ["my notes", "[]\n", '{"op_code":0\n', '{"op_code":99}\n'])
def test_a_file_in_the_journal_s_place_is_left_alone(data, tmp_path, content):
    (journal := tmp_path / "best.journal").write_text(content)
    said = run("tune", data, "--model", "knn", "--out", tmp_path / "best", status=2).err
    assert "is not a tuning journal" in said
    assert journal.read_text() == content


def test_data_too_small_to_split_is_refused(tmp_path):
    shop = write_shop(tmp_path / "shop", interactions=[("user", "item"), ("a1", "s1")])
    said = run("tune", shop, "--model", "knn", "--out", tmp_path / "best", status=2).err
    assert "too small" in said


def test_evaluate_takes_the_tuned_task_and_warns_of_another_split(tmp_path):
    data, best = tmp_path / "data", tmp_path / "best.json"
    write_folder(planted(rated=True), data)
    run(
        "tune",
        data,
        "--model",
        "als",
        "--task",
        "rating",
        "--seed",
        3,
        "--trials",
        1,
        "--out",
        best,
    )
    fair = run("evaluate", data, "--settings", best, "--seed", 3)
    assert "RMSE" in fair.out
    assert "flatters" not in fair.err
    assert "flatters it. --seed 3" in run("evaluate", data, "--settings", best).err
