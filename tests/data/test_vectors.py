"""Vectors of pictures, and the owner's own, from the encoder to the lists."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
import transformers

import newcomer
from command import run
from drawings import drawing, saved, write_pictured_shop, write_pictures
from newcomer.core.errors import InputError, collected_warnings
from newcomer.data.dinov2 import pixels_of
from newcomer.data.picture_encoder import picture_vectors
from newcomer.data.reading import read
from newcomer.data.thumbnails import opened, thumbnail_of
from newcomer.data.vectors import DEFAULT_IMAGE_MODEL
from newcomer.federated.models.private.model import Private
from newcomer.models.content import Content, PrincipalAxes
from shop import INTERACTIONS, SOUP, SPACE, write_folder, write_shop


def assert_placed(shop):
    for user, first in (("a1", "s7"), ("b1", "c7")):
        listed = shop.recommend(user=user, among=["c7", "s7"])
        assert listed[0].item == first
        assert listed[0].score > listed[1].score
    assert {each.item for each in shop.similar("s7", by="content", k=6)} == set(SPACE)


def test_the_default_gives_the_vectors_of_its_makers_code():
    reference = transformers.AutoModel.from_pretrained(DEFAULT_IMAGE_MODEL)
    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_IMAGE_MODEL)
    for size in ((120, 160), (224, 9)):
        picture = opened(thumbnail := thumbnail_of(saved(drawing("s1").resize(size))))
        height, width, _ = pixels_of(picture, 14).shape
        whole = {"size": {"height": height, "width": width}, "do_center_crop": False}
        with torch.inference_mode():
            (vector,) = reference(**processor(picture, **whole, return_tensors="pt")).pooler_output
        found = picture_vectors(DEFAULT_IMAGE_MODEL, [thumbnail])[thumbnail]
        np.testing.assert_allclose(found, (vector / vector.norm()).numpy(), atol=1e-3)


def test_the_default_needs_no_pytorch(tmp_path):
    code = "import newcomer, sys; print(len(newcomer.fit(sys.argv[1]).dataset.catalog.vectors))"
    rows = write_pictures(tmp_path, ["s0"])
    write_folder(tmp_path, interactions=[("user", "item")], items=rows)
    code += "; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path]).split() == [
        b"1",
        b"False",
    ]


@pytest.mark.parametrize("model", ["blend", "ginrec"])
def test_a_picture_alone_places_a_new_item(tmp_path, model):
    folder = write_pictured_shop(tmp_path / "shop")
    newcomer.fit(folder, model=model).save(tmp_path / "model")
    shutil.rmtree(folder)
    write_folder(folder, items=[*write_pictures(folder, ["c7", "s7"]), ("bare", "")])
    assert_placed(newcomer.load(tmp_path / "model").add(folder))


def test_a_model_file_keeps_the_encoder_that_was_named(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(encoder := tmp_path / "encoder")
    settings = '{"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 32}}'
    (encoder / "preprocessor_config.json").write_text(settings)
    folder = write_pictured_shop(tmp_path / "shop")
    run("fit", folder, "--image-model", encoder, "--out", tmp_path / "model")
    write_folder(new := tmp_path / "new", items=write_pictures(new, ["s7"]))
    vectors = newcomer.load(tmp_path / "model").add(new).dataset.catalog.vectors["image"]
    assert (vectors.shape, vectors.any(axis=1).all()) == ((13, 8), True)
    shutil.rmtree(encoder)
    with pytest.raises(InputError, match="--image-model"):
        newcomer.load(tmp_path / "model").add(new)
    assert not newcomer.fit(folder, image_model=None).dataset.catalog.vectors


def own_vector(item):
    noise = np.random.default_rng([*item.encode()]).normal(size=8)
    return (1e6 * (noise + (3 if item.startswith("s") else -3))).tolist()


@pytest.mark.parametrize("model", ["blend", "ginrec"])
def test_own_vectors_place_a_new_item(tmp_path, model):
    items = pl.DataFrame({"item": SPACE + SOUP, "vector": [*map(own_vector, SPACE + SOUP)]})
    events = pl.DataFrame(INTERACTIONS[1:], INTERACTIONS[0], orient="row")
    shop = newcomer.fit(newcomer.from_frames(events, items=items), model=model)
    rows = [("s7", own_vector("s7")), ("c7", " ".join(map(str, own_vector("c7"))))]
    write_folder(tmp_path, items=[("item", "vector"), *rows, ("x", "1|2"), ("y", "nan " * 8)])
    with pytest.warns(match="not 8 numbers: 'x', 'y'"):
        assert_placed(shop.add(tmp_path))


def test_each_model_is_evaluated_with_the_vectors_that_its_fit_gets(tmp_path, monkeypatch):
    kinds = []

    def watch(model):
        def fit(self, dataset, *arguments, real=model.fit):
            kinds.append((self.name, [*dataset.catalog.vectors]))
            return real(self, dataset, *arguments)

        monkeypatch.setattr(model, "fit", fit)

    watch(Content)
    watch(Private)
    write_shop(tmp_path, items=[("item", "vector"), *((i, own_vector(i)) for i in SPACE + SOUP)])
    with collected_warnings():
        for name in ("content", "private"):
            newcomer.fit(tmp_path, model=name)
        assert not newcomer.evaluate(tmp_path, models=["content", "private"]).failures
    assert kinds == [("content", ["vector"]), ("private", [])] * 2


def test_a_column_of_that_name_with_no_vectors_is_an_attribute(tmp_path):
    rows = [("item", "vector"), *((item, "yes") for item in SPACE)]
    with collected_warnings() as said:
        catalog = newcomer.fit(write_shop(tmp_path, items=rows)).dataset.catalog
    assert (catalog.attributes.columns["vector"].kind, said) == ("category", [])


@pytest.mark.parametrize(("telling", "other"), [("image", "vector"), ("vector", "image")])
def test_the_kind_of_vector_that_tells_tastes_apart_weighs_most(tmp_path, telling, other):
    dataset = read(write_shop(tmp_path))
    by_shelf = np.array([*map(own_vector, dataset.catalog.items)])
    vectors = {telling: by_shelf, other: np.random.default_rng(0).normal(size=(12, 8))}
    axes = PrincipalAxes.fit(replace(dataset.catalog, vectors=vectors), dataset.profiles)
    assert axes.weights[telling] == 1
    assert 0 < axes.weights[other] < 0.3
