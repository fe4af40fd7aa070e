"""Guarding an output: its path before the work starts, and its stream from other words."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from typer import echo

from newcomer.core.atomic import descriptor_of
from newcomer.core.errors import InputError


def check_output(out: Path | None, *inputs: Path | None) -> None:
    """Refuse a path that cannot be written, or where a file that is being read would be lost."""
    if out is None:
        return
    cure = "Choose a file in a folder that exists and may be written to."
    try:
        if out.is_dir():
            raise InputError("is a folder", f"Name a file, such as {out / 'NAME'}.", out)
        if out.is_file() and any(map(out.samefile, _files_in(inputs))):
            raise InputError("is also an input, and would be lost", "Choose another name.", out)
        if not out.exists() or (out.is_file() and descriptor_of(out) is None):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(out)).parent).close()
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", cure, out) from error


def is_stream(out: Path) -> bool:
    """Such as standard output or a pipe, beside which no checkpoint can be kept."""
    return descriptor_of(out) is not None or (out.exists() and not out.is_file())


def conclude(words: object, *outputs: Path | None) -> None:
    """Print a command's last words, on standard error if an output has taken standard output."""
    echo(words, err=any(out and descriptor_of(out) == 1 for out in outputs))


def _files_in(inputs: tuple[Path | None, ...]) -> Iterator[Path]:
    for path in filter(None, inputs):
        if path.is_dir():
            from newcomer.data.sources import data_files_in

            yield from filter(Path.exists, data_files_in(path))
        elif path.exists():
            yield path
