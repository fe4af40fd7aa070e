"""One `Stored` record in a file of its own, such as a checkpoint."""

import json
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from newcomer.core.errors import InputError
from newcomer.core.stored import Stored
from newcomer.recommender.envelope import read_arrays, write_arrays
from newcomer.recommender.packing import Arrays, Packer, unpack

Record = TypeVar("Record", bound=Stored)

FORMAT = 1
_CONTENTS = "contents.json"


def save(path: Path, record: Stored) -> None:
    packer = Packer()
    contents = {"format": FORMAT, "record": packer.pack(record, "")}
    write_arrays(path, joined(contents, packer.arrays))


def load(path: Path, kind: type[Record], cure: str) -> Record | None:
    """None if there is no such file. The `cure` is for one that is damaged."""
    if not path.exists():
        return None
    try:
        contents, arrays = parted(read_arrays(path))
        is_newer = contents["format"] > FORMAT
        record = None if is_newer else unpack(contents["record"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("is damaged, or cannot be read", cure, path) from error
    if not isinstance(record, kind):
        raise InputError("was written by another release", "Upgrade newcomer.", path)
    return record


def joined(contents: object, arrays: Arrays) -> Arrays:
    return {_CONTENTS: np.frombuffer(json.dumps(contents).encode(), np.uint8), **arrays}


def parted(arrays: Arrays) -> tuple[Any, Arrays]:
    return json.loads(arrays.pop(_CONTENTS).tobytes()), arrays
