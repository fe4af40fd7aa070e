"""Which column plays which role: the one place where that is decided."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import polars as pl

from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.data.names import plain, usual_names
from newcomer.data.notes import note
from newcomer.data.sheet import Part, Sheet

ROLES: dict[Part, tuple[str, ...]] = {
    "interactions": (
        *("user", "item", "rating", "weight", "timestamp", "session", "id"),
        *("event", "status"),
    ),
    "items": ("item", "title", "description", "hidden"),
    "users": ("user",),
    "graph": ("head", "relation", "tail"),
    "entities": ("entity", "name", "description"),
}
_REQUIRED: dict[Part, tuple[str, ...]] = {
    "interactions": ("user", "item"),
    "items": ("item",),
    "users": ("user",),
    "graph": ("head", "relation", "tail"),
    "entities": ("entity", "name"),
}
# In the other tables, a column without a role is an attribute.
_WITHOUT_ATTRIBUTES = ("interactions", "graph", "entities")
# What most cells must look like, for a column to take a role that it is not named after.
_LOOKS = {
    "rating": r"^\s*\d{1,3}([.,]\d+)?\s*$",
    "weight": r"^[^\p{L}]*\d[^\p{L}]*$",
    "timestamp": r"^\s*\d+(\.\d*)?\s*$|\d.*[-/. ].*\d\d",
}
_CLOCK = r"^\s*\d\d?:\d\d[\d:.]*\s*([AaPp][Mm])?\s*$"
_SAMPLE = 1_000
_ROWS_TO_SEE_REPEATS = 100


def with_roles(
    sheet: Sheet, *, attributes: Collection[str] = (), like: Mapping[str, str] | None = None
) -> Sheet:
    """The sheet with its columns named by role.

    A column that is one of the known `attributes` stays one. `like` has the headings that roles
    have in the interactions, which settle a doubt in a table that describes them.
    """
    chosen = sheet.reading.get("columns") or {}
    declined = [role for role, name in chosen.items() if is_declined(name, sheet.columns)]
    if sheet.part == "interactions":
        sheet = _with_whole_times(sheet, chosen.values())
    roles = _exact(sheet, chosen, [role for role in ROLES[sheet.part] if role not in declined])
    known = {name.casefold() for name in attributes}
    is_export = sheet.part == "interactions" and "item" not in map(str.casefold, sheet.columns)
    if is_export and "weight" not in chosen and usual_columns(sheet, "weight", sheet.columns):
        # Beside a quantity, a shop's column `weight` is the parcel's.
        roles = {column: role for column, role in roles.items() if role != "weight"}
    for role in ROLES[sheet.part]:
        if role not in roles.values() and role not in declined:
            free = [c for c in sheet.columns if c not in roles and c.casefold() not in known]
            candidates = usual_columns(sheet, role, free)
            if fellow := find_column((like or {}).get(role, ""), free):
                _warn_of_shared_rival(sheet, fellow, candidates)
            roles |= _settled(sheet, role, [fellow] if fellow else candidates)
    sheet = _renamed(sheet, roles)
    if is_export and "id" in sheet and "id" not in chosen and not _tells_rows_apart(sheet):
        warn(f"{sheet.origin}: {sheet.heading('id')!r} does not tell rows apart, and is not used.")
        sheet = replace(sheet, rows=sheet.rows.drop("id"))
    _check_required(sheet)
    if found := [f"{r}={sheet.heading(r)}" for c, r in roles.items() if c.casefold() != r in sheet]:
        note(f"{sheet.origin}: read as {sheet.part}, with {', '.join(found)}.")
    return sheet


def named_by_role(sheet: Sheet, chosen: Mapping[str, str]) -> Sheet:
    """A chosen column takes its role first, then one that is named after it in any letter case."""
    return _renamed(sheet, _exact(sheet, chosen, ROLES[sheet.part]))


def usual_columns(sheet: Sheet, role: str, columns: Sequence[str]) -> list[str]:
    """Those with the surest usual names for the role, of the ones whose cells suit it."""
    lines = usual_names(sheet.part, role)
    if role == "session" and "lineitemquantity" in map(plain, sheet.columns):
        # Shopify's name for an order's number.
        lines = [*lines, frozenset(["name"])]
    for names in lines:
        if found := [c for c in columns if plain(c) in names and _suits(sheet, c, role)]:
            return _without_row_numbers(sheet, found) if role == "item" else found
    return []


def role_columns(sheet: Sheet, role: str) -> list[str]:
    """The column that has the role, or those among which it is in doubt."""
    exact = _exact(sheet, sheet.reading.get("columns") or {}, [role])
    return list(exact) or usual_columns(sheet, role, sheet.columns)


def unused_columns(sheet: Sheet) -> list[str]:
    if sheet.part not in _WITHOUT_ATTRIBUTES:
        return []
    return [column for column in sheet.columns if column not in ROLES[sheet.part]]


def warn_of_unused(sheet: Sheet) -> None:
    if unused := [sheet.heading(column) for column in unused_columns(sheet)]:
        cure = "To give a column a role, use --column ROLE=NAME."
        warn(f"{sheet.origin}: no use is made of {some_of(unused)}. {cure}")


def find_column(name: str, columns: Sequence[str]) -> str | None:
    name = name.strip()
    alike = (column for column in columns if column.casefold() == name.casefold())
    return name if name in columns else next(alike, None)


def is_declined(name: str, columns: Sequence[str]) -> bool:
    """`--column ROLE=none` goes without the role."""
    return name.lower() == "none" and find_column(name, columns) is None


def check_choices(sheets: Sequence[Sheet], chosen: Mapping[str, str]) -> None:
    known = dict.fromkeys(role for roles in ROLES.values() for role in roles)
    for role, name in chosen.items():
        if role not in known:
            raise InputError(f"--column names the unknown role {role!r}", choose_from(role, known))
        # An export's products get their titles from its columns.
        parts = [part for part in ROLES if role in ROLES[part]]
        parts += ["interactions"] if role in ("title", "description") else []
        able = [sheet for sheet in sheets if sheet.part in parts]
        columns = list(dict.fromkeys(column for sheet in able for column in sheet.columns))
        if able and find_column(name, columns) is None and not is_declined(name, columns):
            cause = f"there is no column {name!r} for --column {role}={name}"
            raise InputError(cause, choose_from(name, columns), able[0].origin, able[0].header_line)


def _exact(sheet: Sheet, chosen: Mapping[str, str], roles: Sequence[str]) -> dict[str, str]:
    """Each column's role, where it is chosen for one or named after one."""
    found: dict[str, str] = {}
    for role, name in [*chosen.items(), *zip(roles, roles, strict=True)]:
        column = find_column(name, [column for column in sheet.columns if column not in found])
        if column is not None and role in roles and role not in found.values():
            found[column] = role
    return found


def _settled(sheet: Sheet, role: str, candidates: list[str]) -> dict[str, str]:
    if len(candidates) < 2:
        return dict.fromkeys(candidates, role)
    doubt = f"the {role} may be in {' or '.join(map(repr, candidates))}"
    cure = f"Say which with {' or '.join(_flag(role, name) for name in candidates)}."
    if role in _REQUIRED[sheet.part]:
        raise InputError(doubt, cure, sheet.origin, sheet.header_line)
    warn(f"{sheet.origin}: {doubt}, so there is none. {cure}")
    return {}


def _flag(role: str, column: str) -> str:
    return f"--column {shlex.quote(f'{role}={column}')}"


def _without_row_numbers(sheet: Sheet, candidates: list[str]) -> list[str]:
    """Magento's `item_id` numbers the lines of orders. A product is bought more than once."""
    if sheet.part != "interactions" or len(candidates) < 2 or len(sheet) < _ROWS_TO_SEE_REPEATS:
        return candidates
    cells = {column: sheet.rows[column].drop_nulls() for column in candidates}
    return [name for name, ids in cells.items() if ids.n_unique() < len(ids)] or candidates


def _warn_of_shared_rival(sheet: Sheet, key: str, candidates: Sequence[str]) -> None:
    """Some shops make a customer's record for each order, and name the person beside it."""
    for rival in candidates if sheet.part == "users" else ():
        people = sheet.rows[rival].drop_nulls()
        if plain(rival).endswith("id") and rival != key and people.n_unique() < len(people):
            warn(
                f"{sheet.origin}: several of {key!r} share one {rival!r}. If that is the person, "
                f"give {_flag('user', rival)}."
            )


def _renamed(sheet: Sheet, roles: dict[str, str]) -> Sheet:
    """A column that has a role's name and not the role steps aside."""
    bystanders = (c for c in sheet.columns if c in ROLES[sheet.part] and c not in roles)
    return sheet.renamed({column: f"{column} (own)" for column in bystanders} | roles)


def _suits(sheet: Sheet, column: str, role: str) -> bool:
    cells = sheet.rows[column].drop_nulls().head(_SAMPLE).cast(pl.String)
    if role in _LOOKS and len(cells):
        is_amount = role == "rating" and cells.n_unique() > 101
        return 2 * cells.str.contains(_LOOKS[role]).sum() > len(cells) and not is_amount
    return len(cells) > 0 or not len(sheet)


def _with_whole_times(sheet: Sheet, chosen: Collection[str]) -> Sheet:
    """Tills write the date and the time of day in two columns."""
    names = {plain(column): column for column in sheet.columns}
    for name, date in names.items():
        clock = names.get(name.removesuffix("date") + "time") if name.endswith("date") else None
        if clock and clock not in chosen and sheet.text(clock).head(9).str.contains(_CLOCK).all():
            day = pl.col(date).cast(pl.String).str.strip_suffix(" 00:00:00")
            whole = (day + " " + pl.col(clock).cast(pl.String).fill_null("")).alias(date)
            sheet = replace(sheet, rows=sheet.rows.with_columns(whole).drop(clock))
    return sheet


def _tells_rows_apart(sheet: Sheet) -> bool:
    """In an export, `Id` is as often the order's as the row's."""
    pairs = sheet.rows.select(c for c in ("id", "user", "item") if c in sheet).unique()
    return not pairs["id"].has_nulls() and pairs["id"].n_unique() == len(pairs)


def _check_required(sheet: Sheet) -> None:
    only_sessions = sheet.part == "interactions" and "session" in sheet
    for role in ("item",) if only_sessions else _REQUIRED[sheet.part]:
        cure = f"Name it so in the header, or say which it is with --column {role}=NAME."
        if sheet.part == "interactions" and ("user" in sheet) != ("item" in sheet):
            part = "users" if "user" in sheet else "items"
            cure += f" If this is a table of {part}, give it as {part}.csv."
        sheet.needing(role, cure=cure)
