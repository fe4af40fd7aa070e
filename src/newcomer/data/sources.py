"""From what the caller names as a source to its sheets."""

import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, Unpack

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, collected_warnings, note, some_of, warn
from newcomer.data.cells import without_dot_zero
from newcomer.data.diaries import with_owner, with_titles_matched
from newcomer.data.files import File, Files, files_in, members_of
from newcomer.data.formats.registry import GRAPHS, TABLES, read_sheets, read_table
from newcomer.data.frames import Frames
from newcomer.data.inferred_tables import with_inferred_tables
from newcomer.data.layouts.registry import HEADLESS, LAYOUT_FILE, read_layout
from newcomer.data.options import ReadOptions, checked, with_recorded, with_recorded_users
from newcomer.data.orders import cleaned, warn_of_absent, without_dropped
from newcomer.data.parts import is_named_for, with_parts
from newcomer.data.patches import Patch, with_items
from newcomer.data.products import as_items
from newcomer.data.roles import KEYS, ROLES, check_choices, role_columns, warn_of_unused, with_roles
from newcomer.data.sheet import Part, Sheet

Source: TypeAlias = str | os.PathLike[str] | Frames
Sources: TypeAlias = Source | Iterable[Source]

_PARTS: dict[str, Part] = {f"{part}{ending}": part for part in ROLES for ending in TABLES}


def open_sources(
    sources: Sources, known: Dataset | None = None, **given: Unpack[ReadOptions]
) -> list[Sheet]:
    """Every table of every source, with its columns named by role.

    `known` is the data that they will be added to.
    """
    listed, flags, base = as_list(sources), checked(given), known or Dataset()
    reading = with_recorded(flags, base.reading)
    sheets = with_all_roles(sheets_of(listed, reading), flags, base)
    warn_of_absent(sheets, flags)
    sheets = [cleaned(s) if s.part == "interactions" else without_dropped(s) for s in sheets]
    sheets = with_inferred_tables(sheets, known)
    for sheet in sheets:
        warn_of_unused(sheet)
    return sheets


def with_all_roles(sheets: list[Sheet], flags: ReadOptions, known: Dataset) -> list[Sheet]:
    reading = with_recorded(flags, known.reading)
    sheets = [replace(sheet, reading=reading) for sheet in sheets]
    check_choices(sheets, flags.get("columns") or {})
    return _with_roles(sheets, known)


def possible_logs(sources: Sequence[Source]) -> list[File]:
    """The files on the disk that reading the sources may take for tables of interactions."""
    found = []
    for path in (Path(source) for source in sources if not isinstance(source, Frames)):
        files = files_in(path) if os.path.isdir(path) else None  # noqa: PTH112
        named = [file for name, file in (files or {}).items() if _PARTS.get(name) == "interactions"]
        found += [File(path)] if files is None else named or _loose_tables(files)
    return [
        file
        for file in found
        if _PARTS.get(file.name, "interactions") == "interactions" and os.path.isfile(file)  # noqa: PTH113
    ]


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
        or (file.ending in TABLES and any(is_named_for(part, file.path.name) for part in KEYS))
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


def sheets_of(
    sources: Sequence[Source], reading: ReadOptions, openings: Sequence[File] = ()
) -> list[Sheet]:
    """The tables with their parts. The `openings` of files are read in place of those."""
    instead = {file.path: file for file in openings}
    paths = [Path(source) for source in sources if not isinstance(source, Frames)]
    folders = {path: files for path in paths if (files := files_at(path)) is not None}
    for files in folders.values():
        files |= {name: instead.get(file.path, file) for name, file in files.items()}
    sheets: list[Sheet] = []
    # Single tables get their parts together, since one may hold the orders of another's lines.
    loose: list[Sheet] = []
    for source in sources:
        if isinstance(source, Frames):
            sheets += source.sheets
        elif (path := Path(source)) in folders:
            others = [files for folder, files in folders.items() if folder != path]
            sheets += _open_folder(path, folders[path], others, reading)
        elif (file := instead.get(path, File(path))).name in _PARTS and file.stem != "interactions":
            sheets.append(read_table(file, _PARTS[file.name], reading))
        elif len(tables := read_sheets(file, "interactions", reading)) > 1:
            sheets += tables if file.ending in GRAPHS else with_parts(tables, all_wanted=False)
        elif file.stem == "interactions":
            sheets += tables
        else:
            sheets += tables
            loose += tables
    placed = {s.origin: s for s in with_parts(loose, all_wanted=True)} if loose else {}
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


def _open_folder(
    folder: Path, files: Files, others: list[Files], reading: ReadOptions
) -> list[Sheet]:
    found = {part: [files[n] for n in _PARTS if _PARTS[n] == part and n in files] for part in ROLES}
    graphs = [file for file in files.values() if file.ending in GRAPHS]
    sheets = [sheet for file in graphs for sheet in read_sheets(file, "graph", reading)]
    if not found["interactions"] and (published := read_layout(files, others, reading)):
        if not others and (unread := _unread(files, published)):
            note(f"{folder}: this layout has no use for {some_of([f.path.name for f in unread])}.")
        return published + sheets
    for paths in found.values():
        if len(paths) > 1:
            cause = f"both {paths[0].path.name} and {paths[1].path.name} are here"
            raise InputError(cause, "Remove one of them, or give the other's own path.", folder)
    sheets += [read_table(paths[0], part, reading) for part, paths in found.items() if paths]
    if found["interactions"]:
        for part in (part for part in KEYS if not found[part]):
            unread = _unread(files, sheets)
            named = (
                read_table(f, part, reading) for f in unread if is_named_for(part, f.path.name)
            )
            sheets += [sheet for sheet in named if _describes(sheet)]
        _warn_of_unread(folder, _unread(files, sheets))
        return sheets
    loose = [s for file in _loose_tables(files) for s in read_sheets(file, "interactions", reading)]
    if not (sheets or loose):
        held = (
            f"only {some_of([file.path.name for file in files.values()])}" if files else "no files"
        )
        cause = f"this is not a data folder: it has no table, and holds {held}"
        cure = "Name the table of users and items interactions.csv, or give that file's own path."
        raise InputError(cause, cure, folder)
    _warn_of_unread(folder, _unread(files, sheets + loose))
    return with_parts(loose, all_wanted=False, beside=bool(sheets)) + sheets if loose else sheets


def _describes(sheet: Sheet) -> bool:
    """Is it a table of items or of users, as its name says, and no log?"""
    is_log = role_columns(sheet, "item", "interactions") and any(
        role_columns(sheet, role, "interactions") for role in ("user", "session")
    )
    return bool(role_columns(sheet, KEYS[sheet.part])) and not is_log


def _unread(files: Files, sheets: Sequence[Sheet]) -> list[File]:
    """The tables that gave none of the sheets. A .json file is one only if its name says so."""
    parts: tuple[Part, ...] = ("interactions", *KEYS)
    return [
        file
        for file in files.values()
        if file.ending in TABLES
        and (file.ending != ".json" or any(is_named_for(part, file.stem) for part in parts))
        and not any(sheet.origin.startswith(str(file)) for sheet in sheets)
    ]


def _warn_of_unread(folder: Path, unread: Sequence[File]) -> None:
    for file in unread:
        meant = difflib.get_close_matches(file.name, [f"{part}.csv" for part in ROLES], 1, 0.85)
        cure = f"name it {meant[0]}" if meant else f"give it as a source after {folder}"
        warn(f"{file} is not read. If it should be, {cure}.")


def _loose_tables(files: Files) -> list[File]:
    """A .json file is as often settings or results, and a .txt file a read-me."""
    for endings in (set(TABLES) - {".json"}, {".json"}, {".txt"}):
        if tables := [file for file in files.values() if file.ending in endings]:
            return [t for t in tables if t.name not in _PARTS and not t.stem.startswith("readme")]
    return []


def _with_roles(sheets: Sequence[Sheet], known: Dataset) -> list[Sheet]:
    """The interactions first, whose ids show which column of another table holds its own."""
    known_ids = {"item": known.catalog.items.names, "user": known.users.names}
    owned = {sheet: with_owner(sheet) for sheet in sheets if sheet.part == "interactions"}
    earlier = {key: [names] for key, names in known_ids.items()}
    logs = {sheet: with_roles(log, ids=earlier) for sheet, log in owned.items()}
    like = {key: log.heading(key) for log in logs.values() for key in known_ids if key in log}

    def used(key: str) -> Iterator[Collection[str]]:
        yield known_ids[key]
        for log in (log for log in logs.values() if key in log):
            yield without_dot_zero(log.rows[key].drop_nulls().unique()).to_list()

    def named(sheet: Sheet) -> Sheet:
        tables = {"items": known.catalog.attributes, "users": known.profiles.attributes}
        attributes = tables[sheet.part].columns if sheet.part in tables else ()
        ids = {key: used(key) for key in known_ids}
        sheet = with_roles(sheet, attributes=attributes, like=like, ids=ids)
        return as_items(sheet, used("item")) if sheet.part == "items" else sheet

    def with_users(sheet: Sheet) -> Sheet:
        if "user" not in sheet or not known.reading:
            return sheet
        users = sheet.text("user").drop_nulls().unique()
        return replace(sheet, reading=with_recorded_users(sheet.reading, users))

    done = {sheet: logs[sheet] if sheet in logs else named(sheet) for sheet in sheets}
    for diary in (sheet for sheet, log in owned.items() if log is not sheet):
        # The tables of items give their warnings when they are read for good.
        with collected_warnings():
            patches = [Patch.of(sheet, "item") for sheet in done.values() if sheet.part == "items"]
            catalog = with_items(known.catalog, patches)
        done[diary] = with_titles_matched(done[diary], catalog)
    return [*map(with_users, done.values())]
