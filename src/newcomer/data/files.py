"""From a path to UTF-8 text with plain line ends: the one place for packings and encodings."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from newcomer.core.errors import InputError

# A folder's files by plain name.
Files: TypeAlias = dict[str, Path]

_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".xz": lzma.decompress,
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
}
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".zip", ".tar", ".tgz")
_SAVE_AS_CSV = 'Save it as CSV in UTF-8 (in a spreadsheet, "CSV UTF-8").'


def plain_name(path: Path) -> str:
    """The file's name in lower case, without the ending that says how it is packed."""
    return (path.stem if path.suffix.lower() in _UNPACKERS else path.name).lower()


def files_in(folder: Path) -> Files:
    """Of a packed file and its unpacked twin, the second is chosen."""
    try:
        paths = sorted(folder.iterdir(), reverse=True)
    except OSError as error:
        raise _unreadable(folder, error) from error
    return {plain_name(p): p for p in paths if not p.name.startswith(".") and not p.is_dir()}


def companion(files: Files, name: str, layout: str) -> Path:
    """A file without which the others cannot be read."""
    if name not in files:
        folder = next(iter(files.values())).parent
        cause = f"this looks like {layout}, but {name} is missing"
        raise InputError(cause, "Copy or download the whole data set again.", folder)
    return files[name]


def read_text(path: Path, *, published_in: str | None = None) -> bytes:
    """`published_in` is the encoding in which a public data set's makers wrote this file."""
    if (ending := Path(plain_name(path)).suffix) in OTHER_FORMATS:
        raise InputError(f"{ending} files cannot be read", _SAVE_AS_CSV, path)
    text = _unpacked(path).removeprefix(codecs.BOM_UTF8)
    if b"\0" in text:
        line = text.count(b"\n", 0, text.index(b"\0")) + 1
        raise InputError("this is UTF-16 or binary data, not UTF-8 text", _SAVE_AS_CSV, path, line)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text.isascii() or text.decode()
    except UnicodeDecodeError as error:
        if published_in:
            return text.decode(published_in).encode()
        line = text.count(b"\n", 0, error.start) + 1
        raise InputError("the text's encoding is not UTF-8", _SAVE_AS_CSV, path, line) from None
    return text


def _unpacked(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from error
    unpack = _UNPACKERS.get(path.suffix.lower())
    try:
        return unpack(data) if unpack else data
    except (OSError, EOFError, ValueError, lzma.LZMAError, zlib.error) as error:
        cause = f"this is not a whole {path.suffix} file ({error})"
        raise InputError(cause, "Copy or download it again.", path) from error


def _unreadable(path: Path, error: OSError) -> InputError:
    cure = "Check the path's spelling, and that you may read it."
    return InputError(f"cannot be read ({error.strerror})", cure, path)
