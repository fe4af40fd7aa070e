import json
import pickle
import shutil
import sys
from dataclasses import dataclass, replace

import numpy as np
import psutil
import pytest
import safetensors.numpy
import xxhash
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import sparse

import newcomer
from newcomer import InputError, Model, Recommender, Scorer
from newcomer.core.catalog import Ids
from newcomer.models.content import Content
from newcomer.storage import tensor_file
from planted import planted

DATA = planted(users=8, items=8, likes=2, rated=True)


@dataclass(frozen=True, eq=False)
class Holder(Scorer):
    value: object

    def score(self, profiles, items):
        raise NotImplementedError


class Homemade(Model):
    name = "homemade"
    size: int = 1

    def fit(self, dataset):
        raise NotImplementedError


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "scratch"


@pytest.fixture
def saved(tmp_path):
    Recommender(Content(seed=7), DATA, Content().fit(DATA)).save(tmp_path / "model")
    return tmp_path / "model"


def reloaded(value, path):
    Recommender(Homemade(), DATA, Holder(value)).save(path)
    return newcomer.load(path).scorer.value


def edit_contents(path, old, new):
    """Change the JSON, and give the file a checksum that matches."""
    _, arrays = tensor_file.read_arrays(path)
    text = arrays["contents.json"].tobytes()
    assert old in text
    arrays["contents.json"] = np.frombuffer(text.replace(old, new), np.uint8)
    tensor_file.write_arrays(path, arrays)


TEXTS = st.text(st.characters() | st.sampled_from("\0\udc80"), max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: (
        st.lists(inner)
        | st.lists(inner).map(tuple)
        | st.dictionaries(TEXTS | st.sampled_from(["is", "of"]), inner)
        | st.lists(TEXTS, unique=True).map(tuple).map(Ids)
    ),
    max_leaves=8,
)


@given(VALUES)
def test_plain_values_come_back_with_their_types(scratch, value):
    assert repr(reloaded(value, scratch)) == repr(value)


@given(
    hnp.arrays(
        st.sampled_from(["?", "i1", "u1", "i4", "i8", "f2", "f4", "f8"]),
        hnp.array_shapes(min_dims=0, min_side=0),
    )
)
def test_arrays_come_back_whatever_their_strides(scratch, array):
    views = (array, array.T, array[::-2] if array.ndim else array)
    for back, view in zip(reloaded(views, scratch), views, strict=True):
        np.testing.assert_array_equal(back, view, strict=True)


def test_a_sparse_matrix_comes_back(scratch):
    dense = np.array([[0, 2, 0], [1, 0, 0]], np.float32)
    back = reloaded(sparse.csr_array(dense), scratch)
    np.testing.assert_array_equal(back.toarray(), dense, strict=True)


def test_repeated_and_constant_arrays_take_no_room(scratch):
    large = np.arange(100_000.0)
    reloaded((large, large, np.full(100_000, np.nan), np.ones(100_000)), scratch)
    assert scratch.stat().st_size < 1.1 * large.nbytes


@pytest.mark.parametrize("value", [{1, 2}, {1: 2}, np.array([print]), sparse.csr_matrix((1, 1))])
def test_what_would_not_come_back_is_refused_and_the_old_file_stays(saved, value):
    before = saved.read_bytes()
    with pytest.raises(TypeError, match=r"scorer\.value"):
        Recommender(Homemade(), DATA, Holder(value)).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_the_settings_and_the_data_come_back(saved):
    back = newcomer.load(saved)
    assert back.model == Content(seed=7)
    assert (back.dataset.users, back.dataset.scale) == (DATA.users, DATA.scale)
    assert back.dataset.profiles.attributes.row(1) == {"team": "t1"}
    np.testing.assert_array_equal(back.dataset.profiles.ratings, DATA.profiles.ratings)


def test_saving_again_gives_the_same_bytes(saved, scratch):
    newcomer.load(saved).save(scratch)
    assert scratch.read_bytes() == saved.read_bytes()


def test_the_file_is_as_documented(saved):
    with safetensors.safe_open(saved, "numpy") as file:
        stamp = dict(part.split("=") for part in file.metadata()["newcomer"].split())
        contents = json.loads(file.get_tensor("contents.json").tobytes())
    content = saved.read_bytes()
    assert (stamp["format"], int(stamp["bytes"])) == ("2", len(content))
    assert stamp["xxh3"] == xxhash.xxh3_64_hexdigest(content.replace(stamp["xxh3"].encode(), b""))
    assert (contents["model"], contents["settings"]["seed"]) == ("content", 7)


@pytest.mark.parametrize("kind", ["?", "i1", "i2", "i4", "i8", "u1", "u4", "u8", "f2", "f4", "f8"])
def test_safetensors_reads_what_is_written(scratch, kind):
    grid = np.arange(15).reshape(3, 5).astype(kind)
    arrays = {"odd": np.ones(3, "u1"), "é": grid.T, "none": grid[:0], "one": np.array(7, kind)}
    tensor_file.write_arrays(scratch, arrays)
    for back in safetensors.numpy.load_file(scratch), tensor_file.read_arrays(scratch)[1]:
        for name, array in arrays.items():
            np.testing.assert_array_equal(back[name], array, strict=True)
            assert back[name].flags.aligned


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of the memory")
def test_a_large_read_only_file_is_mapped_and_outlives_its_replacement(tmp_path):
    values, path = np.arange(tensor_file.MAPPED_FROM // 8, dtype=float), tmp_path / "large"
    path.touch(0o444)
    back = reloaded(values, path)
    assert back.sum() == values.sum()
    (region,) = (m for m in psutil.Process().memory_maps() if m.path == str(path))
    assert (region.rss >= values.nbytes, region.anonymous) == (True, 0)
    assert reloaded(1, path) == 1
    np.testing.assert_array_equal(back, values)


def test_copying_over_a_large_file_changes_nothing_in_a_program_that_has_it_open(tmp_path):
    values, path = np.arange(tensor_file.MAPPED_FROM // 8, dtype=float), tmp_path / "large"
    back = reloaded(values, path)
    reloaded(values[::-1], tmp_path / "other")
    shutil.copyfile(tmp_path / "other", path)
    np.testing.assert_array_equal(back, values)


def test_a_file_names_none_of_our_classes(saved):
    assert b"Scorer" not in saved.read_bytes()
    assert b"newcomer." not in saved.read_bytes()


def test_any_changed_byte_is_noticed(saved):
    content = saved.read_bytes()
    for place in [*range(140), *range(140, len(content), 37), len(content) - 1]:
        saved.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(InputError, match=r"altered|damaged|cut off|not a newcomer|newer"):
            newcomer.load(saved)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:20], "cut off"),
        (lambda content: content[:60], "cut off"),
        (lambda content: content[:-1], "cut off"),
        (lambda content: content + b"\n", "altered"),
        (lambda content: content.replace(b"rocket", b"pocket"), "altered"),
        (lambda content: b"user,item\n", "not a newcomer model file"),
        (lambda content: pickle.dumps(DATA), "not a newcomer model file"),
        (lambda content: safetensors.numpy.save({"w": np.ones(3)}), "not a newcomer model file"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    with pytest.raises(InputError, match=message) as caught:
        newcomer.load(saved)
    assert caught.value.file == saved
    assert caught.value.cure


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "nothing", tmp_path):
        with pytest.raises(InputError, match=f"{path.name}: cannot be read"):
            newcomer.load(path)


def test_a_newer_format_asks_for_an_upgrade(saved):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tensor_file, "FORMAT", 12)
        newcomer.load(saved).save(saved)
    with pytest.raises(InputError, match=r"newer release, in format 12.*Upgrade"):
        newcomer.load(saved)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"model":"content"', b'"model":"colorsys:Model"', "not installed"),
        (b'"tf-idf","version":1', b'"tf-idf","version":99', "not the one installed"),
        (b'"tag":"content"', b'"tag":"colorsys.Scorer"', "not the one installed"),
        (b'"seed"', b'"setting_of_tomorrow"', "not the one installed"),
        (b'"rarity"', b'"field_of_tomorrow"', "not the one installed"),
    ],
)
def test_unknown_names_are_refused_and_never_imported(saved, monkeypatch, old, new, message):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    edit_contents(saved, old, new)
    with pytest.raises(InputError, match=message):
        newcomer.load(saved)
    assert "colorsys" not in sys.modules


def test_a_model_that_the_program_defines_needs_no_registration(scratch):
    Recommender(Homemade(size=3), replace(DATA, scale=None), Holder(1)).save(scratch)
    assert newcomer.load(scratch).model == Homemade(size=3)
