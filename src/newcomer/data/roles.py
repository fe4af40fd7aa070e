"""Which column plays which role: the one place where columns are recognised by name."""

from collections.abc import Mapping, Sequence

from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.data.sheet import Part, Sheet

ROLES: dict[Part, tuple[str, ...]] = {
    "interactions": ("user", "item", "rating", "weight", "timestamp", "session", "id"),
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


def with_roles(sheets: Sequence[Sheet], chosen: Mapping[str, str]) -> list[Sheet]:
    """The sheets with their columns named by role. `chosen` maps roles to columns' names."""
    _check_choices(sheets, chosen)
    cast = [named_by_role(sheet, chosen) for sheet in sheets]
    for sheet in cast:
        for role in required_roles(sheet):
            cure = f"Name it so in the first line, or say which it is with --column {role}=NAME."
            if sheet.part == "interactions" and ("user" in sheet) != ("item" in sheet):
                part = "users" if "user" in sheet else "items"
                cure += f" If this is a table of {part}, give it as {part}.csv."
            sheet.needing(role, cure=cure)
        if unused := [sheet.heading(column) for column in unused_columns(sheet)]:
            cure = "To give a column a role, use --column ROLE=NAME."
            warn(f"{sheet.origin}: no use is made of {some_of(unused)}. {cure}")
    return cast


def named_by_role(sheet: Sheet, chosen: Mapping[str, str]) -> Sheet:
    """A chosen column takes its role first, then one that is named after it in any letter case."""
    roles = ROLES[sheet.part]
    names: dict[str, str] = {}
    for role, name in [*chosen.items(), *zip(roles, roles, strict=True)]:
        column = find_column(name, [column for column in sheet.columns if column not in names])
        if column is not None and role in roles and role not in names.values():
            names[column] = role
    for column in sheet.columns:
        if column in names.values() and column not in names:
            names[column] = f"{column} (own)"
    return sheet.renamed(names)


def required_roles(sheet: Sheet) -> tuple[str, ...]:
    only_sessions = sheet.part == "interactions" and "session" in sheet
    return ("item",) if only_sessions else _REQUIRED[sheet.part]


def unused_columns(sheet: Sheet) -> list[str]:
    if sheet.part not in _WITHOUT_ATTRIBUTES:
        return []
    return [column for column in sheet.columns if column not in ROLES[sheet.part]]


def find_column(name: str, columns: Sequence[str]) -> str | None:
    name = name.strip()
    alike = (column for column in columns if column.casefold() == name.casefold())
    return name if name in columns else next(alike, None)


def _check_choices(sheets: Sequence[Sheet], chosen: Mapping[str, str]) -> None:
    known = dict.fromkeys(role for roles in ROLES.values() for role in roles)
    for role, name in chosen.items():
        if role not in known:
            raise InputError(f"--column names the unknown role {role!r}", choose_from(role, known))
        able = [sheet for sheet in sheets if role in ROLES[sheet.part]]
        columns = list(dict.fromkeys(column for sheet in able for column in sheet.columns))
        if able and find_column(name, columns) is None:
            cause = f"there is no column {name!r} for --column {role}={name}"
            raise InputError(cause, choose_from(name, columns), able[0].origin, able[0].header_line)
