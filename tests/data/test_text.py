import csv
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

from newcomer.core.errors import InputError
from newcomer.data import encoder
from newcomer.data.bert import ENGLISH, MULTILINGUAL
from newcomer.data.reading import extend, read
from newcomer.data.text import with_text

ITEMS = "item,title,description\nx,Space story,Dr. Lee flies. It is far.\ny,Soup book,\nz,,\n"


@pytest.fixture
def books(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("NEWCOMER_CACHE", str(tmp_path / "cache"))
    return read(folder(interactions="user,item\n", items=ITEMS))


def reference(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(model, device="cpu")


@pytest.fixture(scope="module")
def network():
    return reference(ENGLISH)


def encoded(model, sentences):
    batches = encoder.encode(model, sentences)
    found = {s: v for batch, vectors in batches for s, v in zip(batch, vectors, strict=True)}
    return np.array([found[sentence] for sentence in sentences])


@pytest.mark.parametrize("model", [ENGLISH, MULTILINGUAL])
def test_a_default_model_gives_the_vectors_of_sentence_transformers(model, monkeypatch):
    with (Path(__file__).parents[2] / "benchmarks/languages.csv").open(encoding="utf-8") as file:
        sentences = [cell for row in list(csv.reader(file))[1::3] for cell in row[2:]]
    sentences += [
        "ｶﾞｲﾄﾞ Ｎｏ．１ ½ m²",
        "cafe\u0301\t 🧸🦤𓀀\u200b!",
        "a <b> [SEP]",
        "?",
        "long " * 300,
    ]
    expected = reference(model).encode(sentences, batch_size=1)
    monkeypatch.delattr(encoder, "TorchEncoder")
    np.testing.assert_allclose(encoded(model, sentences), expected, rtol=1e-3, atol=1e-5)


def test_a_title_in_capitals_is_read_like_any_other():
    loud, usual = encoded(MULTILINGUAL, ["ШЕРСТЯНОЙ ШАРФ", "Шерстяной шарф"])
    np.testing.assert_array_equal(loud, usual)


@pytest.mark.parametrize("model", [MULTILINGUAL, ENGLISH])
def test_a_vector_does_not_depend_on_its_batch(model):
    titles = [f"Space story {n}" for n in range(30)]
    np.testing.assert_array_equal(encoded(model, titles)[[7]], encoded(model, [titles[7]]))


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
    loads, load, saved = [], encoder._sentence_transformer, tmp_path / "model"
    network.save(str(saved))
    monkeypatch.setattr(
        encoder, "_sentence_transformer", lambda *a, **k: loads.append(a) or load(*a, **k)
    )
    for title in "Moon tale", "Bread book":
        list(encoder.encode(str(saved), [title]))
    assert len(loads) == 1
    (saved / "README.md").write_text("Trained further.")
    list(encoder.encode(str(saved), ["Moon tale"]))
    assert len(loads) == 2


def test_only_other_models_need_the_extra(books, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert with_text(books).catalog.text.model == ENGLISH
    with pytest.raises(InputError, match=r"pip install .*newcomer\[torch\]"):
        with_text(books, str(tmp_path))


def test_a_model_that_cannot_be_had_names_the_way_out(books, tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", unreachable)
    for model in ("nobody/nothing", str(tmp_path / "absent")):
        with pytest.raises(InputError, match="--text-model none"):
            with_text(books, model)
