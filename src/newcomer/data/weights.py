"""How much each row counts: its quantity, its kind of event, and whether it was undone."""

import numpy as np
import polars as pl

from newcomer.core.arrays import Floats
from newcomer.core.errors import choose_from, some_of, warn
from newcomer.data.cells import trimmed
from newcomer.data.names import plain
from newcomer.data.notes import note
from newcomer.data.numbers import numbers_in
from newcomer.data.sheet import Sheet

_UNDONE = (
    r"^(wc|order|item)?(return(ed)?|refund(ed)?|cancel(l?ed|lation)?|void(ed)?|failed|chargeback"
    r"|creditnote|remove(d|fromcart)?|cartremove|retoure|storniert)$"
)
_YES = ("yes", "y", "true", "1")


def weights_in(sheet: Sheet) -> Floats | None:
    """NaN where nothing is said, which counts as 1."""
    weights = numbers_in(sheet, "weight") if "weight" in sheet else None
    factors = [_by_kind(sheet) if "event" in sheet else None, _by_status(sheet)]
    for factor in (factor for factor in factors if factor is not None):
        amounts = np.ones(len(sheet), "f4") if weights is None else np.nan_to_num(weights, nan=1)
        # Two negatives must not make a like.
        weights = amounts * np.maximum(factor, 0)
    return weights


def _by_kind(sheet: Sheet) -> Floats | None:
    kinds = trimmed(sheet, "event").str.to_lowercase()
    counts = kinds.drop_nulls().rename("kind").value_counts()
    found = counts.sort("count", "kind", descending=True)["kind"].to_list()
    given = {k.lower(): weight for k, weight in (sheet.reading.get("event_weights") or {}).items()}
    for kind in given.keys() - set(found):
        warn(f"{sheet.origin}: no event is of the kind {kind!r}. {choose_from(kind, found[:20])}")
    weights = dict.fromkeys(_undone(sheet, found), 0.0) | given
    if undone := [kind for kind in found if kind in weights and kind not in given]:
        note(f"{sheet.origin}: events of the kind {some_of(undone)} are no likes.")
    if (rest := [kind for kind in found if kind not in weights]) and len(found) > 1:
        cure = f"To change that, give --event-weight {rest[-1]}=3, or the like."
        note(f"{sheet.origin}: events of the kind {some_of(rest)} weigh 1. {cure}")
    if not weights:
        return None
    factors = pl.Series(list(weights.values()), dtype=pl.Float32, strict=False)
    return kinds.replace_strict(
        list(weights), factors, default=1, return_dtype=pl.Float32
    ).to_numpy()


def _by_status(sheet: Sheet) -> Floats | None:
    if "status" not in sheet:
        return None
    statuses = trimmed(sheet, "status").str.to_lowercase()
    found = statuses.drop_nulls().unique(maintain_order=True).to_list()
    # A column such as `Returned` or `is_return` answers yes or no.
    is_question = bool(_undone(sheet, [plain(sheet.heading("status")).removeprefix("is")]))
    undone = [each for each in found if each in _YES] if is_question else _undone(sheet, found)
    if not undone:
        return None
    is_undone = statuses.is_in(undone).fill_null(False)
    which = f"{sheet.heading('status')!r} is {some_of(undone)}"
    cure = "To count them, give --column status=none."
    note(f"{sheet.places(is_undone)}: no likes, because {which}. {cure}")
    return (~is_undone).cast(pl.Float32).to_numpy()


def _undone(sheet: Sheet, words: list[str]) -> list[str]:
    """Only what was bought is unliked by its return. A library's books all come back."""
    is_bought = "session" in sheet or "weight" in sheet
    names = pl.Series([plain(word) for word in words], dtype=pl.String)
    is_undone = names.str.contains(_UNDONE) & ((names != "returned") | is_bought)
    return [word for word, undone in zip(words, is_undone, strict=True) if undone]
