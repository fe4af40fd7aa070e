"""The tables of items and users that lie within one flat export.

A column describes the product if it stays the same from one buyer to the next, and the customer
if it stays the same from one order to the next. Where few come twice, its name decides.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import polars as pl

from newcomer.core.catalog import MISSING
from newcomer.core.dataset import Dataset
from newcomer.core.errors import note
from newcomer.data.cells import without_dot_zero
from newcomer.data.personal import by_heading, in_words, personal_columns
from newcomer.data.roles import (
    KEYS,
    find_column,
    is_declined,
    names_role,
    role_columns,
    unused_columns,
)
from newcomer.data.sheet import LINE, Part, Sheet
from newcomer.data.vocabulary import VOCABULARY, mentions

_DESCRIBES = VOCABULARY["describes"]
_ROWS_TO_JUDGE = 200_000
_REPEATS_TO_JUDGE = 5

# For a table and a column of it: how often each id had each cell. With no column, the ids alone.
ValueCounts: TypeAlias = dict[tuple[Part, str], pl.DataFrame]


class _Evidence(NamedTuple):
    """`repeats` of a key, the share that agree with its usual value, and how far above chance."""

    repeats: int
    agreement: float
    above_chance: float


@dataclass(frozen=True)
class Inference:
    """Which spare `columns` of the logs describe the items and the users, by their names there.

    Those and the personal ones are `moved` out of the logs. `heading` has the logs' columns.
    """

    columns: dict[Part, dict[str, str]] = field(default_factory=dict)
    moved: Collection[str] = ()
    heading: Sheet | None = None

    def without_moved(self, log: Sheet) -> Sheet:
        return log.select(*(c for c in log.columns if c not in self.moved)) if len(log) else log

    def value_counts(self, logs: Sequence[Sheet]) -> ValueCounts:
        if not (self.columns and any(map(len, logs))):
            return {}
        whole = _joined([log for log in logs if len(log)])
        return {
            (part, name): counts
            for part, columns in self.columns.items()
            if KEYS[part] in whole
            for name, counts in _value_counts(whole, KEYS[part], columns)
        }

    def tables(self, counts: ValueCounts, known: Dataset | None) -> list[Sheet]:
        return [
            _table(self.heading, part, columns, counts, known)
            for part, columns in self.columns.items()
            if self.heading is not None
        ]


def with_inferred_tables(sheets: Sequence[Sheet], known: Dataset | None) -> list[Sheet]:
    """The sheets, with the interactions' spare columns moved to the tables that are lacking.

    For data that is `known` already, its columns decide, and only new ids are described.
    """
    inference = infer(sheets, known)
    counts = inference.value_counts([sheet for sheet in sheets if sheet.part == "interactions"])
    kept = (inference.without_moved(s) if s.part == "interactions" else s for s in sheets)
    return [*kept, *inference.tables(counts, known)]


def added_up(parts: Iterable[ValueCounts]) -> ValueCounts:
    """The counts of a log's chunks as those of the whole."""
    total: ValueCounts = {}
    for counts in parts:
        for column, more in counts.items():
            both = pl.concat([total.get(column, more.clear()), more])
            keys = [name for name in ("id", "cell") if name in both.columns]
            sums = pl.sum("sold", "len") if "cell" in keys else pl.first(LINE)
            total[column] = both.group_by(keys, maintain_order=True).agg(sums)
    return total


def infer(sheets: Sequence[Sheet], known: Dataset | None) -> Inference:
    exports = [s for s in sheets if s.part == "interactions" and len(s)]
    # A table that only hides or shows items describes none.
    given = {sheet.part for sheet in sheets if set(sheet.columns) != {"item", "hidden"}}
    lacking = [part for part in KEYS if part not in given]
    is_named = any(map(_goes_by_title, exports))
    if not lacking or not (is_named or any(map(unused_columns, exports))):
        return Inference()
    whole = _joined(exports)
    sample = whole.rows.head(_ROWS_TO_JUDGE)
    texts = _texts(whole, sample, is_named) if "items" in lacking else {}
    spare = [column for column in unused_columns(whole) if column not in texts.values()]
    owners = {c: _owner(sample, c) if known is None else _known_owner(known, c) for c in spare}
    personal = _personal(sample, owners, known)
    if personal:
        note(f"{whole.origin}: {in_words(personal)}.")
    spare = [column for column in spare if column not in personal]
    described, moved = {}, set(personal)
    for part in lacking:
        key = KEYS[part]
        columns = (texts if key == "item" else {}) | {c: c for c in spare if owners[c] == key}
        if columns and key in whole:
            described[part] = columns
            moved |= set(columns.values()) - {key}
    return Inference(described, moved, replace(whole, rows=whole.rows.clear()))


def _joined(exports: Sequence[Sheet]) -> Sheet:
    def as_text(sheet: Sheet) -> pl.DataFrame:
        keys = (without_dot_zero(sheet.rows[key]) for key in KEYS.values() if key in sheet)
        return sheet.rows.with_columns(pl.exclude(LINE).cast(pl.String)).with_columns(keys)

    origin = exports[0].origin + " and the others" * (len(exports) > 1)
    return replace(exports[0], origin=origin, rows=pl.concat(map(as_text, exports), how="diagonal"))


def _goes_by_title(sheet: Sheet) -> bool:
    heading = sheet.heading("item")
    is_title = names_role("items", "title", heading) and len(heading.split()) > 1
    return is_title or mentions(heading, "name title description")


def _texts(whole: Sheet, sample: pl.DataFrame, is_named: bool) -> dict[str, str]:
    """The columns of the title and the description. Alone, a description is the title."""
    spare = replace(whole.select(*unused_columns(whole)), part="items")
    chosen, texts = whole.reading.get("columns") or {}, {"title": "item"} if is_named else {}
    for role in ("title", "description"):
        if not is_declined(chosen.get(role, ""), spare.columns):
            for column in role_columns(spare, role):
                if find_column(chosen.get(role, ""), [column]) or _is_of_the_item(sample, column):
                    texts[role] = column
                    break
    if list(texts) == ["description"] and "description" not in chosen:
        return {"title": texts["description"]}
    return texts


def _is_of_the_item(sample: pl.DataFrame, column: str) -> bool:
    """A review has a title too, and a customer a name."""
    repeats, agreement, _ = _evidence(sample, "item", column)
    may_be_a_person = by_heading(column) and not mentions(column, _DESCRIBES["item"])
    if may_be_a_person and not repeats and personal_columns({"": _cells(sample, column)}):
        return False
    return agreement >= 0.5


def _owner(sample: pl.DataFrame, column: str) -> str | None:
    if mentions(column, _DESCRIBES["event"]):
        return None
    keys = [key for key in KEYS.values() if key in sample.columns]
    evidence = {key: _evidence(sample, key, column) for key in keys}
    for key in [] if mentions(column, _DESCRIBES["order"]) else keys:
        _, agreement, above_chance = evidence[key]
        if mentions(column, _DESCRIBES[key]) and (agreement >= 0.75 or above_chance >= 0.25):
            return key
    shown = {k: e.above_chance for k, e in evidence.items() if e.repeats >= _REPEATS_TO_JUDGE}
    best = max(shown, key=shown.__getitem__, default=None)
    return best if best and shown[best] >= 0.8 else None


def _personal(
    sample: pl.DataFrame, owners: Mapping[str, str | None], known: Dataset | None
) -> dict[str, str]:
    """A product's column may hold names, such as its author's, unless its heading says whose."""
    cells = {c: _cells(sample, c) for c, owner in owners.items() if owner == "user"}
    personal = personal_columns(cells, known.profiles.attributes.columns if known else ())
    for column in (column for column, owner in owners.items() if owner != "user"):
        is_of_items = mentions(column, _DESCRIBES["item"]) or (known and owners[column])
        why = None if is_of_items else by_heading(column)
        # A name that stays the same from one buyer to the next is no buyer's.
        if why and not (why == "names" and owners[column] and "user" in sample.columns):
            personal[column] = why
    return personal


def _cells(sample: pl.DataFrame, column: str) -> list[str]:
    """Once for each customer."""
    rows = sample.select(c for c in ("user", column) if c in sample.columns).drop_nulls(column)
    return rows.unique(maintain_order=True)[column].to_list()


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


def _value_counts(
    whole: Sheet, key: str, columns: dict[str, str]
) -> Iterator[tuple[str, pl.DataFrame]]:
    rows = whole.rows.filter(pl.col(key).str.strip_chars() != "")
    is_return = (
        pl.col("weight").str.starts_with("-").fill_null(False)
        if "weight" in whole
        else pl.lit(False)
    )
    yield "", rows.group_by(id=key, maintain_order=True).agg(pl.first(LINE))
    for name, column in columns.items():
        if column in whole:
            cells = rows.select(id=key, cell=pl.col(column).str.strip_chars(), sold=~is_return)
            counts = cells.filter(pl.col("cell") != "").group_by("id", "cell", maintain_order=True)
            yield name, counts.agg(pl.sum("sold"), pl.len())


def _table(
    whole: Sheet, part: Part, columns: dict[str, str], counts: ValueCounts, known: Dataset | None
) -> Sheet:
    """Each id's commonest value. A return's line counts less: its text may be "damaged"."""
    key = KEYS[part]
    table = counts[part, ""].rename({"id": key})
    for name in columns:
        ranked = counts[part, name].sort("sold", "len", descending=True, maintain_order=True)
        usual = ranked.unique("id", keep="first").select(**{key: "id", name: "cell"})
        table = table.join(usual, on=key, how="left", maintain_order="left")
    if known is not None:
        ids = known.catalog.items if key == "item" else known.users
        table = table.filter(ids.find(table[key]) == MISSING)
    headings = {name: whole.heading(column) for name, column in ({key: key} | columns).items()}
    shown = ", ".join(h if h == name else f"{name}={h}" for name, h in [*headings.items()][1:])
    note(f"{whole.origin}: the {part} are described by {shown}.")
    return replace(whole, part=part, rows=table, headings=headings, is_inferred=True)
