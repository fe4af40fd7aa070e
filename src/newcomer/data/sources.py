"""From what the caller names as a source to its sheets."""

import difflib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, Unpack

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.data.files import File, Files, files_in, members_of
from newcomer.data.flat import with_described
from newcomer.data.formats.registry import GRAPHS, TABLES, read_sheets, read_table
from newcomer.data.frames import Frames
from newcomer.data.layouts.registry import HEADLESS, LAYOUT_FILE, read_layout
from newcomer.data.options import Reading, checked
from newcomer.data.orders import tidied, warn_of_absent, without_dropped
from newcomer.data.parts import sorted_out
from newcomer.data.roles import ROLES, check_choices, warn_of_unused, with_roles
from newcomer.data.sheet import Part, Sheet

Source: TypeAlias = str | os.PathLike[str] | Frames
Sources: TypeAlias = Source | Iterable[Source]

_PARTS: dict[str, Part] = {f"{part}{ending}": part for part in ROLES for ending in TABLES}


def open_sources(
    sources: Sources, known: Dataset | None = None, **given: Unpack[Reading]
) -> list[Sheet]:
    """Every table of every source, with its columns named by role.

    `known` is the data that they will be added to.
    """
    listed = as_list(sources)
    reading = checked(given)
    sheets = [replace(sheet, reading=reading) for sheet in _sheets_of(listed, reading)]
    check_choices(sheets, reading.get("columns") or {})
    sheets = _with_roles(sheets, known or Dataset())
    warn_of_absent(sheets, reading)
    sheets = [tidied(s) if s.part == "interactions" else without_dropped(s) for s in sheets]
    sheets = with_described(sheets, known)
    for sheet in sheets:
        warn_of_unused(sheet)
    return sheets


def data_files_in(folder: Path) -> list[Path]:
    """The files that reading the folder may open."""
    files = files_in(folder)
    is_plain = any(_PARTS.get(name) == "interactions" for name in files)
    tables = _loose_tables(files)
    return [
        file.path
        for name, file in files.items()
        if name in _PARTS
        or file.ending in GRAPHS
        or (not is_plain and (LAYOUT_FILE.fullmatch(name) or file in tables))
    ]


def as_list(sources: Sources) -> list[Source]:
    many: Iterable[object] = [sources]
    if isinstance(sources, Iterable) and not (
        isinstance(sources, str) or hasattr(sources, "columns")
    ):
        many = sources
    listed: dict[object, Source] = {}
    for source in many:
        if isinstance(source, Frames):
            listed[source] = source
        elif isinstance(source, str | os.PathLike):
            if os.path.realpath(source) in listed:
                warn(f"{os.fspath(source)} is given more than once, and is read once.")
            listed.setdefault(os.path.realpath(source), source)
        else:
            cure = "Give a path, or wrap data frames in newcomer.from_frames(...)."
            raise InputError(f"a {type(source).__name__} is not a source", cure)
    if not listed:
        raise InputError("no source was given", "Name a data folder or a table of interactions.")
    return list(listed.values())


def _sheets_of(sources: Sequence[Source], reading: Reading) -> list[Sheet]:
    paths = [Path(source) for source in sources if not isinstance(source, Frames)]
    folders = {path: files for path in paths if (files := files_at(path)) is not None}
    sheets: list[Sheet] = []
    # Single tables are sorted out together, since one may hold the orders of another's lines.
    loose: list[Sheet] = []
    for source in sources:
        if isinstance(source, Frames):
            sheets += source.sheets
        elif (path := Path(source)) in folders:
            others = [files for folder, files in folders.items() if folder != path]
            sheets += _open_folder(path, folders[path], others, reading)
        elif (file := File(path)).name in _PARTS and file.stem != "interactions":
            sheets.append(read_table(file, _PARTS[file.name], reading))
        elif len(tables := read_sheets(file, "interactions", reading)) > 1:
            sheets += tables if file.ending in GRAPHS else sorted_out(tables, all_wanted=False)
        elif file.stem == "interactions":
            sheets += tables
        else:
            sheets += tables
            loose += tables
    placed = {s.origin: s for s in sorted_out(loose, all_wanted=True)} if loose else {}
    return [
        placed[s.origin] if s in loose else s
        for s in sheets
        if s not in loose or s.origin in placed
    ]


def files_at(path: Path) -> Files | None:
    """None for a single table."""
    # Unlike `Path.is_dir`, this never raises: reading the path then says what is wrong with it.
    if os.path.isdir(path):  # noqa: PTH112
        return files_in(path)
    if (file := File(path)).is_archive:
        return members_of(file)
    return {file.name: file} if file.name in HEADLESS else None


def _open_folder(folder: Path, files: Files, others: list[Files], reading: Reading) -> list[Sheet]:
    found = {part: [files[n] for n in _PARTS if _PARTS[n] == part and n in files] for part in ROLES}
    graphs = [file for file in files.values() if file.ending in GRAPHS]
    sheets = [sheet for file in graphs for sheet in read_sheets(file, "graph", reading)]
    if not found["interactions"] and (published := read_layout(files, others, reading)):
        return published + sheets
    for paths in found.values():
        if len(paths) > 1:
            cause = f"both {paths[0].path.name} and {paths[1].path.name} are here"
            raise InputError(cause, "Remove one of them, or give the other's own path.", folder)
    sheets += [read_table(paths[0], part, reading) for part, paths in found.items() if paths]
    if found["interactions"]:
        for part in (part for part, paths in found.items() if not paths):
            for name in difflib.get_close_matches(f"{part}.csv", files, 1, 0.85):
                warn(f"{files[name]} is not read. If it should be, name it {part}.csv.")
        return sheets
    loose = [s for file in _loose_tables(files) for s in read_sheets(file, "interactions", reading)]
    if not (sheets or loose):
        held = (
            f"only {some_of([file.path.name for file in files.values()])}" if files else "no files"
        )
        cause = f"this is not a data folder: it has no table, and holds {held}"
        cure = "Name the table of users and items interactions.csv, or give that file's own path."
        raise InputError(cause, cure, folder)
    return sorted_out(loose, all_wanted=False, beside=bool(sheets)) + sheets if loose else sheets


def _loose_tables(files: Files) -> list[File]:
    """A .json file is as often settings or results, and a .txt file a read-me."""
    for endings in (set(TABLES) - {".json"}, {".json"}, {".txt"}):
        if tables := [file for file in files.values() if file.ending in endings]:
            return [t for t in tables if t.name not in _PARTS and not t.stem.startswith("readme")]
    return []


def _with_roles(sheets: Sequence[Sheet], known: Dataset) -> list[Sheet]:
    logs = {sheet: with_roles(sheet) for sheet in sheets if sheet.part == "interactions"}
    like = {
        key: log.heading(key) for log in logs.values() for key in ("user", "item") if key in log
    }
    attributes = {"items": known.catalog.attributes, "users": known.profiles.attributes}
    return [
        logs[sheet]
        if sheet in logs
        else with_roles(
            sheet,
            like=like,
            attributes=attributes[sheet.part].columns if sheet.part in attributes else (),
        )
        for sheet in sheets
    ]
