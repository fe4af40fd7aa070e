"""Items that come over HTTP with a picture or a vector, and the real picture encoder."""

import os
import shutil
import socket

import numpy as np
import pytest
from PIL import Image

import newcomer
from drawings import claiming, data_url, drawing, saved, write_pictures
from newcomer.data.thumbnails import thumbnail_of
from newcomer.service.web.fields import LONGEST_TEXT
from shop import SOUP, SPACE, write_shop

PNG = saved(drawing("s7"))


@pytest.fixture(scope="module")
def fitted_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictured")
    header, *rows = write_pictures(folder, SPACE + SOUP)
    items = [(*header, "vector"), *((*row, "1|0" if row[0] in SPACE else "0|1") for row in rows)]
    newcomer.fit(write_shop(folder, items=items), model="content").save(folder / "model")
    return folder / "model"


@pytest.fixture(scope="module")
def shop(launch_for_module, fitted_file):
    return launch_for_module("serve", fitted_file)


def picture_of(shop, item):
    (card,) = shop.http.post("/page/cards", json={"items": [item]}).json()
    return card["picture"]


def lookalikes(shop, item):
    found = shop.scores("similar", item=item, by="content", among=SPACE + SOUP, k=6)
    return {item for item, _ in found}


def test_a_picture_alone_places_a_new_item_also_after_a_kill(launch, fitted_file, tmp_path):
    first = launch("serve", model := shutil.copy(fitted_file, tmp_path))
    items = [{"item": item, "image": data_url(saved(drawing(item)))} for item in ("s7", "c7")]
    assert first.post("items", items=items)["warnings"] == []
    assert (lookalikes(first, "s7"), lookalikes(first, "c7")) == ({*SPACE}, {*SOUP})
    first.kill()
    second = launch("serve", model)
    assert (lookalikes(second, "s7"), lookalikes(second, "c7")) == ({*SPACE}, {*SOUP})
    assert picture_of(second, "s7") == thumbnail_of(PNG)


def test_a_photo_may_be_longer_than_a_cell_and_only_its_thumbnail_is_kept(shop):
    noise = saved(
        Image.fromarray(np.random.default_rng(0).integers(256, size=(400, 400), dtype="u1"))
    )
    assert len(url := data_url(noise)) > LONGEST_TEXT
    assert shop.post("items", items=[{"item": "photo", "image": url}])["warnings"] == []
    assert shop.post("items/get", item="photo")["image"] == thumbnail_of(noise)
    shop.post("items", items=[{"item": "photo", "image": None}])
    assert picture_of(shop, "photo") == ""


@pytest.mark.parametrize(
    ("item", "url", "fault"),
    [
        ("cut", data_url(PNG[:300]), "is damaged"),
        ("page", "data:text/html,<p>Not found</p>", "no JPEG, PNG or WebP"),
        ("enormous", data_url(claiming(60_000)), "over 70 million pixels"),
    ],
    ids=["cut", "page", "enormous"],
)
def test_an_unusable_picture_is_named_and_its_item_goes_without(shop, item, url, fault):
    items = [{"item": item, "image": url}, {"item": f"beside-{item}", "image": data_url(PNG)}]
    (warning,) = shop.post("items", items=items)["warnings"]
    assert fault in warning
    assert warning.endswith(f": {item!r}.")
    assert (picture_of(shop, item), picture_of(shop, f"beside-{item}")) == ("", thumbnail_of(PNG))


def test_an_address_is_never_fetched_and_stays_a_column(shop):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/mug.jpg"
        assert shop.post("items", items=[{"item": "linked", "image": address}])["warnings"] == []
        with pytest.raises(BlockingIOError):
            server.accept()
    assert shop.post("items/get", item="linked")["image"] == address
    assert picture_of(shop, "linked") == ""


def test_no_file_is_opened(shop, fitted_file, tmp_path):
    (private := tmp_path / "private.png").write_bytes(PNG)
    assert (fitted_file.parent / "photos/s1.jpg").exists()
    names = [str(private), os.path.relpath(private), private.as_uri(), "photos/s1.jpg"]
    items = [{"item": f"file-{n}", "image": name} for n, name in enumerate(names)]
    (warning,) = shop.post("items", items=items)["warnings"]
    assert "only a data: URL can be read" in warning
    assert [picture_of(shop, each["item"]) for each in items] == [""] * len(names)


def test_a_known_item_that_is_sent_with_its_file_s_name_keeps_its_picture(shop, fitted_file):
    answer = shop.post("items", items=[{"item": "s1", "image": "photos/s1.jpg"}])
    assert answer["warnings"] == []
    assert picture_of(shop, "s1") == thumbnail_of(
        (fitted_file.parent / "photos/s1.jpg").read_bytes()
    )


def test_a_vector_alone_places_a_new_item(shop):
    vectors = {"listed": [0.9, 0.1], "written": "0.1|0.9", "wide": [1, 2, 3]}
    items = [{"item": item, "vector": vector} for item, vector in vectors.items()]
    (warning,) = shop.post("items", items=items)["warnings"]
    assert "not 2 numbers: 'wide'" in warning
    assert (lookalikes(shop, "listed"), lookalikes(shop, "written")) == ({*SPACE}, {*SOUP})
