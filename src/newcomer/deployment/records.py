"""JSON and arrays as bytes that say which release wrote them: for the wire, and for the disk."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from xxhash import xxh3_128_hexdigest

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.recommender.envelope import read_arrays, write_arrays
from newcomer.recommender.packing import Arrays, Packer, unpack

Record = TypeVar("Record", bound=Stored)

MESSAGE_FORMAT = FILE_FORMAT = 1
# Every message opens with this line, in every release. Two releases may differ in a formula.
RELEASE = f"newcomer {version('newcomer')} (message format {MESSAGE_FORMAT})"
# What opening a message that is not one may raise.
UNREADABLE = (KeyError, TypeError, ValueError, RecursionError, safetensors.SafetensorError)
_CONTENTS = "contents.json"


class OtherReleaseError(Exception):
    """Its text names the release."""


def sealed(contents: object, arrays: Arrays) -> bytes:
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return f"{RELEASE}\n".encode() + safetensors.numpy.save(_joined(contents, plain))


def opened(message: bytes) -> tuple[Any, Arrays]:
    release, _, body = message.partition(b"\n")
    if release != RELEASE.encode():
        raise OtherReleaseError(printable(release[:60].decode(errors="replace")))
    return _parted(safetensors.numpy.load(body))


def packed(value: object) -> tuple[object, Arrays]:
    packer = Packer()
    return packer.pack(value, ""), packer.arrays


def digest(value: object) -> str:
    contents, arrays = packed(value)
    numbers = b"".join(array.tobytes() for array in arrays.values())
    return xxh3_128_hexdigest(json.dumps(contents).encode() + numbers)


def printable(text: str) -> str:
    """Another machine's words, made safe for a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text[:500])


def save(path: Path, record: Stored) -> None:
    contents, arrays = packed(record)
    write_arrays(path, _joined({"format": FILE_FORMAT, "record": contents}, arrays))


def load(path: Path, kind: type[Record], cure: str) -> Record | None:
    """None if there is no such file. The `cure` is for one that is damaged."""
    if not path.exists():
        return None
    try:
        contents, arrays = _parted(read_arrays(path))
        is_newer = contents["format"] > FILE_FORMAT
        record = None if is_newer else unpack(contents["record"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("is damaged, or cannot be read", cure, path) from error
    if not isinstance(record, kind):
        raise InputError("was written by another release", "Upgrade newcomer.", path)
    return record


def _joined(contents: object, arrays: Arrays) -> Arrays:
    return {_CONTENTS: np.frombuffer(json.dumps(contents).encode(), np.uint8), **arrays}


def _parted(arrays: Arrays) -> tuple[Any, Arrays]:
    return json.loads(arrays.pop(_CONTENTS).tobytes()), arrays
