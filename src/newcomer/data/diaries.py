"""Histories that name items by title, such as one person's diary of films or books."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import polars as pl

from newcomer.core.catalog import Catalog
from newcomer.core.errors import note, some_of, warn
from newcomer.data.cells import trimmed
from newcomer.data.roles import find_column, names_role, role_columns
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import HEADINGS, WORDS, is_named, names_in, words_of

_YEAR = re.compile(r"\s*\((\d{4})\)\s*$")
_ASIDE = re.compile(r"\(([^()]*)\)")


def with_owner(sheet: Sheet, *, is_asked_about: bool = False) -> Sheet:
    """A diary gets its file's name as its user. Any other table stays as it is.

    A log whose user column has an unknown name must not pass for one, so a diary has one column
    of titles, which seldom repeat. Unless a list `is_asked_about` for it, it has dates too.
    """
    if any(role_columns(sheet, role) for role in ("user", "session")):
        return sheet
    titles, items = _title_columns(sheet), role_columns(sheet, "item")
    if len(titles) == 1 and 2 * sheet.rows[titles[0]].n_unique() > len(sheet):
        is_named_by_title = items in ([], titles)
        is_diary = is_asked_about or (is_named_by_title and role_columns(sheet, "timestamp"))
    else:
        roles = ("item", "rating", "weight", "timestamp", "event")
        used = {column for role in roles for column in role_columns(sheet, role)}
        is_diary = is_asked_about and bool(items) and used == set(sheet.columns)
    if not is_diary:
        return sheet
    owner = "visitor" if sheet.header_line is None else Path(sheet.origin).name
    cure = "If a column names people, give --column user=NAME."
    note(f"{sheet.origin}: no column names a user, so all is read as one person's. {cure}")
    sheet = sheet.with_columns(user=pl.lit(owner))
    if titles:
        sheet = sheet.with_columns(trimmed(sheet, titles[0]).str.normalize("NFC"))
    return sheet if items else sheet.renamed({titles[0]: "item"})


def with_titles_matched(sheet: Sheet, catalog: Catalog) -> Sheet:
    """The catalog's ids in place of titles. Those that match no item, or several, are left out.

    An id that the catalog knows stays. A year tells a film from its remake.
    """
    is_titled = names_role("items", "title", sheet.heading("item"))
    titles = ["item"] if is_titled else _title_columns(sheet)[:1]
    ids = sheet.text("item").to_list()
    if not (titles and "title" in catalog.attributes.columns):
        return sheet
    if sum(name in catalog.items for name in ids) >= len(ids) * (1 if is_titled else 0.5):
        return sheet
    years = [c for c in sheet.columns if is_named(c, HEADINGS["year"])][:1]
    asked = sheet.rows.select(title=titles[0], year=years[0] if years else None).cast(pl.String)
    index = _index(catalog)
    found, unknown, several = [], dict[str, None](), dict[str, None]()
    for name, (title, year) in zip(ids, asked.iter_rows(), strict=True):
        items = [name] if name in catalog.items else _matches(index, title or "", year or "")
        found.append(items[0] if len(items) == 1 else None)
        if len(items) != 1:
            (several if items else unknown)[title or name] = None
    for names, problem in ((unknown, "match no item"), (several, "match several items")):
        if names:
            warn(f"{sheet.origin}: skipped titles that {problem}: {some_of([*names], 20)}.")
    rows = sheet.rows.with_columns(item=pl.Series(found, dtype=pl.String))
    rows = rows.drop(*years, *set(titles) - {"item"}).drop_nulls("item")
    return replace(sheet, rows=rows, headings=sheet.headings | {"item": "item"})


def _title_columns(sheet: Sheet) -> list[str]:
    chosen = find_column((sheet.reading.get("columns") or {}).get("title", ""), sheet.columns)
    return [chosen] if chosen else [c for c in sheet.columns if names_role("items", "title", c)]


def _index(catalog: Catalog) -> dict[str, list[tuple[str, str]]]:
    """For each way to write a title, the items that have it, and their years."""
    columns = catalog.attributes.columns
    years = [column for name, column in columns.items() if is_named(name, HEADINGS["year"])]
    index = defaultdict(list)
    for row, item in enumerate(catalog.items):
        title, year = _dated(catalog.title(row), years[0].cell(row) if years else "")
        for key in dict.fromkeys(_keys(title)):
            index[key].append((item, year))
    return index


def _matches(index: dict[str, list[tuple[str, str]]], title: str, year: str) -> list[str]:
    title, year = _dated(title, year)
    found = next((index[key] for key in _keys(title)[:3] if key in index), [])
    if not year:
        return [item for item, _ in found]
    # Sources differ by a year, as a film opens in one country after another.
    gaps = {item: abs(int(own) - int(year)) if own else 1 for item, own in found}
    return [item for item, gap in gaps.items() if gap == min(gaps.values()) <= 1]


def _dated(title: str, year: str) -> tuple[str, str]:
    own = _YEAR.search(title) or re.match(r"(\d{4})", year)
    return _YEAR.sub("", title), own[1] if own else ""


def _keys(title: str) -> list[str]:
    """From the closest: the whole, that without articles and brackets, and what is in brackets."""
    articles = names_in(WORDS["articles"])
    loose = [
        "~" + " ".join(word for word in words_of(name) if word not in articles)
        for name in (title, _ASIDE.sub(" ", title), *_ASIDE.findall(title))
    ]
    return [" ".join(words_of(title)) or title, *(key for key in loose if key != "~")]
