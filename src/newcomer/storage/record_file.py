"""One `Stored` record in a file of its own, such as a checkpoint, or as bytes for a database."""

from pathlib import Path
from typing import Any, TypeVar

import safetensors.numpy

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.storage.migrations import format_1
from newcomer.storage.packing import Packer, embed_json, extract_json, unpack
from newcomer.storage.tensor_file import FORMAT, NewerFormatError, read_arrays, write_arrays

Record = TypeVar("Record", bound=Stored)


def save(path: Path, record: Stored) -> None:
    packer = Packer()
    write_arrays(path, embed_json({"record": packer.pack(record, "")}, packer.arrays))


def to_bytes(record: object) -> bytes:
    packer = Packer()
    contents = {"format": FORMAT, "record": packer.pack(record, "")}
    return safetensors.numpy.save(dict(embed_json(contents, packer.arrays)))


def from_bytes(content: bytes) -> Any:
    """None if a later release wrote it."""
    contents, arrays = extract_json(safetensors.numpy.load(content))
    return unpack(contents["record"], arrays) if contents["format"] <= FORMAT else None


def load(path: Path, kind: type[Record], cure: str) -> Record | None:
    """None if there is no such file. The `cure` is for one that is damaged."""
    if not path.exists():
        return None
    another = InputError("was written by another release", "Upgrade newcomer.", path)
    try:
        file_format, arrays = read_arrays(path)
        packed = extract_json(arrays)[0]["record"]
        record = unpack(format_1.tagged(packed) if file_format == 1 else packed, arrays)
    except (NewerFormatError, KeyError) as error:
        raise another from error
    except (TypeError, ValueError) as error:
        raise InputError("is damaged, or cannot be read", cure, path) from error
    if not isinstance(record, kind):
        raise another
    return record
