"""Pictures as people save them, and the places where they may and may not be."""

import os
import shutil
import socket
import unicodedata

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageCms, ImageOps

import newcomer
from drawings import claiming, data_url, drawing, saved, write_pictured_shop
from newcomer.core.errors import collected_warnings
from newcomer.data.reading import extend, read
from newcomer.data.thumbnails import content_of, opened, thumbnail_of
from newcomer.data.writing import write_folder as write_dataset
from shop import write_folder

PICTURE = drawing("s1").convert("L").convert("RGB")
PNG = saved(PICTURE)


def distance(thumbnail, picture):
    return np.abs(np.asarray(opened(thumbnail), int) - np.asarray(picture)).mean()


def black_where_transparent():
    is_drawn = PICTURE.convert("L").point(lambda grey: 255 * (grey < 255))
    clear = Image.new("RGBA", PICTURE.size)
    clear.paste(PICTURE, mask=is_drawn)
    return clear


def thumbnails_in(folder, *cells):
    rows = [("item", "image"), *((f"i{n}", cell) for n, cell in enumerate(cells))]
    write_folder(folder, interactions=[("user", "item")], items=rows)
    with collected_warnings() as said:
        catalog = read(folder).catalog
    return catalog.thumbnails(np.arange(len(cells))), " ".join(map(str, said))


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
KINDS = {
    "JPEG": saved(PICTURE, "JPEG", quality=95),
    "progressive": saved(PICTURE, "JPEG", quality=95, progressive=True),
    "grey JPEG": saved(PICTURE.convert("L"), "JPEG", quality=95),
    "CMYK": saved(PICTURE.convert("CMYK"), "JPEG", quality=95),
    "a profile": saved(black_where_transparent(), icc_profile=SRGB),
    "a damaged profile": saved(PICTURE, icc_profile=b"none"),
    "damaged EXIF": saved(PICTURE, "JPEG", quality=95, exif=b"Exif\0\0II*\0\xff\xff"),
    "16 bits": saved(Image.fromarray(np.asarray(PICTURE.convert("L"), np.uint16) * 257)),
    "palette": saved(PICTURE.quantize()),
    "transparent": saved(black_where_transparent()),
    "transparent grey": saved(black_where_transparent().convert("LA")),
    "transparent palette": saved(black_where_transparent().quantize()),
    "WebP": saved(PICTURE, "WEBP", lossless=True),
    "transparent WebP": saved(black_where_transparent(), "WEBP", lossless=True, exact=True),
    "animated": saved(PICTURE, "WEBP", save_all=True, append_images=[drawing("c1")], quality=95),
}


@pytest.mark.parametrize("kind", KINDS)
def test_however_a_picture_is_saved_it_looks_the_same(kind):
    assert distance(thumbnail_of(KINDS[kind]), PICTURE) < 3


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_photo_is_turned_as_its_exif_says_and_loses_its_metadata(format):
    picture, exif = PICTURE.crop((0, 0, 70, 110)), Image.Exif()
    for orientation in range(1, 9):
        exif.update({0x0112: orientation, 0x013B: "Photographer"})
        content = saved(picture, format, exif=exif, quality=95)
        picture.getexif()[0x0112] = orientation
        assert distance(thumbnail := thumbnail_of(content), ImageOps.exif_transpose(picture)) < 3
        assert b"Photographer" not in content_of(thumbnail)


def test_a_large_photo_shrinks_once():
    thumbnail = thumbnail_of(saved(PICTURE.resize((1500, 2000)), "JPEG"))
    assert opened(thumbnail).size == (168, 224)
    assert thumbnail_of(content_of(thumbnail)) == thumbnail


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (None, "is missing"),
        (b"", "is damaged"),
        (b"<html>Not found</html>", "no JPEG, PNG or WebP"),
        (saved(PICTURE, "TIFF"), "no JPEG, PNG or WebP"),
        (KINDS["JPEG"][:2000], "is damaged"),
        (PNG[:300], "is damaged"),
        (saved(PICTURE, "WEBP")[:300], "is damaged"),
        *((claiming(side), "over 70 million pixels") for side in (9000, 12_000, 60_000)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_unusable_picture_is_named_and_its_item_goes_without(tmp_path, content, fault):
    (tmp_path / "good.png").write_bytes(PNG)
    if content is not None:
        (tmp_path / "bad.jpg").write_bytes(content)
    thumbnails, said = thumbnails_in(tmp_path, "good.png", "bad.jpg")
    assert thumbnails == [thumbnail_of(PNG), ""]
    assert fault in said
    assert "'i1' (bad.jpg)" in said


def test_names_as_people_write_them(tmp_path):
    (tmp_path / "my photos").mkdir()
    for name in ("a, b.png", unicodedata.normalize("NFD", "é.png")):
        (tmp_path / "my photos" / name).write_bytes(PNG)
    (tmp_path / "link.png").symlink_to("my photos/a, b.png")
    url = data_url(PNG)
    thumbnails, said = thumbnails_in(
        tmp_path,
        *(" ./my photos/a, b.png", "my photos\\a, b.png", "my photos/é.png", "link.png|other.png"),
        *(tmp_path / "link.png", url, url.rstrip("=").replace("+", "-"), url.replace("+", "%2B")),
    )
    assert (set(thumbnails), said) == ({thumbnail_of(PNG)}, "")


def test_no_path_leads_outside_the_folder(tmp_path):
    (secret := tmp_path / "data-old.png").write_bytes(PNG)
    (folder := tmp_path / "data").mkdir()
    (folder / "link.png").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.png")
    outside = secret, "../data-old.png", "..\\data-old.png", "link.png", "up/data-old.png"
    thumbnails, said = thumbnails_in(folder, *outside, secret.as_uri(), "pipe.png", ".", "x" * 5000)
    assert set(thumbnails) == {""}
    (named,) = (part for part in said.split("which ") if part.startswith("lies outside"))
    assert all(f"'i{n}'" in named for n in range(len(outside)))


def test_an_address_is_never_fetched_and_stays_a_column(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/mug.jpg"
        assert thumbnails_in(tmp_path, address, address[5:], "N/A") == ([""] * 3, "")
        with collected_warnings():
            shop = newcomer.fit(tmp_path, model="knn")
        with pytest.raises(BlockingIOError):
            server.accept()
    (first,) = shop.recommend(where={"image": address}, columns=["image"])
    assert (first.item, first.columns) == ("i0", {"image": address})


def test_archives_frames_and_converted_folders_have_the_same_pictures(tmp_path):
    folder, items = write_pictured_shop(tmp_path / "shop"), np.arange(12)
    expected = (dataset := read(folder)).catalog.thumbnails(items)
    assert len({*expected} - {""}) == 12
    write_dataset(dataset, tmp_path / "converted")
    events, table = (pl.read_csv(folder / f"{name}.csv") for name in ("interactions", "items"))
    for source in (
        shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "shop"),
        newcomer.from_frames(events, items=table, folder=folder),
        tmp_path / "converted",
    ):
        assert read(source).catalog.thumbnails(items) == expected
    table.rename({"image": "Photo"}).write_csv(folder / "items.csv")
    assert read(folder, columns={"image": "Photo"}).catalog.thumbnails(items) == expected


def test_a_later_table_changes_only_the_pictures_that_it_brings(tmp_path):
    dataset = read(write_pictured_shop(tmp_path / "shop"))
    rows = [("item", "image"), ("s1", "photos/s1.jpg"), ("s2", "photos/s2.jpg"), ("s3", "")]
    (write_folder(tmp_path / "later", items=rows) / "photos").mkdir()
    (tmp_path / "later/photos/s2.jpg").write_bytes(PNG)
    with collected_warnings() as said:
        grown, changed, _ = extend(dataset, tmp_path / "later")
    s1, _, _, s4 = dataset.catalog.thumbnails(np.arange(4))
    assert grown.catalog.thumbnails(np.arange(4)) == [s1, thumbnail_of(PNG), "", s4]
    assert (changed.tolist(), said) == ([1, 2], [])
