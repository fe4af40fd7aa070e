import socket

import numpy as np
import pytest

from newcomer.core.errors import InputError
from newcomer.data import encoder
from newcomer.data.reading import extend, read
from newcomer.data.text import DEFAULT_TEXT_MODEL, with_text

ITEMS = "item,title,description\nx,Space story,Dr. Lee flies. It is far.\ny,Soup book,\nz,,\n"


@pytest.fixture
def books(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("NEWCOMER_CACHE", str(tmp_path / "cache"))
    return read(folder(interactions="user,item\n", items=ITEMS))


@pytest.fixture(scope="module")
def network():
    return encoder._load(DEFAULT_TEXT_MODEL, DEFAULT_TEXT_MODEL)


def test_a_vector_is_the_mean_over_sentences_and_needs_no_network(books, network, monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    vectors = with_text(books, "all-MiniLM-L6-v2").catalog.text.items
    expected = network.encode(["Space story", "Dr. Lee flies.", "It is far."]).mean(axis=0)
    np.testing.assert_allclose(vectors[0], expected, atol=3e-4)
    assert not vectors[2].any()
    assert not attempts


def test_cached_text_loads_no_encoder_and_gives_the_same_vectors(books, monkeypatch):
    cold = with_text(books).catalog.text.items
    monkeypatch.delattr(encoder, "encode")
    np.testing.assert_array_equal(with_text(books).catalog.text.items, cold)
    assert with_text(books, "none").catalog.text is None


def test_added_text_is_encoded_as_if_it_had_been_there(books, folder, tmp_path, monkeypatch):
    grown, *_ = extend(with_text(books), folder(items="item,title\ny,Bread book\nw,Moon tale\n"))
    monkeypatch.setenv("NEWCOMER_CACHE", str(tmp_path / "another"))
    np.testing.assert_array_equal(grown.catalog.text.items, with_text(grown).catalog.text.items)


def test_a_model_is_loaded_once_until_its_folder_changes(network, tmp_path, monkeypatch):
    loads, load, saved = [], encoder._network, tmp_path / "model"
    network.save(str(saved))
    monkeypatch.setattr(encoder, "_network", lambda *a, **k: loads.append(a) or load(*a, **k))
    for title in "Moon tale", "Bread book":
        list(encoder.encode(str(saved), [title]))
    assert len(loads) == 1
    (saved / "README.md").write_text("Trained further.")
    list(encoder.encode(str(saved), ["Moon tale"]))
    assert len(loads) == 2


def test_a_model_that_cannot_be_had_names_the_way_out(books, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", unreachable)
    for model in ("nobody/nothing", str(tmp_path / "absent")):
        with pytest.raises(InputError, match="--text-model none"):
            with_text(books, model)
