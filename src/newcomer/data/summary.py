"""What `check` says: how each table was read, the totals, and what looks wrong."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.catalog import MISSING, Column, Table, values_in
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import some_of
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE, SEEN, Scale
from newcomer.data.cells import Factorised, trimmed, without_dot_zero
from newcomer.data.events import EventTable
from newcomer.data.fees import fees_in_words, likely_fees, with_titles
from newcomer.data.roles import KEYS, columns_with, role_of
from newcomer.data.service_export import ServiceExport
from newcomer.data.sheet import Part, Sheet
from newcomer.data.times import are_dates, span_in_words
from newcomer.data.vectors import vector_in
from newcomer.data.vocabulary import NO_VALUE
from newcomer.data.weights import MOST_SHOWN, word_meanings

_USES: dict[Part, dict[str, str]] = {
    "interactions": {
        "user": "who it was",
        "item": "what they viewed, bought or rated",
        "rating": "how well they liked it",
        "weight": "a count or an amount; zero or less is no like",
        "timestamp": "when",
        "session": "the basket or visit, which stands in for a missing user",
        "id": "rows with one id, user and item count once",
        "event": "the kind of event, which --event-weight can weigh",
        "status": "a cancelled, refunded or returned row is no like",
        "cancelled": "a row that fills it is no like; a quantity is taken off",
    },
    "items": {
        "item": "the item's id",
        "hidden": "keeps the item out of every list",
        "listed_at": "when the item came on offer",
    },
    "users": {"user": "the user's id"},
    "graph": {
        "head": "an item or an entity",
        "relation": "how the two are related",
        "tail": "an item or an entity",
    },
    "entities": {"entity": "the entity's id"},
}
_PLACEHOLDERS = {*NO_VALUE, "0", "-1", "guest", "anonymous", "unknown"}
_FEWEST_FOR_A_CRAWLER = 30
_MOST_HIDDEN_SHOWN = 12
_WARM_FROM = 5
_BANDS = {"no like": 0, "one": 1, "2 to 4": 2, "5 to 19": 5, "20 to 99": 20, "100 or more": 100}


class TableSummary(NamedTuple):
    """A sheet without its rows. `headings` maps each column to its name in the file.

    `ids` are those that a table of items or users lists. `words` has each status and kind of
    event: its column's heading, itself, its count, and how it is read.
    """

    part: Part
    origin: str
    rows: int
    headings: dict[str, str]
    ids: list[str]
    words: list[tuple[str, str, str, str]]

    @classmethod
    def of(cls, sheet: Sheet) -> "TableSummary":
        headings = {column: sheet.heading(column) for column in sheet.columns}
        key = KEYS.get(sheet.part)
        ids = without_dot_zero(sheet.rows[key]).drop_nulls().to_list() if key else []
        return cls(sheet.part, sheet.origin, len(sheet), headings, ids, [*_words(sheet)])


def _words(sheet: Sheet) -> Iterator[tuple[str, str, str, str]]:
    for column in columns_with(sheet, "event", "status") if sheet.part == "interactions" else ():
        rows = word_meanings(sheet, column, Factorised.of(trimmed(sheet, column)))
        for word, count, meaning in rows[:MOST_SHOWN]:
            remark = "" if meaning.is_known else " (not known)"
            yield sheet.heading(column), word, f"{count:,}", f"{meaning}{remark}"


def export_in_words(export: ServiceExport) -> str:
    merged = sum(tombstone.into is not None for tombstone in export.tombstones)
    counts = {"Events": len(export.events), "items": len(export.items), "users": len(export.users)}
    counts |= {"merged": merged, "forgotten": len(export.tombstones) - merged}
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def column_uses(outline: TableSummary, dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """Each column's name, its role or kind, and a remark. One with no use has neither."""
    tables = {
        "items": dataset.catalog.attributes,
        "users": dataset.profiles.attributes.take(dataset.named_users()),
        "entities": dataset.catalog.entity_texts,
    }
    attributes = tables.get(outline.part, Table()).columns
    alike = {name.casefold(): column for name, column in attributes.items()}
    for name, heading in outline.headings.items():
        if (role := role_of(name)) in _USES[outline.part]:
            yield heading, role, _USES[outline.part][role]
        elif column := attributes.get(name, alike.get(name.casefold())):
            yield (
                heading,
                name if name in ("title", "description") else column.kind,
                _contents(column),
            )
        else:
            yield heading, "", ""


def totals(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Labelled facts about the whole data set."""
    catalog, events = dataset.catalog, dataset.profiles
    guests = sum(user.startswith(GUEST) for user in dataset.users)
    likers = np.count_nonzero(events.likes.lengths)
    yield "Users", _count(len(events), (guests, "guests"), (len(events) - likers, "with no like"))
    unliked = np.count_nonzero(dataset.like_counts() == 0)
    hidden = np.count_nonzero(catalog.hidden)
    yield "Items", _count(len(catalog), (unliked, "with no like"), (hidden, "hidden"))
    if hidden:
        items = np.flatnonzero(catalog.hidden)
        first = items[np.argsort(-dataset.like_counts()[items], kind="stable")][:_MOST_HIDDEN_SHOWN]
        more = f" and {hidden - len(first):,} more" * bool(hidden > len(first))
        yield "Hidden", with_titles(catalog, first.tolist()) + more
    opinions = ((LIKE, "likes"), (DISLIKE, "dislikes"), (SEEN, "only seen"))
    counts = [(np.count_nonzero(events.opinions == value), name) for value, name in opinions]
    yield "Interactions", _count(len(events.items), *counts)
    if likers:
        yield from _histories(dataset)
    yield "Repeats", _repeats(events)
    yield "Ratings", _scale_in_words(dataset.scale)
    yield "Time", span_in_words(events.times)
    if len(catalog.triples):
        ends = catalog.triples[:, ::2]
        kinds = f"{len(catalog.relations):,} kind{'s' * (len(catalog.relations) > 1)}"
        yield (
            "Graph",
            f"{len(ends):,} triples of {kinds}, among "
            f"{len(np.unique(ends[ends >= 0])):,} items and {len(catalog.entities):,} entities",
        )


def _histories(dataset: Dataset) -> Iterator[tuple[str, str]]:
    lengths, item_likes = dataset.profiles.likes.lengths, dataset.like_counts()
    typical = np.quantile(lengths[lengths > 0], 0.5, method="lower")
    yield "Liked items", f"{typical:,} for the median user, {lengths.max():,} at most"
    counts = np.histogram(lengths, [*_BANDS.values(), np.inf])[0]
    bands = (f"{count:,} with {band}" for band, count in zip(_BANDS, counts, strict=True) if count)
    yield "Histories", ", ".join(bands)
    for label, likes in (("Cold users", lengths), ("Cold items", item_likes)):
        cold = np.count_nonzero(likes < _WARM_FROM)
        yield label, f"{cold:,} ({cold / len(likes):.0%}) have fewer than {_WARM_FROM} likes"


def _repeats(events: Profiles) -> str:
    pairs = pl.DataFrame({"user": events.people, "item": events.items})
    if not (again := len(pairs) - pairs.n_unique()):
        return "none"
    words = f"{again:,} rows ({again / len(pairs):.0%}) repeat a user and an item"
    rows = pairs.with_columns(time=events.times, weight=events.weights, rating=events.ratings)
    timed = rows.filter(pl.col("time").is_not_nan())
    copies = len(timed) - timed.n_unique()
    return f"{words}; {copies:,} of them at the same time, so may be copies" if copies else words


def _count(total: int, *parts: tuple[int | np.integer, str]) -> str:
    details = ", ".join(f"{count:,} {name}" for count, name in parts if count)
    return f"{total:,} ({details})" if details else f"{total:,}"


def _scale_in_words(scale: Scale | None) -> str:
    if scale is None:
        return "none, so a row is a like unless its weight, status or kind says otherwise"
    if scale.liked_from is None:
        liked, disliked = f"above {scale.neutral:g}", scale.neutral
    else:
        liked, disliked = f"{scale.liked_from:g} or more", min(scale.neutral, scale.liked_from)
    return f"{scale.low:g} to {scale.high:g}; {liked} is a like, below {disliked:g} a dislike"


def _contents(column: Column) -> str:
    cells = [cell for cell in column.distinct()[0] if cell]
    if not cells:
        return "empty"
    filled = column.codes != MISSING
    if column.kind == "number":
        numbers = column.numbers()
        filled = ~np.isnan(numbers)
        remark = f"{np.nanmin(numbers):g} to {np.nanmax(numbers):g}"
    elif column.kind == "category":
        values = list(dict.fromkeys(value for cell in cells for value in values_in(cell)))
        remark = _examples(values, 3) + (f" and {len(values) - 3:,} more" * (len(values) > 3))
    elif column.kind == "vector":
        remark = f"{len(vector_in(cells[0]))} numbers"
    else:
        remark = f"such as {_examples(cells, 1)}"
    return remark if filled.all() else f"{remark}; missing for {np.count_nonzero(~filled):,}"


def _examples(values: Sequence[str], most: int) -> str:
    room = 54 // most
    return ", ".join(v if len(v) <= room else f"{v[: room - 1]}…" for v in values[:most])


def likely_problems(
    dataset: Dataset, outlines: Sequence[TableSummary], events: Sequence[EventTable]
) -> Iterator[str]:
    """What may not be as the data's owner meant it, and the flag that would mend it."""
    catalog, profiles = dataset.catalog, dataset.profiles
    if not len(profiles.items):
        yield "There is no history yet, so lists will rest on the items' attributes alone."
    elif not len(profiles.likes.items):
        yield "Nothing counts as a like. --scale and --liked-from say how ratings are meant."
    yield from _unmatched(outlines, "items", [n for table in events for n in table.items.names])
    yield from _unmatched(outlines, "users", [n for table in events for n in table.users.names])
    yield from _differing_in_case(catalog.items, "item")
    yield from _differing_in_case(dataset.users, "user")
    if fees := likely_fees(dataset):
        yield fees_in_words(dataset, fees)
    yield from _odd_users(dataset)
    scale, ratings = dataset.scale, profiles.ratings
    if scale and scale.high > 1 and 10 * (zeros := np.count_nonzero(ratings == 0)) > len(ratings):
        yield f"{zeros:,} ratings are 0, a dislike. If 0 means not rated, give --unrated 0."
    if len(catalog.triples) and catalog.triples[:, ::2].max() < 0:
        yield "No triple names an item. An end of a triple is an item only if it equals its id."
    if not catalog.attributes.columns and not len(catalog.triples):
        yield "Only likes describe the items. With items.csv, new ones need not wait for any."


def _unmatched(outlines: Sequence[TableSummary], part: str, active: list[str]) -> Iterator[str]:
    tables = [outline for outline in outlines if outline.part == part and outline.ids]
    listed = dict.fromkeys(name for table in tables for name in table.ids)
    named = dict.fromkeys(name for name in active if not name.startswith(GUEST))
    if not (listed and named):
        return
    origin = " or ".join(table.origin for table in tables)
    idle = [name for name in listed if name not in named]
    if unlisted := [name for name in named if name not in listed]:
        share = f"{len(unlisted):,} of the interactions' {len(named):,} {part}"
        yield f"{share} are not in {origin}, so have no attributes: {some_of(unlisted)}."
        loosely = {_loose(name): name for name in idle}
        if pairs := [(name, loosely[_loose(name)]) for name in unlisted if _loose(name) in loosely]:
            yield (
                f"{len(pairs):,} of those are there with other capitals, spaces or zeros, such as "
                f"{pairs[0][0]!r} and {pairs[0][1]!r}. Ids must be written alike to match."
            )
    if idle:
        share = f"{len(idle):,} of the {len(listed):,} {part} in {origin}"
        yield f"{share} have no interaction: {some_of(idle)}."


def _differing_in_case(ids: Iterable[str], noun: str) -> Iterator[str]:
    spellings = defaultdict(list)
    for name in ids:
        spellings[name.casefold()].append(name)
    if alike := [names for names in spellings.values() if len(names) > 1]:
        yield (
            f"{sum(len(names) - 1 for names in alike):,} {noun} ids differ from another only in "
            f"letter case, such as {alike[0][0]!r} and {alike[0][1]!r}. Each is its own {noun}."
        )


def _loose(name: str) -> str:
    return name.strip().casefold().removesuffix(".0").lstrip("0")


def _odd_users(dataset: Dataset) -> Iterator[str]:
    """Those with far more items than others have, or who click faster than a person can."""
    profiles, users = dataset.profiles, dataset.named_users()
    if not len(profiles.items):
        return
    lengths = profiles.distinct().lengths[users]
    usual = max(np.quantile(lengths, 0.95, method="lower"), 1)
    is_odd = lengths >= np.where(2 * lengths > len(dataset.catalog), 5, 10) * usual
    if are_dates(profiles.times) and dataset.scale is None:
        # The lines of one order have one time, which is no haste.
        gaps = np.diff(profiles.times, prepend=np.nan)
        hasty = np.bincount(profiles.people[(gaps > 0) & (gaps <= 2)], minlength=len(profiles))
        is_odd |= hasty[users] > 0.8 * profiles.lengths[users]
    order = np.argsort(-lengths, kind="stable")
    busiest = dataset.users[users[order[0]]]
    if busiest.casefold() in _PLACEHOLDERS and lengths[order[0]] > 2 * usual:
        yield f"The busiest user is {busiest!r}. If that means nobody, give --guest={busiest}."
    elif len(odd := order[(is_odd & (lengths >= _FEWEST_FOR_A_CRAWLER))[order]]):
        names = [name.removeprefix(GUEST) for name in dataset.users.take(users[odd])]
        yield (
            f"These look like crawlers or shared accounts: {some_of(names)}. The first has "
            f"{lengths[odd[0]]:,} items, where 95% of users have {usual:,} or fewer. "
            f"{shlex.quote(f'--drop-user={names[0]}')} leaves it out."
        )
