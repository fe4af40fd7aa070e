"""How much each row counts: its quantity, its kind of event, and whether it was undone."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.errors import some_of, warn
from newcomer.data.cells import Coded, trimmed
from newcomer.data.event_kinds import TRACELESS, UNLIKED, EventKind, event_kind
from newcomer.data.notes import note
from newcomer.data.numbers import numbers_in
from newcomer.data.sheet import Sheet
from newcomer.data.vocabulary import VOCABULARY, is_one_of, mentions, plain

_STATUSES, _WORDS = VOCABULARY["statuses"], VOCABULARY["words"]
_EFFECTS = {
    EventKind.DISLIKE: "a dislike",
    EventKind.IMPRESSION: "no opinion",
    EventKind.UNLIKE: "takes back a like",
    EventKind.UNDISLIKE: "takes back a dislike",
    EventKind.UNRATE: "takes back a rating",
}
_ROWS_TO_SEE_A_MAJORITY = 20
_MOST_SHOWN = 30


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
    for column in word_columns(sheet):
        words = Coded.of(trimmed(sheet, column))
        meanings = [*_meanings(sheet, column, words), Meaning()]
        if any(meaning.weight != 1 for meaning in meanings):
            factors = np.array([meaning.weight for meaning in meanings], "f4")[words.codes]
            weights = factors if weights is None else np.nan_to_num(weights, nan=1) * factors
        if any(meaning.kind for meaning in meanings):
            named = np.array([meaning.kind for meaning in meanings], np.int8)[words.codes]
            kinds = named if kinds is None else np.where(named, named, kinds)
    return weights, kinds


def word_columns(sheet: Sheet) -> list[str]:
    return [column for column in ("event", "status") if column in sheet]


def _meanings(sheet: Sheet, column: str, words: Coded) -> list[Meaning]:
    """Also says how each word is read, since no list of words is complete."""
    counts = np.bincount(words.codes + 1, minlength=len(words.names) + 1)[1:]
    read = (
        _kind_reader(sheet) if column == "event" else _status_reader(sheet, column, words, counts)
    )
    given = {plain(k) or k: v for k, v in (sheet.reading.get("event_weights") or {}).items()}
    meanings = [_overridden(read(word), given.get(plain(word) or word)) for word in words.names]
    order = np.argsort(-counts, kind="stable").tolist()
    shown = [f"{words.names[n]!r} ({counts[n]:,}): {meanings[n]}" for n in order[:_MOST_SHOWN]]
    shown += [f"{len(order) - _MOST_SHOWN:,} more"] * (len(order) > _MOST_SHOWN)
    where = f"{sheet.origin}: in {sheet.heading(column)!r}"
    if shown:
        note(f"{where}, {'; '.join(shown)}.")
    if unknown := [words.names[n] for n in order if not meanings[n].is_known]:
        flag = f"--event-weight {shlex.quote(f'{unknown[0]}=0')}"
        warn(
            f"{where}, these are not known, and count as likes: {some_of(unknown, 10)}. "
            f"If one is no like, give {flag}."
        )
    return meanings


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


def _kind_reader(sheet: Sheet) -> Callable[[str], Meaning]:
    def read(word: str) -> Meaning:
        return Meaning() if _is_loan_over(sheet, word) else _of_kind(event_kind(word))

    return read


def _status_reader(
    sheet: Sheet, column: str, words: Coded, counts: Ints
) -> Callable[[str], Meaning]:
    # A column such as `Returned` or `is_cancelled` answers yes or no.
    is_question = mentions(sheet.heading(column), _STATUSES["undone"])
    usual = words.names[counts.argmax()] if counts.sum() >= _ROWS_TO_SEE_A_MAJORITY else None
    has_open = any(is_one_of(word, _STATUSES["open"]) for word in words.names)

    def read(word: str) -> Meaning:
        if is_question and is_one_of(word, f"{_WORDS['yes']} {_WORDS['no']}"):
            is_over = _is_loan_over(sheet, sheet.heading(column))
            return Meaning(weight=float(is_over or is_one_of(word, _WORDS["no"])))
        if mentions(word, _STATUSES["standing"]) or _is_loan_over(sheet, word):
            return Meaning()
        if mentions(word, _STATUSES["undone"]):
            return Meaning(weight=0)
        if mentions(word, _STATUSES["undone_if_rare"]):
            return Meaning(weight=float(has_open or word == usual))
        if (kind := event_kind(word)) in (EventKind.DISLIKE, *TRACELESS):
            return Meaning(kind)
        return Meaning(is_known=bool(kind) or mentions(word, _STATUSES["done"]))

    return read


def _is_loan_over(sheet: Sheet, word: str) -> bool:
    """Only what was bought is unliked by its return. A library's books all come back."""
    is_bought = "session" in sheet or "weight" in sheet
    return not is_bought and plain(word).removeprefix("is") == "returned"
