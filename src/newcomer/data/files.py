"""Files in folders and archives, their bytes, and how large they may be."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple, TypeAlias

from xopen import xopen

from newcomer.core.errors import InputError

# Each limit is far above real use.
MOST_COLUMNS = 10_000
LONGEST_CELL = 1_000_000
DEEPEST_NESTING = 32
MOST_MEMBERS = 10_000
# A table shrinks 5 to 30 times when it is packed, and a file made to fill the memory 1,000 times.
_MOST_GROWTH = 200
_ALWAYS_ALLOWED = 256 * 10**6
_NEVER_ALLOWED = 16 * 10**9
_PACKINGS = (".gz", ".bz2", ".xz", ".zst")
_CHUNK, _HEAD = 1 << 24, 1 << 16


class Span(NamedTuple):
    """A chunk of a file: bytes of its plain text at `source`, or rows of Parquet.

    Text is read after its first `header` bytes. So many lines or rows are `skipped` before the
    chunk, and those before `first_line` belong to the chunk before it.
    """

    source: Path
    start: int = 0
    end: int = 0
    skipped: int = 0
    first_line: int = 0
    header: int = 0

    def read(self) -> bytes:
        with self.source.open("rb") as stream:
            header = stream.read(self.header)
            stream.seek(self.start)
            return header + stream.read(self.end - self.start)


@dataclass(frozen=True)
class File:
    """A file on the disk, a `span` of one, or a member of an archive with its `content`."""

    path: Path
    content: bytes | None = field(default=None, repr=False)
    span: Span | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        """In lower case, and without the ending that says how it is packed."""
        return (self.path.stem if self.is_packed else self.path.name).lower()

    @property
    def is_packed(self) -> bool:
        return self.path.suffix.lower() in _PACKINGS

    @property
    def skipped(self) -> int:
        """What to add to the number of a line of its span, to get that in the file."""
        return self.span.skipped if self.span else 0

    @property
    def stem(self) -> str:
        return Path(self.name).stem

    @property
    def ending(self) -> str:
        return Path(self.name).suffix

    @property
    def is_archive(self) -> bool:
        return self.ending in (".zip", ".tar", ".tgz")

    def read(self) -> bytes:
        if self.content is not None:
            return self.content
        try:
            if self.span is not None:
                return self.span.read()
            data = self.path.read_bytes()
        except OSError as error:
            raise _unreadable(self.path, error) from error
        return _unpacked(self.path, data, most_unpacked_bytes(len(data)))

    def head(self) -> bytes:
        """The first bytes of a file on the disk, unpacked."""
        with damage_reported(self.path), xopen(self.path, "rb", threads=0) as stream:
            return stream.read(_HEAD)


# A folder's or an archive's files by `name`.
Files: TypeAlias = dict[str, File]


def files_in(folder: Path) -> Files:
    """Of a packed file and its unpacked copy, the second is chosen."""
    try:
        paths = sorted(folder.iterdir(), reverse=True)
    except OSError as error:
        raise _unreadable(folder, error) from error
    files = (File(path) for path in paths if not _is_hidden(path.name) and not path.is_dir())
    return dict(sorted({file.name: file for file in files}.items()))


def members_of(archive: File) -> Files:
    """The files at any depth, as if they lay in one folder."""
    data, files = archive.read(), Files()
    left = room = most_unpacked_bytes(len(data) if archive.content else archive.path.stat().st_size)
    with damage_reported(archive.path):
        for name, size, stream in _entries(archive, data):
            # This kind of path knows both kinds of slash, and drives.
            inner = PureWindowsPath(name)
            if inner.anchor or ".." in inner.parts:
                cause = f"the member {name!r} lies outside the archive's folder"
                raise InputError(cause, "Pack the files again, from inside their folder.", archive)
            if any(map(_is_hidden, inner.parts)):
                continue
            if size > left:
                raise too_large(archive, room)
            path = archive.path.joinpath(*inner.parts)
            content = _unpacked(path, stream.read(size), left)
            file, left = File(path, content), left - len(content)
            if files.setdefault(file.name, file) is not file:
                cause = f"two files in this archive are named {inner.name!r}"
                raise InputError(cause, "Unpack it, and give the folders that you mean.", archive)
    return dict(sorted(files.items()))


def companion(files: Files, name: str, layout: str) -> File:
    """A file without which the others cannot be read."""
    if name not in files:
        cause = f"this looks like {layout}, but {name} is missing"
        raise InputError(cause, "Copy or download the whole data set again.", folder_of(files))
    return files[name]


def folder_of(files: Files) -> Path:
    return next(iter(files.values())).path.parent


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    # Each packing has errors of its own, and a locked or exotic member raises built-in ones.
    except Exception as error:
        cause = f"this is not a whole {path.suffix} file that can be opened ({error})"
        raise InputError(cause, "Copy, download or save it again.", path) from error


def most_unpacked_bytes(packed: int) -> int:
    """How many bytes may come out of a file of this size."""
    return min(max(_ALWAYS_ALLOWED, _MOST_GROWTH * packed), _NEVER_ALLOWED)


def too_large(file: PathLike[str], room: int) -> InputError:
    cause = f"this unpacks to more than {room / 1e6:,.0f} MB, the limit for a file of its size"
    return InputError(cause, "If it is really a table, unpack it or save it as plain CSV.", file)


def too_long(file: str | PathLike[str], line: int | None) -> InputError:
    cause = f"a cell is longer than the limit of {LONGEST_CELL:,} characters"
    return InputError(cause, "Shorten it, or close the quotation mark that starts it.", file, line)


def too_deep(file: PathLike[str], line: int | None) -> InputError:
    cause = f"values are nested more than {DEEPEST_NESTING} deep, which is the limit"
    return InputError(cause, "Give each event or item a flat record of its own.", file, line)


def _entries(archive: File, data: bytes) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Each plain file's name, size and content. Links are not followed."""
    crowded = InputError(
        f"this holds more than {MOST_MEMBERS:,} files, which is the limit",
        "Pack the tables alone.",
        archive,
    )
    if archive.ending == ".zip":
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            if len(zipped.filelist) > MOST_MEMBERS:
                raise crowded
            for entry in zipped.filelist:
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, zipped.open(entry)
        return
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tarred:
        for number, member in enumerate(tarred, 1):
            if number > MOST_MEMBERS:
                raise crowded
            if member.isfile() and (stream := tarred.extractfile(member)):
                yield member.name, member.size, stream


def _unpacked(path: Path, data: bytes, room: int) -> bytes:
    if path.suffix.lower() not in (*_PACKINGS, ".tgz"):
        return data
    whole = io.BytesIO()
    with damage_reported(path), xopen(io.BytesIO(data), "rb", threads=0) as stream:
        while chunk := stream.read(_CHUNK):
            if whole.tell() + len(chunk) > room:
                raise too_large(path, room)
            whole.write(chunk)
    return whole.getvalue()


def _is_hidden(name: str) -> bool:
    """What macOS, an editor or an open spreadsheet leaves beside the real files."""
    return name.startswith((".", "~$")) or name == "__MACOSX"


def _unreadable(path: Path, error: OSError) -> InputError:
    cure = "Check the path's spelling, and that you may read it."
    return InputError(f"cannot be read ({error.strerror})", cure, path)
