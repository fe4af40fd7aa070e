"""The model with the store's items and events in it, as `add` would have them."""

import logging
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import count
from threading import Lock
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Mask
from newcomer.core.catalog import MISSING, Catalog
from newcomer.core.errors import collected_warnings
from newcomer.core.events import EventBatch, Heirs, key_of
from newcomer.core.profiles import EventKind
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.data.event_kinds import OUTSIDE_HISTORY
from newcomer.data.patches import Rows
from newcomer.recommender.recommender import Recommender, recommender_of, with_scorer
from newcomer.service.live.edit import Edit
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.people import KIND, OPINION, STEP, TIME, WEIGHT
from newcomer.service.live.warming import prime, warm
from newcomer.service.store.changes import Entry, Event, Forgotten, Merged, RowUpdate
from newcomer.service.store.database import UnavailableError

log = logging.getLogger(__name__)

# Reassigning indexes the whole log anew. With more events than this, no write waits for that.
_SMALL_LOG = 100_000
# So many of the latest events are kept, to be played again if one's item comes after it.
_REPLAYABLE = 50_000
_ENTERS_HISTORY = ~np.isin(np.arange(len(EventKind)), OUTSIDE_HISTORY)


class Snapshot(NamedTuple):
    """A `model`'s live statistics up to a `step`. `items` came after its file, in this order."""

    model: str
    step: int
    items: tuple[str, ...]
    live: Stored


class _Page(NamedTuple):
    """The events among some entries, under their last owners, and who has the earlier events."""

    keys: list[int]
    items: list[str]
    numbers: Floats
    heirs: Heirs


@dataclass
class _Span:
    """Some `pages`, and the statistics as they stood before them."""

    live: Stored | None
    heirs: Heirs
    pages: list[_Page]


class LiveModel:
    """The `recommender` is replaced whole, so no list waits for a change or sees half of it."""

    def __init__(self, fitted: Recommender, encoder: Encoder, snapshot: Snapshot | None) -> None:
        self._encoder, self._lock, self._rebuilding = encoder, Lock(), Lock()
        self._fitted_items, self._step = (
            len(fitted.dataset.catalog),
            snapshot.step if snapshot else 0,
        )
        # The merges and forgettings that the statistics have yet to take in.
        self._heirs: Heirs = {}
        self._awaited: set[str] = set()
        self._spans: list[_Span] = []
        # While the statistics are rebuilt, the pages that have come since that began.
        self._meanwhile: list[_Page] | None = None
        if snapshot and snapshot.items:
            fitted = self._with_items(fitted, {name: {} for name in snapshot.items}, {})
        live = snapshot.live if snapshot else _unindexed(fitted.scorer.live)
        self.recommender = with_scorer(fitted, fitted.scorer.with_live(live))
        self._start_span()
        warm(self.recommender)

    def apply_items(self, entries: Sequence[Entry]) -> None:
        rows = [entry.change for entry in entries if isinstance(entry.change, RowUpdate)]
        vectors = {key: vector for row in rows for key, vector in row.vectors.items()}
        self._place({row.name: row.cells for row in rows}, vectors)

    def apply_people(
        self, entries: Sequence[Entry], numbers: Floats, is_done: Callable[[Entry], bool]
    ) -> None:
        """With `LiveProfiles`' numbers. A tombstone that `is_done` spares the file's events."""
        if not self.recommender.model.live or entries[-1].step <= self._step:
            return
        page = _page(entries, numbers, self._step, is_done)
        with self._lock:
            if self._meanwhile is not None:
                self._meanwhile.append(page)
            elif self._span_size >= _REPLAYABLE:
                self._start_span()
            self._spans[-1].pages.append(page)
            self._span_size += len(entries)
            self._set(*self._played(self.recommender.scorer, self._heirs, [page]))
            self._step = entries[-1].step

    def reassign(self, fewest: int = 1) -> None:
        """Take in the merges and forgettings that have gathered, if they are so many."""
        if len(self._heirs) >= fewest:
            self._rebuild(replay=False)

    def snapshot(self, model: str) -> Snapshot | None:
        with self._lock:
            recommender, heirs, step = self.recommender, self._heirs, self._step
        live = _reassigned(recommender.scorer, heirs).live
        items = recommender.dataset.catalog.items.names[self._fitted_items :]
        return None if live is None else Snapshot(model, step, items, live)

    def _place(self, rows: Rows, vectors: Mapping[str, str]) -> None:
        """Events go on meanwhile, and the new scorer then takes over their statistics."""
        context = (old := self.recommender).context
        if (hidden := _hidden_if_all_else_stays(old.dataset.catalog, rows)) is not None:
            placed = recommender_of(context.with_hidden(hidden))
        else:
            placed = self._with_items(old, rows, vectors)
            placed = recommender_of(context.with_catalog(placed.dataset.catalog, placed.scorer))
            prime(placed)
        with self._lock:
            scorer = placed.scorer.with_live(self.recommender.scorer.live)
            self.recommender = with_scorer(placed, scorer)
            were_awaited = not self._awaited.isdisjoint(rows)
        if were_awaited:
            self._rebuild(replay=True)

    def _with_items(self, old: Recommender, rows: Rows, vectors: Mapping[str, str]) -> Recommender:
        # Whoever sent the items has had the warnings.
        with collected_warnings():
            edit = Edit.of(old.dataset.catalog, rows)
            try:
                vectors = {**vectors, **edit.encoded(self._encoder, vectors)}
            except UnavailableError as error:
                log.warning(
                    "items are placed without their text and pictures", extra={"cause": str(error)}
                )
            dataset = replace(old.dataset, catalog=edit.completed(vectors))
            return Recommender(old.model, dataset, old.scorer.updated(dataset, edit.changed))

    def _rebuild(self, *, replay: bool) -> None:
        """Events go on into the old statistics, and the new ones catch up with them at the end.

        A `replay` puts events that came before their items in their own order, as a restart will.
        """
        with self._rebuilding:
            with self._lock:
                scorer, heirs = self.recommender.scorer, self._heirs
                spans = [(span, span.pages[:]) for span in self._spans if replay]
                self._meanwhile = meanwhile = list[_Page]()
                if replay:
                    scorer, heirs = scorer.with_live(self._spans[0].live), self._spans[0].heirs
                    self._awaited.clear()
            try:
                for span, pages in spans:
                    span.live, span.heirs = _unindexed(scorer.live), heirs
                    scorer, heirs = self._played(scorer, heirs, pages)
                live = _reassigned(scorer, heirs).live
                with self._lock:
                    self._set(*self._played(self.recommender.scorer.with_live(live), {}, meanwhile))
            finally:
                with self._lock:
                    self._meanwhile = None

    def _played(self, scorer: Scorer, heirs: Heirs, pages: Sequence[_Page]) -> tuple[Scorer, Heirs]:
        """Also returns the `heirs` that are left to take in."""
        for page in pages:
            if later := page.heirs:
                heirs = {**later, **{key: to and later.get(to, to) for key, to in heirs.items()}}
            if heirs and not (isinstance(scorer.live, Sized) and len(scorer.live) > _SMALL_LOG):
                scorer, heirs = scorer.reassigned(heirs), {}
            keys, heirs = _with_stand_ins(page.keys, heirs)
            if len((events := self._events(keys, page)).items):
                scorer = scorer.observed(events)
        return scorer, heirs

    def _events(self, keys: Sequence[int], page: _Page) -> EventBatch:
        """Those that count now. The others' items may be awaited."""
        items, numbers = self.recommender.dataset.catalog.items.find(page.items), page.numbers.T
        kinds = numbers[KIND].astype("i1")
        said = numbers[OPINION].astype("i1"), kinds, numbers[WEIGHT].astype("f4"), numbers[TIME]
        events = EventBatch(np.array(keys, np.uint64), items, *said)
        is_known = items != MISSING
        self._awaited.update([page.items[n] for n in (~is_known).nonzero()[0].tolist()])
        return events.take((is_known & _ENTERS_HISTORY[kinds]).nonzero()[0])

    def _start_span(self) -> None:
        span = _Span(_unindexed(self.recommender.scorer.live), self._heirs, [])
        self._spans, self._span_size = [*self._spans[-1:], span], 0
        if self._awaited:
            self._awaited &= {item for page in self._spans[0].pages for item in page.items}

    def _set(self, scorer: Scorer, heirs: Heirs) -> None:
        self._heirs = heirs
        if scorer is not self.recommender.scorer:
            self.recommender = with_scorer(self.recommender, scorer)


def _hidden_if_all_else_stays(catalog: Catalog, rows: Rows) -> Mask | None:
    """Stock comes and goes all day, and that changes no score and no index."""
    hidden = catalog.hidden.copy()
    for item, cells in zip(catalog.items.find(rows).tolist(), rows.values(), strict=True):
        others = {column: cell for column, cell in cells.items() if column != "hidden"}
        if item == MISSING or not others.items() <= catalog.attributes.row(item).items():
            return None
        if flag := cells.get("hidden"):
            hidden[item] = flag == "true"
    return hidden


def _reassigned(scorer: Scorer, heirs: Heirs) -> Scorer:
    return scorer.reassigned(heirs) if heirs else scorer


def _unindexed(live: Stored | None) -> Stored | None:
    """A copy of its fields alone, which keeps no index of theirs in memory."""
    return None if live is None else replace(live)  # type: ignore[type-var]


def _with_stand_ins(keys: Sequence[int], heirs: Heirs) -> tuple[Sequence[int], Heirs]:
    """Whoever starts anew before their old history has left gets another key until it has."""
    if not heirs or not (returned := heirs.keys() & keys):
        return keys, heirs
    more, stand_ins = dict(heirs), {}
    for key in returned:
        free = ((key + n) % 2**64 for n in count(1))
        stand_ins[key] = next(each for each in free if more.setdefault(each, key) == key)
    return [stand_ins.get(key, key) for key in keys], more


def _page(
    entries: Sequence[Entry], numbers: Floats, after: int, is_done: Callable[[Entry], bool]
) -> _Page:
    """Read from the end, each history's last owner is known in time."""
    owners: dict[int, int | None] = {}
    heirs: dict[int, int | None] = {}
    keys, items, rows = list[int](), list[str](), list[int]()
    row, steps = len(numbers), numbers[:, STEP].tolist()
    for entry in reversed(entries):
        key = key_of(entry.subject)
        match entry.change:
            case Event(item=item):
                row -= 1
                if steps[row] > after and (owner := owners.get(key, key)) is not None:
                    keys.append(owner)
                    items.append(item)
                    rows.append(row)
            case Forgotten() | Merged() if entry.step > after:
                target = key_of(entry.other or b"") if isinstance(entry.change, Merged) else None
                owners[key] = target and owners.get(target, target)
                if not is_done(entry):
                    heirs[key] = owners[key]
    return _Page(keys[::-1], items[::-1], numbers[rows[::-1]], heirs)
