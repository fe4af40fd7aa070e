"""From what the caller names as a source to its sheets."""

import difflib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from newcomer.core.errors import InputError, some_of, warn
from newcomer.data.delimited import read_table
from newcomer.data.files import OTHER_FORMATS, Files, files_in, plain_name
from newcomer.data.frames import Frames
from newcomer.data.layouts.registry import LAYOUT_FILE, read_layout
from newcomer.data.roles import ROLES, with_roles
from newcomer.data.sheet import Part, Sheet

Source: TypeAlias = str | os.PathLike[str] | Frames
Sources: TypeAlias = Source | Iterable[Source]

_PARTS: dict[str, Part] = {
    f"{part}{ending}": part for part in ROLES for ending in (".csv", ".tsv", *OTHER_FORMATS)
}


def open_sources(sources: Sources, columns: Mapping[str, str] | None = None) -> list[Sheet]:
    """Every table of every source, in order, with its columns named by role."""
    given = _listed(sources)
    folders = {s: files_in(s) for s in given if isinstance(s, Path) and _is_folder(s)}
    sheets: list[Sheet] = []
    for source in given:
        if isinstance(source, Frames):
            sheets += source.sheets
        elif source not in folders:
            sheets.append(read_table(source, _PARTS.get(plain_name(source), "interactions")))
        else:
            others = [files for folder, files in folders.items() if folder != source]
            sheets += _open_folder(source, folders[source], others)
    return with_roles(sheets, columns or {})


def data_files_in(folder: Path) -> list[Path]:
    """The files that reading the folder may open."""
    files = files_in(folder)
    is_plain = any(_PARTS.get(name) == "interactions" for name in files)
    return [
        path
        for name, path in files.items()
        if name in _PARTS or (not is_plain and LAYOUT_FILE.fullmatch(name))
    ]


def _is_folder(path: Path) -> bool:
    # Unlike `Path.is_dir`, this never raises: reading the path then says what is wrong with it.
    return os.path.isdir(path)  # noqa: PTH112


def _listed(sources: Sources) -> list[Path | Frames]:
    many: Iterable[object] = [sources]
    if isinstance(sources, Iterable) and not (
        isinstance(sources, str) or hasattr(sources, "columns")
    ):
        many = sources
    listed: dict[object, Path | Frames] = {}
    for source in many:
        if isinstance(source, Frames):
            listed[source] = source
        elif isinstance(source, str | os.PathLike):
            if os.path.realpath(source) in listed:
                warn(f"{os.fspath(source)} is given more than once, and is read once.")
            listed.setdefault(os.path.realpath(source), Path(source))
        else:
            cure = "Give a path, or wrap data frames in newcomer.from_frames(...)."
            raise InputError(f"a {type(source).__name__} is not a source", cure)
    if not listed:
        raise InputError("no source was given", "Name a data folder or a table of interactions.")
    return list(listed.values())


def _open_folder(folder: Path, files: Files, others: list[Files]) -> list[Sheet]:
    found = {part: [files[n] for n in _PARTS if _PARTS[n] == part and n in files] for part in ROLES}
    if not found["interactions"] and (sheets := read_layout(files, others)):
        return sheets
    if not any(found.values()):
        held = f"only {some_of(sorted(p.name for p in files.values()))}" if files else "no files"
        cause = f"this is not a data folder: it has no interactions.csv, and holds {held}"
        cure = "Name the table of users and items interactions.csv, or give that file's own path."
        raise InputError(cause, cure, folder)
    for part, paths in found.items():
        tables = [path for path in paths if plain_name(path).endswith((".csv", ".tsv"))]
        if len(tables) > 1:
            cause = f"both {tables[0].name} and {tables[1].name} are here"
            raise InputError(cause, "Remove one of them.", folder)
        for name in [] if paths else difflib.get_close_matches(f"{part}.csv", files, 1, 0.85):
            warn(f"{files[name]} is not read. If it should be, name it {part}.csv.")
    return [read_table(paths[0], part) for part, paths in found.items() if paths]
