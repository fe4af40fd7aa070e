"""JSON and arrays as bytes that say which release wrote them, for the wire."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import safetensors.numpy
from xxhash import xxh3_128_hexdigest

from newcomer.storage.packing import Arrays, Packer, joined, parted

MESSAGE_FORMAT = 2
# Every message opens with this line, in every release. Two releases may differ in a formula.
RELEASE = f"newcomer {version('newcomer')} (message format {MESSAGE_FORMAT})"
# What opening a message that is not one may raise.
UNREADABLE = (KeyError, TypeError, ValueError, RecursionError, safetensors.SafetensorError)


class OtherReleaseError(Exception):
    """Its text names the release."""


def sealed(contents: object, arrays: Arrays) -> bytes:
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return f"{RELEASE}\n".encode() + safetensors.numpy.save(joined(contents, plain))


def resealed(message: bytes) -> bytes:
    """A reply that an earlier release kept, as this one would send it."""
    return f"{RELEASE}\n".encode() + message.partition(b"\n")[2]


def opened(message: bytes) -> tuple[Any, Arrays]:
    release, _, body = message.partition(b"\n")
    if release != RELEASE.encode():
        raise OtherReleaseError(printable(release[:60].decode(errors="replace")))
    return parted(safetensors.numpy.load(body))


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
