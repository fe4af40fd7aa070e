import json
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, model_validator

from newcomer import InputError, Model
from newcomer.models import registry
from newcomer.models.spec import build_model, read_settings, to_spec, write_settings


class Knobs(Model):
    name = "knobs"

    recipe: Literal["plain", "deep"] = "plain"
    size: int = Field(8, ge=1)
    rate: float = 0.5
    cap: int | None = 100
    layers: tuple[int, ...] = (4,)
    gated: bool = True
    label: str = "x"

    @model_validator(mode="before")
    @classmethod
    def _follow_recipe(cls, given):
        return {"size": 64, **given} if given.get("recipe") == "deep" else given

    def fit(self, dataset):
        raise NotImplementedError


@pytest.fixture(autouse=True, scope="module")
def _registered():
    find = registry.find
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "find", lambda name: Knobs if name == "knobs" else find(name))
        yield


def test_each_task_has_its_default():
    assert build_model(None).name == registry.DEFAULTS["ranking"]
    assert build_model(None, task="rating").name == registry.DEFAULTS["rating"]
    assert build_model(None, settings={"task": "rating"}).task == "rating"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("size=3, rate = 1e-2", {"size": 3, "rate": 0.01}),
        ("size=3,", {"size": 3}),
        ("cap=none,gated=false", {"cap": None, "gated": False}),
        ("layers=[8,4],size=2", {"layers": (8, 4), "size": 2}),
        ("layers=8,4,size=2", {"layers": (8, 4), "size": 2}),
        ("layers=8", {"layers": (8,)}),
        ("label=none", {"label": "none"}),
        ("label=007", {"label": "007"}),
    ],
)
def test_a_spec_is_read_as_it_was_meant(settings, expected):
    assert build_model(f"knobs:{settings}") == Knobs(**expected)


def test_flags_win_over_set_over_the_spec_over_the_file(tmp_path):
    write_settings(Knobs(size=1, rate=1, cap=1, seed=1), tmp_path / "tuned", {"trials": 3})
    model = build_model(
        "knobs:rate=2,cap=2,seed=2",
        settings={"cap": "3", "seed": "3"},
        seed=4,
        settings_file=tmp_path / "tuned",
    )
    assert (model.size, model.rate, model.cap, model.seed) == (1, 2, 3, 4)


def test_a_settings_file_names_its_model(tmp_path):
    write_settings(Knobs(layers=(2, 3), cap=None), tmp_path / "tuned", {})
    assert build_model(None, settings_file=tmp_path / "tuned") == Knobs(layers=(2, 3), cap=None)
    with pytest.raises(InputError, match="for 'knobs', not for 'popular'"):
        build_model("popular", settings_file=tmp_path / "tuned")


def test_a_bad_setting_in_a_file_names_the_file(tmp_path):
    saved = {"version": 1, "model": "knobs", "settings": {"size": 0}}
    (tmp_path / "tuned").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=r"tuned: .*size"):
        build_model(None, settings_file=tmp_path / "tuned")


def test_an_instance_keeps_its_settings():
    model = Knobs(size=3)
    assert build_model(model) is model
    assert build_model(model, seed=5) == Knobs(size=3, seed=5)


@given(
    st.builds(
        Knobs,
        recipe=st.sampled_from(["plain", "deep"]),
        size=st.sampled_from([1, 8, 64]),
        rate=st.floats(allow_nan=False, allow_infinity=False),
        cap=st.none() | st.integers(),
        layers=st.lists(st.integers(), max_size=3).map(tuple),
        gated=st.booleans(),
    )
)
def test_a_description_is_a_spec_of_the_same_model(model):
    assert build_model(to_spec(model)).model_dump() == model.model_dump()


def test_a_description_leaves_out_what_is_implied():
    assert to_spec(Knobs(size=8, seed=3)) == "knobs"
    assert to_spec(Knobs(recipe="deep")) == "knobs:recipe=deep"


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("eese", {}, "Did you mean 'ease'"),
        ("knobs:sise=2", {}, "Did you mean 'size'"),
        ("knobs:size", {}, "has no value"),
        ("knobs:size=0", {}, "'0' for its setting size.*greater than or equal to 1"),
        ("knobs:size=many", {}, "'many' for its setting size"),
        ("knobs:rate=nan", {}, "finite"),
        ("knobs:recipe=depe", {}, "'plain' or 'deep'"),
        ("knobs", {"seed": -1}, "seed"),
        ("knobs", {"task": "ratings"}, "Did you mean 'rating'"),
        ("popular", {"task": "rating"}, "These can: .*als"),
        (Knobs, {}, "is not a model"),
    ],
)
def test_a_wrong_choice_says_what_would_be_right(spec, options, message):
    with pytest.raises(InputError, match=message):
        build_model(spec, **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be read"),
        (b'{\n"version": 1,,', "line 2: is not JSON"),
        (b"\x80\xff\x00", "not a settings file"),
        (b"[]", "not a settings file"),
        (b'{"version": 1}', "names no model"),
        (b'{"version": 2, "model": {}, "settings": []}', "newer release"),
    ],
)
def test_a_bad_settings_file_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "tuned").write_bytes(content)
    with pytest.raises(InputError, match=f"tuned.*{message}"):
        read_settings(tmp_path / "tuned")
