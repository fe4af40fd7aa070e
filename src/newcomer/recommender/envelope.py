"""A safetensors file that opens with a stamp: its format, its length and its checksum."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

from newcomer.core.atomic import replacing
from newcomer.core.errors import InputError
from newcomer.recommender.packing import Arrays

FORMAT = 1

# The stamp is the only metadata, which safetensors puts first, after the header's length. Every
# later format must open in the same way, so that this release can tell that it is too new.
_OPENING = b'{"__metadata__":{"newcomer":"'
_STAMP_AT = 8 + len(_OPENING)
_STAMP = re.compile(rb"format=(?P<format>\d+) bytes=(?P<bytes>\d{15}) xxh3=(?P<xxh3>[0-9a-f]{16})")
_HEAD = 128
_COPY_AGAIN = "Copy it again from where it came, or fit the model again."


def write_arrays(path: str | PathLike[str], arrays: Arrays) -> None:
    # safetensors copies an array's memory as it lies, whatever the strides.
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    content = memoryview(safetensors.numpy.save(plain, {"newcomer": _stamp(0) + "0" * 16}))
    before = bytes(content[:_STAMP_AT]) + _stamp(len(content)).encode()
    after = content[len(before) + 16 :]
    with replacing(path) as file:
        file.writelines([before, _checksum(before, after), after])


def read_arrays(path: str | PathLike[str]) -> Arrays:
    try:
        with Path(path).open("rb", buffering=0) as file:
            stamp = _read_stamp(file.read(_HEAD), path)
            file.seek(0)
            content = file.readall()
    except OSError as error:
        cure = "Give the file that `newcomer fit` wrote with --out."
        raise InputError(f"cannot be read ({error.strerror})", cure, path) from error
    if len(content) < (whole := int(stamp["bytes"])):
        cause = f"is cut off, at {len(content):,} of its {whole:,} bytes"
        raise InputError(cause, _COPY_AGAIN, path)
    start, end = stamp.span("xxh3")
    if _checksum(content[:start], memoryview(content)[end:]) != stamp["xxh3"]:
        cause = "was altered or damaged after it was written: its checksum does not match"
        raise InputError(cause, _COPY_AGAIN, path)
    return safetensors.numpy.load(content)


def _stamp(length: int) -> str:
    return f"format={FORMAT} bytes={length:015} xxh3="


def _checksum(before: bytes, after: memoryview) -> bytes:
    """Of the whole file, but for the checksum's own digits."""
    digest = xxhash.xxh3_64(before)
    digest.update(after)
    return digest.hexdigest().encode()


def _read_stamp(head: bytes, path: str | PathLike[str]) -> re.Match[bytes]:
    if not head:
        raise InputError("is empty", _COPY_AGAIN, path)
    opening = head[8:_STAMP_AT]
    if not (opening and _OPENING.startswith(opening)):
        cure = "Give the file that `newcomer fit` wrote with --out."
        raise InputError("is not a newcomer model file", cure, path)
    stamp = _STAMP.match(head, _STAMP_AT)
    if stamp is None:
        raise InputError("is cut off" if len(head) < _HEAD else "is damaged", _COPY_AGAIN, path)
    if (version := int(stamp["format"])) > FORMAT:
        cause = f"was written by a newer release, in format {version}; this one reads {FORMAT}"
        raise InputError(cause, "Upgrade newcomer, or fit the model again.", path)
    return stamp
