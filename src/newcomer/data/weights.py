"""How much each row counts: its quantity, its kind of event, and whether it was undone."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.errors import note, some_of, warn
from newcomer.core.profiles import EventKind
from newcomer.data.cells import Factorised, trimmed
from newcomer.data.event_kinds import OUTSIDE_HISTORY, UNLIKED, event_kind
from newcomer.data.numbers import numbers_in
from newcomer.data.roles import columns_with
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import (
    HEADINGS,
    NO_VALUE,
    VOCABULARY,
    WORDS,
    is_one_of,
    mentions,
    plain,
)

_STATUSES = VOCABULARY["statuses"]
# As a database writes no date, or no amount.
_NOTHING = r"^[0\W]*$"
_EFFECTS = {
    EventKind.DISLIKE: "a dislike",
    EventKind.IMPRESSION: "no opinion",
    EventKind.UNLIKE: "takes back a like",
    EventKind.UNDISLIKE: "takes back a dislike",
    EventKind.UNRATE: "takes back a rating",
}
_ROWS_TO_SEE_A_MAJORITY = 20
MOST_SHOWN = 30


class Meaning(NamedTuple):
    """How one status or kind of event is read."""

    kind: EventKind = EventKind.NONE
    weight: float = 1
    is_known: bool = True

    def __str__(self) -> str:
        if self.kind in _EFFECTS:
            return _EFFECTS[self.kind]
        if not self.weight:
            return "no like"
        return "a like" + f" of weight {self.weight:g}" * (self.weight != 1)


def weights_in(sheet: Sheet) -> tuple[Floats | None, Ints | None]:
    """Each row's weight, which is NaN where nothing is said, and its `EventKind`."""
    weights = numbers_in(sheet, "weight") if "weight" in sheet else None
    kinds = None
    for column in columns_with(sheet, "event", "status"):
        words = Factorised.of(trimmed(sheet, column))
        meanings = [*_meanings(sheet, column, words), Meaning()]
        if any(meaning.weight != 1 for meaning in meanings):
            factors = np.array([meaning.weight for meaning in meanings], "f4")[words.codes]
            weights = factors if weights is None else np.nan_to_num(weights, nan=1) * factors
        if any(meaning.kind for meaning in meanings):
            named = np.array([meaning.kind for meaning in meanings], np.int8)[words.codes]
            kinds = named if kinds is None else np.where(named, named, kinds)
    for column in columns_with(sheet, "cancelled"):
        weights = _after_cancelling(sheet, column, weights)
    return weights, kinds


def _after_cancelling(sheet: Sheet, column: str, weights: Floats | None) -> Floats | None:
    """A column such as `Cancelled at` undoes the rows that fill it. One of quantities takes off."""
    heading, undone = sheet.heading(column), _says_yes(trimmed(sheet, column))
    if not undone.any() or _is_loan_over(sheet, heading):
        return weights
    before = np.ones(len(sheet), "f4") if weights is None else np.nan_to_num(weights, nan=1)
    taken = before
    if mentions(heading, HEADINGS["quantity"]):
        taken = np.abs(np.nan_to_num(numbers_in(sheet, column)))
    after = np.where(undone & (before > 0), np.maximum(before - taken, 0), before)
    if (emptied := undone & (after <= 0)).any():
        cure = "If that is wrong, give --column cancelled=none."
        note(f"{sheet.places(pl.Series(emptied))}: no like, because of {heading!r}. {cure}")
    return after


def _says_yes(cells: pl.Series) -> Mask:
    nothing = cells.str.contains(_NOTHING) | cells.str.to_lowercase().is_in(NO_VALUE)
    words = cells.filter(~nothing & ~cells.str.contains(r"^\d")).unique()
    noes = [w for w in words if is_one_of(w, WORDS["no"]) or mentions(w, _STATUSES["standing"])]
    return (~nothing & ~cells.is_in(noes)).fill_null(False).to_numpy()


def word_meanings(sheet: Sheet, column: str, words: Factorised) -> list[tuple[str, int, Meaning]]:
    """Each status or kind of event with its count, and how it is read. The commonest come first."""
    counts = np.bincount(words.codes + 1, minlength=len(words.names) + 1)[1:]
    usual = words.names[counts.argmax()] if counts.sum() >= _ROWS_TO_SEE_A_MAJORITY else None
    has_open = any(is_one_of(word, _STATUSES["open"]) for word in words.names)

    def read(word: str) -> Meaning:
        if _is_loan_over(sheet, word, words.names, is_usual=word == usual and column != "event"):
            return Meaning()
        if column == "event":
            return _of_kind(event_kind(word))
        return _of_status(word, sheet.heading(column), is_usual_end=has_open or word == usual)

    given = sheet.reading.get("event_weights") or {}
    meanings = (_overridden(read(word), _given_for(word, given)) for word in words.names)
    return sorted(zip(words.names, counts.tolist(), meanings, strict=True), key=lambda row: -row[1])


def _meanings(sheet: Sheet, column: str, words: Factorised) -> list[Meaning]:
    """Also says how each word is read, since no list of words is complete."""
    rows = word_meanings(sheet, column, words)
    shown = [f"{word!r} ({count:,}): {meaning}" for word, count, meaning in rows[:MOST_SHOWN]]
    shown += [f"{len(rows) - MOST_SHOWN:,} more"] * (len(rows) > MOST_SHOWN)
    where = f"{sheet.origin}: in {sheet.heading(column)!r}"
    if shown:
        note(f"{where}, {'; '.join(shown)}.")
    if unknown := [word for word, _, meaning in rows if not meaning.is_known]:
        flag = f"--event-weight {shlex.quote(f'{unknown[0]}=0')}"
        warn(
            f"{where}, these are not known, and count as likes: {some_of(unknown, 10)}. "
            f"If one is no like, give {flag}."
        )
    meanings = {word: meaning for word, _, meaning in rows}
    return [meanings[word] for word in words.names]


def sent_kinds(
    words: Factorised, weights: Floats, given: Mapping[str, float | str]
) -> tuple[Floats, Ints]:
    """As `weights_in`, for events that were sent one by one, so that no neighbour has a say."""
    meanings = [*(sent_meaning(word, given) for word in words.names), Meaning()]
    factors = np.array([meaning.weight for meaning in meanings], "f4")[words.codes]
    kinds = np.array([meaning.kind for meaning in meanings], np.int8)[words.codes]
    return np.where(factors == 1, weights, np.nan_to_num(weights, nan=1) * factors), kinds


def sent_meaning(word: str, given: Mapping[str, float | str]) -> Meaning:
    return _overridden(_of_kind(event_kind(word)), _given_for(word, given))


def _given_for(word: str, given: Mapping[str, float | str]) -> float | str | None:
    """What `--event-weight` says of a word, in any spelling."""
    return next((v for k, v in given.items() if (plain(k) or k) == (plain(word) or word)), None)


def _overridden(meaning: Meaning, given: float | str | None) -> Meaning:
    """Above zero is a like, zero is only seen, and below zero is a dislike."""
    if given is None:
        return meaning
    if isinstance(given, str):
        return _of_kind(EventKind[given.upper()])
    if given < 0:
        return Meaning(EventKind.DISLIKE, -given)
    is_kept = meaning.kind < EventKind.DISLIKE or (not given and meaning.kind != EventKind.DISLIKE)
    return Meaning(meaning.kind if is_kept else EventKind.NONE, given)


def _of_kind(kind: EventKind) -> Meaning:
    return Meaning(kind, float(kind not in UNLIKED), is_known=kind != EventKind.NONE)


def _of_status(word: str, heading: str, *, is_usual_end: bool) -> Meaning:
    if mentions(heading, _STATUSES["undone"]) and is_one_of(word, f"{WORDS['yes']} {WORDS['no']}"):
        return Meaning(weight=float(is_one_of(word, WORDS["no"])))
    if mentions(word, _STATUSES["standing"]):
        return Meaning()
    if mentions(word, _STATUSES["undone"]):
        return Meaning(weight=0)
    if mentions(word, _STATUSES["undone_if_rare"]):
        return Meaning(weight=float(is_usual_end))
    if mentions(word, _STATUSES["done"]):
        return Meaning()
    kind = event_kind(word)
    return (
        Meaning(kind)
        if kind in (EventKind.DISLIKE, *OUTSIDE_HISTORY)
        else Meaning(is_known=bool(kind))
    )


def _is_loan_over(
    sheet: Sheet, word: str, others: Sequence[str] = (), *, is_usual: bool = False
) -> bool:
    """Only what was bought is unliked by its return. A library's books all come back."""
    if not mentions(word, HEADINGS["returned"]):
        return False
    texts = [sheet.name, *map(sheet.heading, sheet.columns), *sheet.headings.values(), *others]
    is_bought = "session" in sheet or "weight" in sheet
    is_bought |= mentions(sheet.heading("user"), WORDS["customers"])
    return (is_usual and not is_bought) or any(mentions(t, HEADINGS["loans"]) for t in texts)
