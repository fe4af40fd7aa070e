"""A safetensors file that opens with a stamp: its format, its length and its checksum."""

import json
import mmap
import os
import re
import stat
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from newcomer.core.atomic import atomic_write
from newcomer.core.errors import InputError
from newcomer.core.scratch import pieces
from newcomer.storage.packing import Arrays

FORMAT = 2
# A smaller file is read in an instant, and is then safe from whatever happens to it.
MAPPED_FROM = 32_000_000

# The stamp is the only metadata, and comes first, after the header's length. Every
# later format must open in the same way, so that this release can tell that it is too new.
_OPENING = b'{"__metadata__":{"newcomer":"'
_STAMP_AT = 8 + len(_OPENING)
_STAMP = re.compile(rb"format=(?P<format>\d+) bytes=(?P<bytes>\d{15}) xxh3=(?P<xxh3>[0-9a-f]{16})")
_HEAD = 128
_NAMES = {np.dtype(bool): "BOOL"} | {
    np.dtype(kind): f"{kind[0].upper()}{8 * int(kind[1])}"
    for kind in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
_TYPES = {name: kind for kind, name in _NAMES.items()}
_COPY_AGAIN = "Copy it again from where it came, or fit the model again."


class NewerFormatError(InputError):
    pass


def write_arrays(path: str | PathLike[str], arrays: Arrays) -> None:
    """Piece by piece, where the safetensors library would hold two more copies of them all."""
    # The widest types come first, so that every array is aligned.
    ordered = dict(sorted(arrays.items(), key=lambda pair: (-pair[1].itemsize, pair[0])))
    header = _header(ordered)
    length = len(header) + sum(array.nbytes for array in ordered.values())
    before = header[:_STAMP_AT] + _stamp(length).encode()

    def after() -> Iterator[memoryview]:
        yield memoryview(header)[len(before) + 16 :]
        for array in ordered.values():
            yield from (piece.view(np.uint8).data for piece in pieces(array))

    with atomic_write(path) as file:
        file.writelines(chain([before, _checksum(before, after())], after()))


def read_arrays(path: str | PathLike[str]) -> tuple[int, Arrays]:
    """The file's format, and its arrays."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            stamp = _read_stamp(file.read(_HEAD), path)
            content = _content(file)
    except OSError as error:
        cure = "Give the file that `newcomer fit` wrote with --out."
        raise InputError(f"cannot be read ({error.strerror})", cure, path) from error
    if len(content) < (whole := int(stamp["bytes"])):
        cause = f"is cut off, at {len(content):,} of its {whole:,} bytes"
        raise InputError(cause, _COPY_AGAIN, path)
    start, end = stamp.span("xxh3")
    if _checksum(content[:start], [content[end:]]) != stamp["xxh3"]:
        cause = "was altered or damaged after it was written: its checksum does not match"
        raise InputError(cause, _COPY_AGAIN, path)
    return int(stamp["format"]), _arrays_in(content)


def _content(file: BinaryIO) -> memoryview:
    """A large file is mapped, so that processes share it, if nothing is meant to write into it."""
    status = os.fstat(file.fileno())
    # Windows cannot replace a file that is mapped.
    if os.name == "posix" and status.st_size >= MAPPED_FROM and not status.st_mode & stat.S_IWUSR:
        # Nothing writes to the arrays, but Numba would compile each kernel anew for read-only ones.
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    file.seek(0)
    return np.fromfile(file, np.uint8).data


def _header(arrays: Arrays) -> bytes:
    entries: dict[str, object] = {"__metadata__": {"newcomer": _stamp(0) + "0" * 16}}
    end = 0
    for name, array in arrays.items():
        span = [end, end := end + array.nbytes]
        entries[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def _arrays_in(content: memoryview) -> Arrays:
    body = 8 + int.from_bytes(content[:8], "little")
    entries, arrays = json.loads(bytes(content[8:body])), {}
    del entries["__metadata__"]
    for name, entry in entries.items():
        cells = content[body:][slice(*entry["data_offsets"])]
        arrays[name] = np.frombuffer(cells, _TYPES[entry["dtype"]]).reshape(entry["shape"])
    return arrays


def _stamp(length: int) -> str:
    return f"format={FORMAT} bytes={length:015} xxh3="


def _checksum(before: bytes | memoryview, after: Iterable[memoryview]) -> bytes:
    """Of the whole file, but for the checksum's own digits."""
    digest = xxhash.xxh3_64(before)
    for part in after:
        digest.update(part)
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
        raise NewerFormatError(cause, "Upgrade newcomer, or fit the model again.", path)
    return stamp
