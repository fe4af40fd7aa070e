"""Writing a file so that it is either whole or untouched."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from newcomer.core.errors import InputError

_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d+)")
_STREAMS = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """The open file that a path such as /dev/stdout stands for."""
    name = str(Path(path))
    match = _DESCRIPTOR.fullmatch(_STREAMS.get(name, name))
    return int(match[1]) if match else None


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    if (descriptor := descriptor_of(path)) is not None:
        # Opening it again by name would empty a file that the shell is appending to.
        with os.fdopen(descriptor, "wb", closefd=False) as stream:
            yield stream
        return
    if Path(path).is_char_device() or Path(path).is_fifo():
        with Path(path).open("wb") as stream:
            yield stream
        return
    with replacing(path) as draft, draft.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A free name beside `path`. If the block leaves a file there, that takes its place."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".newcomer-{secrets.token_hex(6)}.part")
    try:
        yield draft
        if not draft.exists():
            return
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        cure = "Choose a file in a folder that exists, has room and may be written to."
        raise InputError(f"cannot be written ({error.strerror})", cure, path) from error
    finally:
        if draft.exists():
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """Without this, a power cut can undo the renaming. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
