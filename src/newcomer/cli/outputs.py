"""Making sure of an output's path before the work starts."""

import os
import tempfile
from pathlib import Path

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
        if out.is_file() or not out.exists():
            tempfile.TemporaryFile(dir=Path(os.path.realpath(out)).parent).close()
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", cure, out) from error


def _files_in(inputs: tuple[Path | None, ...]) -> list[Path]:
    paths = [path for path in inputs if path and path.exists()]
    return [file for path in paths for file in (path.glob("*.csv") if path.is_dir() else [path])]
