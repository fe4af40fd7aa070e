"""`format-1.zip` is never written again: every later release must open its model files.

Each is a small fit on simulated data. Beside it lie the scores that it gave when it was written. To
keep a later format, run this file with a new archive's path, and with `tests` on the PYTHONPATH.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import polars as pl
import pytest

import newcomer
from newcomer.core.catalog import TextVectors
from newcomer.models import registry
from newcomer.recommender.recommender import Recommender
from planted import planted

KEPT = Path(__file__).with_name("format-1.zip")
ARRIVAL = {"item": "late", "genre": "genre1"}


def answers(shop):
    arrival = newcomer.from_frames(items=pl.DataFrame([ARRIVAL]))
    lists = {
        "stranger": shop.recommend(k=30, attributes={"team": "t2"}),
        "visitor": shop.recommend(k=30, liked=["i1", "i5"], disliked=["i2"]),
        "after add": shop.add(arrival).recommend(k=30, liked=["i1"]),
        "known": shop.recommend(k=30, user="u3") if len(shop.dataset.users) else [],
        "similar": shop.similar("i1", k=30),
    }
    return {f"{name} {each.item}": each.score for name, found in lists.items() for each in found}


def kept_names():
    with ZipFile(KEPT) as archive:
        return [name for name in archive.namelist() if not name.endswith(".json")]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", kept_names())


@pytest.mark.filterwarnings("ignore::newcomer.NewcomerWarning")
def test_a_model_file_of_format_1_gives_the_answers_that_it_gave(name, tmp_path):
    with ZipFile(KEPT) as archive:
        shop = newcomer.load(archive.extract(name, tmp_path))
        expected = json.loads(archive.read(f"{name}.json"))
    if shop.model.name == "blend":
        # It is fitted again, so it has the same items in its lists, and a fresh fit's scores.
        assert answers(shop).keys() == expected.keys()
        assert shop.model.exact_items == (10 if "large" in name else 20_000)
        expected = answers(Recommender(shop.model, shop.dataset, shop.model.fit(shop.dataset)))
    assert answers(shop) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def small_models():
    small = {"width": 4, "factors": 4, "steps": 20, "rounds": 10}
    for name in registry.BUILT_IN:
        kind = registry.find(name)
        settings = {key: value for key, value in small.items() if key in kind.model_fields}
        for task in kind.tasks:
            yield f"{name} {task}", kind(task=task, **settings)
    yield "blend of a large catalog", registry.find("blend")(exact_items=10)


def data_with_every_column():
    """Each person's first event is repeated, and all have times."""
    data = planted(items=24, likes=4, rated=True)
    events, rng = data.profiles, np.random.default_rng(0)
    for column in events.items, events.opinions, events.ratings:
        column[1::8] = column[::8]
    events = replace(events, times=1.7e9 + 86400.0 * np.arange(len(events.items)))
    text = TextVectors("simulated", rng.random((24, 6), "f4"), rng.random((4, 6), "f4"))
    return replace(data, profiles=events, catalog=replace(data.catalog, text=text))


def keep(path):
    data = data_with_every_column()
    with ZipFile(path, "x", ZIP_LZMA) as archive, TemporaryDirectory() as scratch:
        for name, model in small_models():
            held = model.published(data) if model.federated else data
            Recommender(model, held, model.fit(data)).save(file := Path(scratch, name))
            archive.write(file, name)
            archive.writestr(f"{name}.json", json.dumps(answers(newcomer.load(file))))


if __name__ == "__main__":
    keep(sys.argv[1])
