"""What was read, in words for the data's owner."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE, SEEN, Scale
from newcomer.core.table import Column, Table, values_in
from newcomer.data.cells import without_point
from newcomer.data.sheet import Part, Sheet
from newcomer.data.times import span_in_words

_USES: dict[Part, dict[str, str]] = {
    "interactions": {
        "user": "who it was",
        "item": "what they viewed, bought or rated",
        "rating": "how well they liked it",
        "weight": "a count or an amount; zero or less is no like",
        "timestamp": "when",
        "session": "the basket or visit, which stands in for a missing user",
        "id": "rows with one id count once",
        "event": "the kind of event, which --event-weight can weigh",
        "status": "a cancelled, refunded or returned row is no like",
    },
    "items": {"item": "the item's id", "hidden": "keeps the item out of every list"},
    "users": {"user": "the user's id"},
    "graph": {
        "head": "an item or an entity",
        "relation": "how the two are related",
        "tail": "an item or an entity",
    },
    "entities": {"entity": "the entity's id"},
}
_WARM_FROM = 5
_BANDS = {"no like": 0, "one": 1, "2 to 4": 2, "5 to 19": 5, "20 to 99": 20, "100 or more": 100}


class Outline(NamedTuple):
    """A sheet without its rows. `headings` maps each column to its name in the file.

    `ids` are those that a table of items or users lists.
    """

    part: Part
    origin: str
    rows: int
    headings: dict[str, str]
    ids: list[str]

    @classmethod
    def of(cls, sheet: Sheet) -> "Outline":
        headings = {column: sheet.heading(column) for column in sheet.columns}
        key = {"items": "item", "users": "user"}.get(sheet.part)
        ids = without_point(sheet.rows[key]).drop_nulls().to_list() if key else []
        return cls(sheet.part, sheet.origin, len(sheet), headings, ids)


def column_uses(outline: Outline, dataset: Dataset) -> Iterator[tuple[str, str, str]]:
    """Each column's name, its role or kind, and a remark. One with no use has neither."""
    tables = {
        "items": dataset.catalog.attributes,
        "users": dataset.profiles.attributes.take(dataset.named_users()),
        "entities": dataset.catalog.entity_texts,
    }
    attributes = tables.get(outline.part, Table()).columns
    alike = {name.casefold(): column for name, column in attributes.items()}
    for name, heading in outline.headings.items():
        if name in _USES[outline.part]:
            yield heading, name, _USES[outline.part][name]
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
    lengths, fans = dataset.profiles.likes.lengths, dataset.like_counts()
    typical = np.quantile(lengths[lengths > 0], 0.5, method="lower")
    yield "Liked items", f"{typical:,} for the median user, {lengths.max():,} at most"
    counts = np.histogram(lengths, [*_BANDS.values(), np.inf])[0]
    bands = (f"{count:,} with {band}" for band, count in zip(_BANDS, counts, strict=True) if count)
    yield "Histories", ", ".join(bands)
    for label, likes in (("Cold users", lengths), ("Cold items", fans)):
        cold = np.count_nonzero(likes < _WARM_FROM)
        yield label, f"{cold:,} ({cold / len(likes):.0%}) have fewer than {_WARM_FROM} likes"


def _repeats(events: Profiles) -> str:
    pairs = pl.DataFrame({"user": events.people, "item": events.items})
    if not (again := len(pairs) - pairs.n_unique()):
        return "none"
    words = f"{again:,} rows ({again / len(pairs):.0%}) repeat a user and an item"
    rows = pairs.with_columns(time=events.times, weight=events.weights, rating=events.ratings)
    timed = rows.filter(pl.col("time").is_not_nan())
    twins = len(timed) - timed.n_unique()
    return f"{words}; {twins:,} of them at the same time, so may be copies" if twins else words


def _count(total: int, *parts: tuple[int | np.integer, str]) -> str:
    details = ", ".join(f"{count:,} {name}" for count, name in parts if count)
    return f"{total:,} ({details})" if details else f"{total:,}"


def _scale_in_words(scale: Scale | None) -> str:
    if scale is None:
        return "none, so a row is a like unless its weight is zero or less"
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
    else:
        remark = f"such as {_examples(cells, 1)}"
    return remark if filled.all() else f"{remark}; missing for {np.count_nonzero(~filled):,}"


def _examples(values: Sequence[str], most: int) -> str:
    room = 54 // most
    return ", ".join(v if len(v) <= room else f"{v[: room - 1]}…" for v in values[:most])
