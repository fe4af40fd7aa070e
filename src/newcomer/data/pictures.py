"""Finding the pictures that the column `image` names: in the data folder, and nowhere else."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from newcomer.core.catalog import Column
from newcomer.core.cpus import thread_count
from newcomer.core.errors import warn
from newcomer.core.progress import progress
from newcomer.data.files import File, members_of
from newcomer.data.thumbnails import MOST_BYTES, TOO_LARGE, UnusableError, content_of, thumbnail_of
from newcomer.data.vocabulary import NO_VALUE

_ADDRESS = re.compile(r"([a-z][a-z\d+.-]+:)?//", re.IGNORECASE)
# Each may hold a picture of `MOST_PIXELS`.
_MOST_THREADS = 4
_MOST_NAMED = 10
_MISSING = "is missing"


def is_data_url(cell: str) -> bool:
    return cell[:5].lower() == "data:"


def read_pictures(
    origin: str,
    folder: Path | None,
    items: Sequence[str],
    cells: Sequence[str],
    earlier: Sequence[tuple[str, str]],
) -> tuple[Column, Column]:
    """The cells to keep, and the thumbnails. A `data:` URL is kept as its thumbnail.

    `earlier` has each item's cell and thumbnail so far. An item whose cell is the same keeps its
    thumbnail, so a table can be sent again without its files.
    """
    wanted = dict.fromkeys(cell for cell in cells if _names_a_picture(cell))
    found = dict(zip(wanted, _thumbnails(_Folder(folder), [*wanted]), strict=True))
    kept, thumbnails, faults = [], [], defaultdict[str, list[str]](list)
    for item, cell, (old_cell, old) in zip(items, cells, earlier, strict=True):
        thumbnail, fault = found.get(cell, ("", ""))
        if fault and old and cell == old_cell and (folder is None or fault == _MISSING):
            thumbnail = old
        elif fault:
            faults[fault].append(f"{item!r}" if is_data_url(cell) else f"{item!r} ({cell[:100]})")
        kept.append(thumbnail if is_data_url(cell) else cell)
        thumbnails.append(thumbnail)
    for fault, named in faults.items():
        more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        which = ", ".join(named[:_MOST_NAMED]) + more
        warn(f"{origin}: these items go without their picture, which {fault}: {which}.")
    return Column.of("picture", kept), Column.of("picture", thumbnails)


def _names_a_picture(cell: str) -> bool:
    return bool(cell) and not _ADDRESS.match(cell) and cell[:20].casefold() not in NO_VALUE


def _thumbnails(folder: "_Folder", cells: Sequence[str]) -> list[tuple[str, str]]:
    """For each cell, its thumbnail or what is wrong."""

    def attempt(cell: str) -> tuple[str, str]:
        try:
            # Of several, the first is the main one.
            content = content_of(cell) if is_data_url(cell) else folder.read(cell.split("|")[0])
            return thumbnail_of(content), ""
        except UnusableError as error:
            return "", str(error)

    results = []
    with (
        ThreadPoolExecutor(min(thread_count(), _MOST_THREADS)) as pool,
        progress("Opening pictures", len(cells), "picture") as bar,
    ):
        for result in pool.map(attempt, cells):
            results.append(result)
            bar.update()
    return results


class _Folder:
    """On the disk, or inside an archive. What comes over HTTP has none."""

    def __init__(self, path: Path | None) -> None:
        self._path = path and Path(os.path.realpath(path))
        above = (self._path, *self._path.parents) if self._path else ()
        archive = next(filter(os.path.isfile, above), None)
        self._members = archive and {m.path: m for m in members_of(File(archive)).values()}

    def read(self, name: str) -> bytes:
        if self._path is None:
            raise UnusableError("is a file's name, where only a data: URL can be read")
        # Windows writes the other slash, and macOS may store an accent apart from its letter.
        name = name.strip().replace("\\", "/")
        try:
            for spelling in (name, unicodedata.normalize("NFD", name)):
                path = Path(os.path.realpath(self._path / spelling))
                if not path.is_relative_to(self._path):
                    raise UnusableError("lies outside the data folder")
                if self._members and path in self._members:
                    return self._members[path].read()
                if path.is_file():
                    if path.stat().st_size > MOST_BYTES:
                        raise UnusableError(TOO_LARGE)
                    return path.read_bytes()
        except OSError as error:
            raise UnusableError(f"cannot be read ({error.strerror})") from None
        except ValueError:
            raise UnusableError(_MISSING) from None
        raise UnusableError(_MISSING)
