"""Finding the logs among the sources, and cutting them into chunks that are read one by one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray
from xopen import xopen

from newcomer.core.arrays import Ints, Mask
from newcomer.core.errors import InputError
from newcomer.core.scratch import new_path
from newcomer.data.files import File, Span, damage_reported, most_unpacked_bytes, too_large
from newcomer.data.formats.registry import DELIMITED, JSON, PARQUET
from newcomer.data.sheet import Sheet

# A chunk starts so many rows early, to see the first line of an order that it has the rest of.
OVERLAP = 1000
_BLOCK, _PACKED_RATIO = 1 << 24, 4
_QUOTE, _FEED, _RETURN, _SPACE = b'"\n\r '


def rows_in(files: Sequence[File]) -> int:
    """About how many rows there are, by a Parquet file's own word or by a text's first lines."""
    rows = 0
    for file in files:
        size = file.path.stat().st_size * (_PACKED_RATIO if file.is_packed else 1)
        # A file that cannot be opened is reported by its reader.
        with suppress(InputError):
            if file.ending in PARQUET and not file.is_packed:
                rows += _parquet_rows(file.path)
            elif file.ending in (*DELIMITED, *JSON) and (head := file.head()):
                rows += size * max(head.count(b"\n"), head.count(b"\r")) // len(head)
    return rows


def can_be_cut(file: File) -> bool:
    """Text in UTF-16 cannot."""
    if file.ending in PARQUET:
        return not file.is_packed
    return file.ending in DELIMITED and b"\0" not in file.head()


def unpacked(file: File, source: Path, folder: Path) -> Path:
    """Where the plain bytes are of the file at `source`."""
    room, path = most_unpacked_bytes(source.stat().st_size), new_path(folder)
    if not file.is_packed:
        return source
    with path.open("xb") as plain:
        for block in _unpacked_blocks(source):
            if plain.tell() + len(block) > room:
                raise too_large(file, room)
            plain.write(block)
    return path


def opening_of(file: File, source: Path, size: int) -> File:
    """About so many of its first bytes, or the rows that those would hold as text."""
    if file.ending in PARQUET:
        return replace(file, span=Span(source, end=size // 100))
    with source.open("rb") as stream:
        text = stream.read(size + 1)
    if len(text) <= size:
        return replace(file, span=Span(source, end=len(text)))
    ends, _ = _record_ends(_bytes(text), _among(b",;\t|"), True)
    return replace(file, span=Span(source, end=int(ends[-1]) if len(ends) else size))


def chunks_of(opening: File, sheet: Sheet, rows: int) -> list[File]:
    """The whole file, in equal chunks of at most about so many rows. `sheet` is the opening's."""
    assert opening.span is not None
    source = opening.span.source
    if opening.ending in PARQUET:
        total = _parquet_rows(source)
        starts = ((max(first - OVERLAP, 0), first, end) for first, end in _cuts(total, rows))
        spans = [Span(source, start, end, start, first + 1) for start, first, end in starts]
    else:
        spans = [*_text_spans(source, sheet, rows * opening.span.end // max(len(sheet), 1))]
    return [replace(opening, span=span) for span in spans]


def _parquet_rows(path: Path) -> int:
    with damage_reported(path):
        return int(pl.scan_parquet(path, glob=False).select(pl.len()).collect().item())


def _unpacked_blocks(path: Path) -> Iterator[bytes]:
    with damage_reported(path), xopen(path, "rb", threads=0) as stream:
        while block := stream.read(_BLOCK):
            yield block


def _bytes(text: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(text, np.uint8)


def _among(characters: bytes) -> Mask:
    return np.isin(np.arange(256), [*characters])


def _cuts(total: int, most: int) -> Sequence[tuple[int, int]]:
    count = max(-(-total // most), 1)
    return [*pairwise(total * n // count for n in range(count + 1))]


def _text_spans(source: Path, sheet: Sheet, size: int) -> Iterator[Span]:
    """Only a scan from the start can tell a line break in a cell from the end of a row."""
    total = source.stat().st_size
    separator = (sheet.reading.get("separator") or sheet.separator).encode()[-1:]
    span, place, line, header_line = Span(source), 0, 0, sheet.header_line or 1
    with source.open("rb") as stream:
        is_spaced = separator + b" " in b"".join(
            stream.readline(_BLOCK) for _ in range(header_line)
        )
        for _, target in _cuts(total, max(size, 1))[:-1]:
            stream.seek(place)
            text = _bytes(stream.read(target - place))
            ends, lines = _record_ends(text, _among(separator), is_spaced)
            # The rows below the header, each with the end of the row before it.
            first = int(lines.searchsorted(header_line - line))
            if len(ends) - first < 2:
                continue
            yield span._replace(end=place + int(ends[-1]))
            header = span.header or int(ends[first])
            back = max(len(ends) - 1 - OVERLAP, first)
            start, skipped = place + int(ends[back]), line + int(lines[back]) - header_line
            place, line = place + int(ends[-1]), line + int(lines[-1])
            span = Span(source, start, 0, skipped, line + 1, header)
    yield span._replace(end=total)


@njit(cache=True, nogil=True)
def _record_ends(text: NDArray[np.uint8], is_separator: Mask, is_spaced: bool) -> tuple[Ints, Ints]:
    """Where each whole row ends, and how many lines have by then. The text starts with a row."""
    ends, lines = np.empty(len(text), np.int32), np.empty(len(text), np.int32)
    # Only at the start of a cell, or doubled, is a quotation mark more than a sign for inches.
    count, line, is_quoted, may_open = 0, 0, False, True
    for place in range(len(text) - 1):
        byte = text[place]
        if byte == _QUOTE:
            may_open, is_quoted = is_quoted, may_open and not is_quoted
        elif byte == _FEED or (byte == _RETURN and text[place + 1] != _FEED):
            line, may_open = line + 1, True
            if not is_quoted:
                ends[count], lines[count], count = place + 1, line, count + 1
        elif not (is_spaced and byte == _SPACE):
            may_open = is_separator[byte]
    return ends[:count], lines[:count]
