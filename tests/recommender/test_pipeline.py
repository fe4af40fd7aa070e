"""The one way to a list: how short it is, and that lists made together equal single ones."""

import inspect
import sys
from pathlib import Path

import pytest

import newcomer
from newcomer import Recommender
from newcomer.data.writing import write_folder
from newcomer.models.spec import build_model
from newcomer.recommender import pipeline
from newcomer.recommender.query import Query
from newcomer.recommender.resolve import resolve
from planted import planted

PACKAGE = Path(newcomer.__file__).parent


@pytest.fixture(scope="module")
def ease():
    model, data = build_model("ease"), planted()
    return Recommender(model, data, model.fit(data))


@pytest.mark.parametrize("person", [{"user": "u1"}, {"liked": ["i1", "i5"]}, {}])
def test_one_list_enters_few_files(ease, person):
    ease.recommend(**person)
    entered = set()
    sys.setprofile(lambda frame, *_: entered.add(Path(frame.f_code.co_filename)))
    try:
        ease.recommend(**person)
    finally:
        sys.setprofile(None)
    ours = sorted(file.name for file in entered if file.is_relative_to(PACKAGE))
    assert "pipeline.py" in ours
    assert len(ours) <= 13, ours


def test_the_fields_of_a_query_are_the_library_s_keywords(ease):
    assert inspect.signature(ease.recommend).parameters["k"].default == 10
    with pytest.raises(TypeError, match="'likes'"):
        ease.recommend(likes=["i1"])
    with pytest.raises(TypeError, match="'liked'"):
        ease.recommend_many(liked=["i1"])


@pytest.mark.parametrize("model", ["als", pytest.param("blend:fast=true", marks=pytest.mark.slow)])
def test_only_queries_of_one_shape_are_scored_together(model, tmp_path, monkeypatch):
    data = planted(users=60, items=45, likes=8)
    write_folder(data, tmp_path)
    fitted, items = newcomer.fit(tmp_path, model=model, text_model=None), data.catalog.items
    people = [
        {},
        {"user": data.users[0]},
        {"attributes": data.profiles.attributes.row(1)},
        {"liked": [items[2]], "disliked": [items[3]]},
    ]
    shapes = [{"k": 5}, {"k": 5, "repeats": True}, {"k": 7}, {"k": 5, "explain": True}]
    asked = [person | shape for person in people for shape in shapes]
    queries = [resolve(fitted.context, Query(**each)) for each in asked]

    sizes, run = [], pipeline.run
    monkeypatch.setattr(pipeline, "run", lambda *a: sizes.append(len(a[1].people)) or run(*a))
    rankings = pipeline.run_batched(fitted.context, queries)
    assert sizes == [4, 4, 4, 1, 1, 1, 1]
    for together, each in zip(rankings, asked, strict=True):
        alone = fitted.recommend(**each)
        assert [(r.item, r.reason) for r in together] == [(r.item, r.reason) for r in alone]
        assert [r.score for r in together] == pytest.approx([r.score for r in alone], abs=1e-4)
        assert together.personal == alone.personal
