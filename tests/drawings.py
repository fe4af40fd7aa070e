"""Simulated product photos: the space stories have rings, and the soup books stripes."""

import struct
import zlib
from base64 import b64encode
from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw

from shop import SOUP, SPACE, write_shop


def drawing(item):
    rng = np.random.default_rng([*item.encode()])
    picture = Image.new("RGB", (120, 160), "white")
    pen, colour = ImageDraw.Draw(picture), tuple(rng.integers(200, size=3).tolist())
    x, y, step = (rng.integers(-8, 8, 3) // [1, 1, 4] + [60, 80, 14]).tolist()
    for n in range(1, 5):
        if item.startswith("s"):
            pen.circle((x, y), n * step, outline=colour, width=5)
        else:
            pen.rectangle((10, y + (2 * n - 5) * step, 110, y + (2 * n - 4) * step), fill=colour)
    return picture


def saved(picture, format="PNG", **options):
    picture.save(file := BytesIO(), format, **options)
    return file.getvalue()


def claiming(side):
    """A small file whose header claims so many pixels."""
    png = saved(drawing("s1"))
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def data_url(content):
    return f"data:image/png;base64,{b64encode(content).decode()}"


def write_pictures(folder, items):
    """Returns the table of items, which says nothing else about them."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    for item in items:
        drawing(item).save(folder / "photos" / f"{item}.jpg")
    return [("item", "image"), *((item, f"photos/{item}.jpg") for item in items)]


def write_pictured_shop(folder):
    return write_shop(folder, items=write_pictures(folder, SPACE + SOUP))
