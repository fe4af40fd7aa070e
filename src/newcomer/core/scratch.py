"""Values that a fit keeps on the disk, so that they need not be in memory."""

import io
import mmap
import os
import pickle
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from newcomer.core.stored import Stored

Value = TypeVar("Value", covariant=True)
Given = TypeVar("Given")

_ALIGNMENT = 64
_PIECE = 1 << 22


class Kept(Protocol[Value]):
    """A value that is at hand when it is asked for."""

    def get(self) -> Value: ...

    def discard(self) -> None: ...


@dataclass(frozen=True, eq=False)
class InMemory(Generic[Value]):
    value: Value

    def get(self) -> Value:
        return self.value

    def discard(self) -> None:
        pass


@dataclass(frozen=True)
class OnDisk(Generic[Value]):
    """A pickle and then its arrays, which lie at the `spans`. Only this fit's processes read it."""

    path: Path
    spans: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, value: Given, folder: Path) -> "OnDisk[Given]":
        buffers, stream, spans = list[pickle.PickleBuffer](), io.BytesIO(), []
        _Pickler(stream, 5, buffer_callback=buffers.append).dump(value)
        with (path := new_path(folder)).open("xb") as file:
            for content in (stream.getbuffer(), *(each.raw() for each in buffers)):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                spans.append((file.tell(), file.tell() + file.write(content)))
        return OnDisk(path, tuple(spans))

    def get(self) -> Value:
        """Only the parts of its arrays that are used are read."""
        return self._from(memoryview(_Mapping.of(self.path)))

    def read(self) -> Value:
        """A copy in memory, which may be changed."""
        return self._from(np.fromfile(self.path, np.uint8).data)

    def pop(self) -> Value:
        value = self.read()
        self.discard()
        return value

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def _from(self, content: memoryview) -> Value:
        pickled, *buffers = (content[start:end] for start, end in self.spans)
        value: Value = pickle.loads(pickled, buffers=buffers)
        return value


def keep(value: Given, folder: Path | None) -> Kept[Given]:
    return InMemory(value) if folder is None else OnDisk.of(value, folder)


def new_path(folder: Path) -> Path:
    """A task that is run twice must not write the same file."""
    return folder / secrets.token_hex(8)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In TMPDIR, or else in /var/tmp, because /tmp is often in memory."""
    parent = os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else None)
    with tempfile.TemporaryDirectory(
        prefix="newcomer-", dir=parent, ignore_cleanup_errors=True
    ) as f:
        yield Path(f).absolute()


def concatenated(arrays: Iterable[NDArray[Any]], kind: DTypeLike, folder: Path) -> NDArray[Any]:
    """One array that lies in a file. It stays usable after the folder is deleted."""
    with (path := new_path(folder)).open("xb") as file:
        for array in arrays:
            file.write(np.ascontiguousarray(array, kind).data)
    if not path.stat().st_size:
        return np.zeros(0, kind)
    mapping = _Mapping.of(path)
    mapping.is_column = True
    return np.frombuffer(mapping, kind)


def pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """An array's values in order. Of one that lies in a file, only a piece is held at a time."""
    values, mapping = array.ravel(), _mapping_of(array)
    for start in range(0, len(values), _PIECE):
        yield values[start : start + _PIECE]
        if mapping is not None and os.name == "posix":
            mapping.madvise(mmap.MADV_DONTNEED)


class _Mapping(mmap.mmap):
    path: Path
    # Its file lasts as long as the folder, so that others can refer to it.
    is_column = False

    @classmethod
    def of(cls, path: Path) -> "_Mapping":
        # Nothing writes to it, but Numba would compile each kernel anew for read-only arrays.
        with path.open("r+b") as file:
            mapping = cls(file.fileno(), 0)
        mapping.path = path
        return mapping


def _mapping_of(array: NDArray[Any]) -> _Mapping | None:
    owner: object = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return owner if isinstance(owner, _Mapping) else None


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Stored) and is_dataclass(value):
            # Without its caches and locks.
            return type(value), tuple(getattr(value, field.name) for field in fields(value))
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.flags.c_contiguous:
            mapping = _mapping_of(value)
            if len(value) and mapping is not None and mapping.is_column and mapping.path.exists():
                offset = value.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
                return _part_of_column, (mapping.path, value.dtype, len(value), offset)
        return NotImplemented


def _part_of_column(path: Path, kind: DTypeLike, count: int, offset: int) -> NDArray[Any]:
    mapping = _Mapping.of(path)
    mapping.is_column = True
    return np.frombuffer(mapping, kind, count, offset)
