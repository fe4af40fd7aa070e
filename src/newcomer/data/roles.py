"""Which column plays which role: the one place where that is decided."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from newcomer.core.errors import InputError, choose_from, note, some_of, warn
from newcomer.data.cells import without_dot_zero
from newcomer.data.sheet import Part, Sheet
from newcomer.data.vocabulary import HEADINGS, VOCABULARY, is_named, mentions, plain, without

ROLES: dict[Part, tuple[str, ...]] = {
    "interactions": (
        *("user", "item", "rating", "weight", "timestamp", "session", "id"),
        *("event", "status", "cancelled"),
    ),
    "items": ("item", "title", "description", "hidden", "listed_at", "image", "vector"),
    "users": ("user",),
    "graph": ("head", "relation", "tail"),
    "entities": ("entity", "name", "description"),
}
KEYS: dict[Part, str] = {"items": "item", "users": "user"}
_REQUIRED: dict[Part, tuple[str, ...]] = {
    "interactions": ("user", "item"),
    "items": ("item",),
    "users": ("user",),
    "graph": ("head", "relation", "tail"),
    "entities": ("entity", "name"),
}
# Several columns may have these. A NUL and a number follow the role in the later ones' names.
_SHARED_ROLES = ("status", "cancelled")
# In the other tables, a column without a role is an attribute.
_WITHOUT_ATTRIBUTES = ("interactions", "graph", "entities")
# What most cells must look like, for a column to take a role that it is not named after.
_LOOKS = {
    "rating": r"^\s*\d{1,3}([.,]\d+)?\s*$",
    "weight": r"^[^\p{L}]*\d[^\p{L}]*([eE][-+]?\d+)?$",
    "timestamp": r"^\s*\d[\d.,\s]*([eE][-+]?\d+)?$|\d.*[-/. ].*\d\d",
}
_CLOCK = r"^\s*\d\d?:\d\d[\d:.]*\s*([AaPp][Mm])?\s*$"
_SAMPLE = 1_000
_ROWS_TO_SEE_REPEATS = 100


def with_roles(
    sheet: Sheet,
    *,
    attributes: Collection[str] = (),
    like: Mapping[str, str] | None = None,
    ids: Mapping[str, Iterable[Collection[str]]] | None = None,
) -> Sheet:
    """The sheet with its columns named by role.

    A column that is one of the known `attributes` stays one. Between columns that could be the user
    or the item, the one wins that is headed `like` the interactions', or has most of the `ids`.
    """
    chosen = sheet.reading.get("columns") or {}
    wanted = [r for r in ROLES[sheet.part] if not is_declined(chosen.get(r, ""), sheet.columns)]
    if sheet.part == "interactions":
        sheet = _with_whole_times(sheet, chosen.values())
    is_export = sheet.part == "interactions" and "item" not in map(str.casefold, sheet.columns)
    # In an export, `id` may be the order's. Beside a quantity, `weight` is the parcel's.
    unsure = {"id", *["weight"] * bool(usual_columns(sheet, "weight"))} - chosen.keys()
    roles = _exact(sheet, chosen, [role for role in wanted if not (is_export and role in unsure)])
    known = {name.casefold() for name in attributes}
    for role in wanted:
        free = [c for c in sheet.columns if c not in roles and c.casefold() not in known]
        if role in _SHARED_ROLES and not find_column(chosen.get(role, ""), sheet.columns):
            found = enumerate(usual_columns(sheet, role, free), 1 + (role in roles.values()))
            roles |= {column: role if n == 1 else f"{role}\0{n}" for n, column in found}
        elif role not in roles.values():
            candidates = usual_columns(sheet, role, free)
            if fellow := find_column((like or {}).get(role, ""), free):
                _warn_of_shared_rival(sheet, fellow, candidates)
                candidates = [fellow]
            elif sheet.part in KEYS and role == KEYS[sheet.part]:
                named = [c for c in free if names_role(sheet.part, role, c)]
                candidates = _most_known(sheet, named, (ids or {}).get(role, ())) or candidates
            elif role in ("user", "item") and len(candidates) > 1:
                candidates = _most_known(sheet, candidates, (ids or {}).get(role, ())) or candidates
            roles |= _settled(sheet, role, candidates)
    sheet = _renamed(sheet, roles)
    if is_export and "id" in sheet and "id" not in chosen and not _tells_rows_apart(sheet):
        sheet = _without_id(sheet, may_be_order="session" in wanted)
    _check_required(sheet)
    renamed = [c for c in roles.values() if c in sheet and sheet.heading(c).casefold() != c]
    if found_as := [f"{role_of(column)}={sheet.heading(column)}" for column in renamed]:
        note(f"{sheet.origin}: read as {sheet.part}, with {', '.join(found_as)}.")
    return sheet


def with_roles_of(opening: Sheet, chunk: Sheet) -> Sheet:
    """A chunk of a log, with the roles that `with_roles` found in its opening."""
    chunk = _with_whole_times(chunk, (chunk.reading.get("columns") or {}).values())
    names = {opening.heading(c): c for c in opening.columns if opening.heading(c) in chunk}
    return chunk.select(*names).renamed(names)


def named_by_role(sheet: Sheet, chosen: Mapping[str, str]) -> Sheet:
    """A chosen column takes its role first, then one that is named after it in any letter case."""
    return _renamed(sheet, _exact(sheet, chosen, ROLES[sheet.part]))


def role_of(column: str) -> str:
    return column.partition("\0")[0]


def columns_with(sheet: Sheet, *roles: str) -> list[str]:
    """Of a sheet whose columns are named by role."""
    return [column for role in roles for column in sheet.columns if role_of(column) == role]


def usual_names(part: Part, role: str) -> list[str]:
    """Lists of terms, from the surest to the least sure."""
    columns = VOCABULARY["columns"]
    if role == KEYS.get(part):
        first, *others = columns["interactions"][role]
        if part == "users":
            return [first, "id", *others]
        bare, slugs = columns["items"]["item"]
        return [first, others[0], bare, slugs, *others[1:]]
    names: list[str] = columns.get(part, {}).get(role, [])
    return names


def names_role(part: Part, role: str, heading: str) -> bool:
    return any(is_named(heading, terms) for terms in (role, *usual_names(part, role)))


def usual_columns(sheet: Sheet, role: str, among: Sequence[str] | None = None) -> list[str]:
    """Those with the surest usual names for the role, of the ones whose cells suit it."""
    columns = sheet.columns if among is None else among
    if role == "cancelled":
        return [column for column in columns if _says_what_was_undone(column)]
    lists = usual_names(sheet.part, role)
    if own := platform_of(sheet).get(role):
        lists = [lists[0], own, *lists[1:]]
    for terms in lists:
        found = [c for c in columns if is_named(c, terms) and _suits(sheet, c, role)]
        if role == "status":
            found += [c for c in columns if is_named(c, HEADINGS["state"]) and _is_status(sheet, c)]
        if found:
            return found if role == "status" else _without_rivals(sheet, role, found)
    return []


def platform_of(sheet: Sheet) -> dict[str, str]:
    """The first of the vocabulary's platforms that left a sign in the header, or nothing."""
    headings = [sheet.heading(column) for column in sheet.columns]
    platforms = VOCABULARY["platforms"].values()
    return next((p for p in platforms if any(mentions(h, p["signs"]) for h in headings)), {})


def role_columns(sheet: Sheet, role: str, part: Part | None = None) -> list[str]:
    """The column that would have the role in such a `part`, or those that could."""
    sheet = replace(sheet, part=part or sheet.part)
    exact = _exact(sheet, sheet.reading.get("columns") or {}, [role])
    return list(exact) or usual_columns(sheet, role)


def keys_named(cells: Sequence[str], chosen: Mapping[str, str]) -> int:
    """How many of the roles that a table cannot go without are named in this row."""
    roles: tuple[tuple[Part, str], ...] = (
        *(("interactions", role) for role in ("user", "item", "session")),
        *(("graph", "head"), ("graph", "tail"), ("entities", "entity")),
    )
    given = {cell.casefold() for cell in cells}
    return sum(
        chosen.get(role, role).casefold() in given or any(names_role(part, role, c) for c in given)
        for part, role in roles
    )


def unused_columns(sheet: Sheet) -> list[str]:
    if sheet.part not in _WITHOUT_ATTRIBUTES:
        return []
    return [column for column in sheet.columns if role_of(column) not in ROLES[sheet.part]]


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
    cause = f"the {role} may be in {' or '.join(map(repr, candidates))}"
    cure = f"Say which with {' or '.join(_flag(role, name) for name in candidates)}."
    if role in _REQUIRED[sheet.part]:
        raise InputError(cause, cure, sheet.origin, sheet.header_line)
    warn(f"{sheet.origin}: {cause}, so there is none. {cure}")
    return {}


def _flag(role: str, column: str) -> str:
    return f"--column {shlex.quote(f'{role}={column}')}"


def _without_rivals(sheet: Sheet, role: str, candidates: list[str]) -> list[str]:
    """Of columns with equally sure names, those that the cells leave."""
    if len(candidates) < 2:
        return candidates
    cells = {column: sheet.text(column) for column in candidates}
    fullest = max(candidates, key=lambda column: cells[column].count())
    if all((each == cells[fullest]).all() for each in cells.values()):
        return [fullest]
    if role == "user":
        return [c for c in candidates if not is_named(c, HEADINGS["visitor"])] or candidates
    if role != "item" or sheet.part != "interactions":
        return candidates
    if platform_of(sheet):
        # A product has the platform's own number, and a SKU only if the shop gave it one.
        return [max(candidates, key=lambda c: (cells[c].count(), mentions(c, "sku")))]
    if len(sheet) < _ROWS_TO_SEE_REPEATS:
        return candidates
    # Magento's `item_id` numbers the lines of orders. A product is bought more than once.
    return [c for c in candidates if cells[c].drop_nulls().is_duplicated().any()] or candidates


def _most_known(sheet: Sheet, columns: Sequence[str], ids: Iterable[Collection[str]]) -> list[str]:
    """The columns that hold the most of the ids, or none if none holds any."""
    if len(columns) < 2:
        return []
    known = pl.Series([name for names in ids for name in names], dtype=pl.String).implode()
    counts = {c: int(without_dot_zero(sheet.rows[c]).unique().is_in(known).sum()) for c in columns}
    best = [column for column in columns if counts[column] == max(counts.values()) > 0]
    return usual_columns(sheet, KEYS[sheet.part], best) if sheet.part in KEYS else best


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


def _sample(sheet: Sheet, column: str) -> pl.Series:
    return sheet.rows[column].drop_nulls().head(_SAMPLE).cast(pl.String)


def _suits(sheet: Sheet, column: str, role: str) -> bool:
    cells = _sample(sheet, column)
    if role in _LOOKS and len(cells):
        is_amount = role == "rating" and cells.n_unique() > 101
        return 2 * cells.str.contains(_LOOKS[role]).sum() > len(cells) and not is_amount
    return len(cells) > 0 or not len(sheet)


def _is_status(sheet: Sheet, column: str) -> bool:
    terms, words = " ".join(VOCABULARY["statuses"].values()), _sample(sheet, column).unique()
    return 2 * sum(not without(word, terms) for word in words) > len(words)


def _says_what_was_undone(heading: str) -> bool:
    """Such as `Cancelled at` or `qty_refunded`, but not `Refunded Amount` or `Return policy`."""
    undoing = f"{HEADINGS['cancelled']} {HEADINGS['returned']}"
    others = f"{undoing} {HEADINGS['when_or_why']} {HEADINGS['quantity']}"
    return mentions(heading, undoing) and not without(heading, others)


def _with_whole_times(sheet: Sheet, chosen: Collection[str]) -> Sheet:
    """Tills write the date and the time of day in two columns."""
    names = {plain(column): column for column in sheet.columns}
    for name, date in names.items():
        clock = names.get(name.removesuffix("date") + "time") if name.endswith("date") else None
        if clock and clock not in chosen and sheet.text(clock).head(9).str.contains(_CLOCK).all():
            day = pl.col(date).cast(pl.String).str.strip_suffix(" 00:00:00")
            whole = (day + " " + pl.col(clock).cast(pl.String).fill_null("")).alias(date)
            sheet = sheet.with_columns(whole).drop(clock)
    return sheet


def _tells_rows_apart(sheet: Sheet) -> bool:
    pairs = sheet.rows.select(c for c in ("id", "user", "item") if c in sheet).unique()
    return not pairs["id"].has_nulls() and pairs["id"].n_unique() == len(pairs)


def _without_id(sheet: Sheet, *, may_be_order: bool) -> Sheet:
    """An id that one user's rows share is their order's."""
    owners = sheet.rows.select(c for c in ("id", "user") if c in sheet).drop_nulls().unique()
    if may_be_order and "session" not in sheet and owners["id"].is_unique().all():
        note(f"{sheet.origin}: rows with one {sheet.heading('id')!r} are one order.")
        return sheet.renamed({"id": "session"})
    warn(f"{sheet.origin}: {sheet.heading('id')!r} does not tell rows apart, and is not used.")
    return sheet.drop("id")


def _check_required(sheet: Sheet) -> None:
    only_sessions = sheet.part == "interactions" and "session" in sheet
    for role in ("item",) if only_sessions else _REQUIRED[sheet.part]:
        cure = f"Name it so in the header, or say which it is with --column {role}=NAME."
        if sheet.part == "interactions" and ("user" in sheet) != ("item" in sheet):
            part = "users" if "user" in sheet else "items"
            cure += f" If this is a table of {part}, give it as {part}.csv."
        sheet.needing(role, cure=cure)
