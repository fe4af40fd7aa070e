"""A picture file as a thumbnail: small, upright, in sRGB on white, and written as a `data:` URL.

A model file holds these. The pages show them, and the picture model reads nothing else.
"""

import warnings
from base64 import b64decode, b64encode
from contextlib import suppress
from io import BytesIO
from urllib.parse import unquote_to_bytes

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

LONGEST_SIDE = 224
MOST_BYTES, MOST_PIXELS = 50_000_000, 70_000_000
_FORMATS = ("JPEG", "PNG", "WEBP")
_QUALITY, _EFFORT, _LARGEST_THUMBNAIL = 80, 2, 50_000
_PREFIX = "data:image/webp;base64,"
# By EXIF's orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# What it warns of is either refused here, with the item's name, or does no harm.
warnings.filterwarnings("ignore", module=r"PIL\.")


class UnusableError(Exception):
    """Its text says what is wrong, after the words "the picture"."""


TOO_LARGE = f"has over {MOST_PIXELS // 10**6} million pixels or {MOST_BYTES // 10**6} MB"


def thumbnail_of(content: bytes) -> str:
    """A thumbnail stays as it is, so nothing is lost when it is exported and read again."""
    try:
        with Image.open(BytesIO(content), formats=_FORMATS) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise UnusableError(TOO_LARGE)
            if len(content) <= _LARGEST_THUMBNAIL and _is_thumbnail(picture):
                picture.load()
            else:
                _shrunk(picture).save(file := BytesIO(), "WEBP", quality=_QUALITY, method=_EFFORT)
                content = file.getvalue()
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnusableError(TOO_LARGE) from None
    except UnidentifiedImageError:
        raise UnusableError("is damaged, or is no JPEG, PNG or WebP") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise UnusableError("is damaged") from None
    return _PREFIX + b64encode(content).decode()


def content_of(url: str) -> bytes:
    """The bytes in a `data:` URL. Either alphabet of base 64 will do, with or without padding."""
    header, _, data = url.partition(",")
    try:
        content = unquote_to_bytes(data)
        is_base_64 = header.lower().endswith("base64")
        return b64decode(content.translate(_USUAL_ALPHABET) + b"==") if is_base_64 else content
    except ValueError:
        raise UnusableError("is damaged") from None


_USUAL_ALPHABET = bytes.maketrans(b"-_", b"+/")


def opened(thumbnail: str) -> Image.Image:
    return Image.open(BytesIO(content_of(thumbnail)), formats=["WEBP"]).convert("RGB")


def _is_thumbnail(picture: Image.Image) -> bool:
    is_plain = not picture.info.keys() & {"exif", "icc_profile", "xmp"}
    is_still = getattr(picture, "n_frames", 1) == 1
    is_small = max(picture.size) <= LONGEST_SIDE
    return (picture.format, picture.mode) == ("WEBP", "RGB") and is_plain and is_still and is_small


def _shrunk(given: Image.Image) -> Image.Image:
    # A JPEG is then decoded at a fraction of its size.
    given.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
    given.load()
    picture = given
    if picture.mode.startswith("I"):
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data or picture.mode in ("1", "P"):
        picture = picture.convert("RGBA")
    turn = _turn_of(given)
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    # A new picture has none of the old one's metadata, such as where it was taken.
    white = Image.new("RGB", picture.size, "white")
    opacity = picture.getchannel("A") if picture.mode == "RGBA" else None
    white.paste(_in_srgb(picture, given.info.get("icc_profile")), mask=opacity)
    return white if turn is None else white.transpose(turn)


def _turn_of(picture: Image.Image) -> Image.Transpose | None:
    """Damaged metadata is common, and no reason to go without the picture."""
    with suppress(Exception):
        return _TURNS.get(picture.getexif()[ExifTags.Base.Orientation])
    return None


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            converted = ImageCms.profileToProfile(picture, BytesIO(profile), srgb, outputMode="RGB")
            picture = converted or picture
    return picture.convert("RGB")
