"""The tables of items and users that lie within one flat export.

A column describes the product if it stays the same from one buyer to the next, and the customer
if it stays the same from one order to the next. Where few come twice, its name decides.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.core.ids import MISSING
from newcomer.data.cells import without_point
from newcomer.data.names import words_in
from newcomer.data.notes import note
from newcomer.data.roles import is_declined, role_columns, unused_columns
from newcomer.data.sheet import LINE, Part, Sheet

_KEYS: dict[Part, str] = {"items": "item", "users": "user"}
_ABOUT = {
    "item": "product item lineitem article category categories subcategory brand vendor price cost "
    "manufacturer department aisle genre genres author publisher color colour size material "
    "unitprice listprice kategorie marke preis einzelpreis categorie prix precio",
    "user": "customer user client member patron country state province region city zip zipcode "
    "postcode postal segment gender sex age occupation land ort stadt pays ville pais",
}
_OF_THE_ORDER = {"total", "subtotal", "tax", "discount", "status", "refund", "amount", "note", "id"}
# These tell people apart, which no model can use, and a model file is better without them.
_PERSONAL = {"name", "firstname", "lastname", "surname", "email", "mail", "phone", "telephone"}
_PERSONAL |= {"mobile", "address", "street", "company", "ip", "iban", "card", "password"}
_ROWS_TO_JUDGE = 200_000
_REPEATS_TO_JUDGE = 5


class _Evidence(NamedTuple):
    """`repeats` of a key, the share that agree with its usual value, and how far above chance."""

    repeats: int
    agreement: float
    above_chance: float


def with_described(sheets: Sequence[Sheet], known: Dataset | None) -> list[Sheet]:
    """The sheets, with the interactions' spare columns moved to the tables that are lacking.

    For data that is `known` already, its columns decide, and only new ids are described.
    """
    exports = [s for s in sheets if s.part == "interactions" and len(s)]
    lacking = [part for part in _KEYS if all(sheet.part != part for sheet in sheets)]
    is_named = any(map(_goes_by_title, exports))
    if not lacking or not (is_named or any(map(unused_columns, exports))):
        return list(sheets)
    whole = _joined(exports)
    sample = whole.rows.head(_ROWS_TO_JUDGE)
    texts = _texts(whole, sample, is_named) if "items" in lacking else {}
    spare = [column for column in unused_columns(whole) if column not in texts.values()]
    owners = {c: _owner(sample, c) if known is None else _known_owner(known, c) for c in spare}
    described, moved = [], set()
    for part in lacking:
        key = _KEYS[part]
        columns = (texts if key == "item" else {}) | {c: c for c in spare if owners[c] == key}
        if columns and key in whole:
            described.append(_table(whole, part, columns, known))
            moved |= set(columns.values()) - {key}
    kept = (
        s.select(*(c for c in s.columns if c not in moved)) if s in exports else s for s in sheets
    )
    return [*kept, *described]


def _joined(exports: Sequence[Sheet]) -> Sheet:
    def as_text(sheet: Sheet) -> pl.DataFrame:
        keys = (without_point(sheet.rows[key]) for key in _KEYS.values() if key in sheet)
        return sheet.rows.with_columns(pl.exclude(LINE).cast(pl.String)).with_columns(keys)

    origin = exports[0].origin + " and the others" * (len(exports) > 1)
    return replace(exports[0], origin=origin, rows=pl.concat(map(as_text, exports), how="diagonal"))


def _goes_by_title(sheet: Sheet) -> bool:
    return bool(words_in(sheet.heading("item")) & {"name", "title", "description"})


def _texts(whole: Sheet, sample: pl.DataFrame, is_named: bool) -> dict[str, str]:
    """The columns of the title and the description. Alone, a description is the title."""
    spare = replace(whole.select(*unused_columns(whole)), part="items")
    chosen, texts = whole.reading.get("columns") or {}, {"title": "item"} if is_named else {}
    for role in ("title", "description"):
        if not is_declined(chosen.get(role, ""), spare.columns):
            for column in role_columns(spare, role):
                # A review has a title too, and a customer a name.
                if role in chosen or _evidence(sample, "item", column).agreement >= 0.5:
                    texts[role] = column
                    break
    if list(texts) == ["description"] and "description" not in chosen:
        return {"title": texts["description"]}
    return texts


def _owner(sample: pl.DataFrame, column: str) -> str | None:
    words = words_in(column)
    keys = [key for key in _KEYS.values() if key in sample.columns]
    if words & _PERSONAL and not words & set(_ABOUT["item"].split()):
        return None
    evidence = {key: _evidence(sample, key, column) for key in keys}
    for key in [] if words & _OF_THE_ORDER else keys:
        _, agreement, above_chance = evidence[key]
        if words & set(_ABOUT[key].split()) and (agreement >= 0.75 or above_chance >= 0.25):
            return key
    shown = {k: e.above_chance for k, e in evidence.items() if e.repeats >= _REPEATS_TO_JUDGE}
    best = max(shown, key=shown.__getitem__, default=None)
    return best if best and shown[best] >= 0.8 else None


def _known_owner(known: Dataset, column: str) -> str | None:
    tables = {"item": known.catalog.attributes, "user": known.profiles.attributes}
    owners = (key for key, t in tables.items() if column.casefold() in map(str.casefold, t.columns))
    return next(owners, None)


def _evidence(sample: pl.DataFrame, key: str, column: str) -> _Evidence:
    """The lines of one order are one piece of evidence about its customer."""
    occasions: Collection[str] = ("user", "session") if key == "item" else ("session", "timestamp")
    apart = [name for name in occasions if name in sample.columns][:1]
    rows = sample.drop_nulls([key, column])
    rows = rows.unique([key, column, *apart]) if apart else rows
    usual = rows.group_by(key, column).len(LINE).group_by(key).agg(pl.max(LINE))[LINE]
    if not (repeats := len(rows) - len(usual)):
        return _Evidence(0, float(len(rows) > 0), 0)
    agreement = (int(usual.sum()) - len(usual)) / repeats
    chance = rows[column].unique_counts().to_numpy().max() / len(rows)
    return _Evidence(repeats, agreement, (agreement - chance) / (1 - chance) if chance < 1 else 0)


def _table(whole: Sheet, part: Part, columns: dict[str, str], known: Dataset | None) -> Sheet:
    """Each id's commonest value. A return's line counts less: its text may be "damaged"."""
    key = _KEYS[part]
    rows = whole.rows.filter(pl.col(key).str.strip_chars() != "")
    is_return = (
        pl.col("weight").str.starts_with("-").fill_null(False)
        if "weight" in whole
        else pl.lit(False)
    )
    table = rows.group_by(key, maintain_order=True).agg(pl.first(LINE))
    for name, column in columns.items():
        cells = rows.select(key, cell=pl.col(column).str.strip_chars(), sold=~is_return)
        counts = cells.filter(pl.col("cell") != "").group_by(key, "cell", maintain_order=True)
        ranked = counts.agg(pl.sum("sold"), pl.len()).sort(
            "sold", "len", descending=True, maintain_order=True
        )
        usual = ranked.unique(key, keep="first").select(key, pl.col("cell").alias(name))
        table = table.join(usual, on=key, how="left", maintain_order="left")
    if known is not None:
        ids = known.catalog.items if key == "item" else known.users
        table = table.filter(ids.find(table[key]) == MISSING)
    headings = {name: whole.heading(column) for name, column in ({key: key} | columns).items()}
    shown = ", ".join(h if h == name else f"{name}={h}" for name, h in [*headings.items()][1:])
    note(f"{whole.origin}: the {part} are described by {shown}.")
    return replace(whole, part=part, rows=table, headings=headings, is_inferred=True)
