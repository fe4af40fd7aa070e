"""The model with the store's items and events in it, as `add` would have them."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.catalog import MISSING
from newcomer.core.errors import collected_warnings
from newcomer.core.events import EventBatch, Heirs, key_of
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.data.event_kinds import OUTSIDE_HISTORY
from newcomer.data.patches import Rows
from newcomer.recommender.recommender import Recommender, with_scorer
from newcomer.service.live.edit import Edit
from newcomer.service.live.encoder import Encoder
from newcomer.service.live.people import KIND, OPINION, STEP, TIME, WEIGHT
from newcomer.service.store.changes import Entry, Event, Forgotten, Merged, RowUpdate
from newcomer.service.store.database import UnavailableError

log = logging.getLogger(__name__)

# Where reassigning takes longer, no write waits for a merge to reach the statistics.
_QUICK_SECONDS = 0.02
# So many of the latest events are kept, to be played again if one's item comes after it.
_REPLAYABLE = 50_000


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


class LiveModel:
    """The `recommender` is replaced whole, so no list waits for a change or sees half of it."""

    def __init__(self, fitted: Recommender, encoder: Encoder, snapshot: Snapshot | None) -> None:
        self.recommender, self._encoder, self._lock = fitted, encoder, Lock()
        self._fitted_items, self._step = len(fitted.dataset.catalog), 0
        # Reassigning indexes the whole log anew, so merges gather here.
        self._heirs: Heirs = {}
        self._is_quick = True
        self._awaited: set[str] = set()
        # The latest pages in two spans, each after the statistics as they then stood.
        self._spans: list[tuple[Stored | None, list[_Page]]] = []
        if snapshot:
            self._place({name: {} for name in snapshot.items}, {})
            self._set(self.recommender.scorer.with_live(snapshot.live))
            self._step = snapshot.step
        self._start_span()
        _warm(self.recommender)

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
            if self._span_size >= _REPLAYABLE:
                self._start_span()
            self._spans[-1][1].append(page)
            self._span_size += len(entries)
            scorer = self._played(self.recommender.scorer, page)
            is_urgent = self._is_quick or (self._step > 0 and None in page.heirs.values())
            self._set(self._reassigned(scorer) if is_urgent else scorer)
            self._step = entries[-1].step

    def reassign(self) -> None:
        with self._lock:
            self._set(self._reassigned(self.recommender.scorer))

    def snapshot(self, model: str) -> Snapshot | None:
        with self._lock:
            self._set(scorer := self._reassigned(self.recommender.scorer))
            items = self.recommender.dataset.catalog.items.names[self._fitted_items :]
            return None if scorer.live is None else Snapshot(model, self._step, items, scorer.live)

    def _place(self, rows: Rows, vectors: Mapping[str, str]) -> None:
        """Events go on meanwhile, and the new scorer then takes over their statistics."""
        old = self.recommender
        # Whoever sent the items has had the warnings.
        with collected_warnings():
            edit = Edit.of(old.dataset.catalog, rows)
            try:
                vectors = {**vectors, **edit.encoded(self._encoder, vectors)}
            except UnavailableError as error:
                log.warning("items are placed without their text", extra={"cause": str(error)})
            dataset = replace(old.dataset, catalog=replace(edit.after, text=edit.text(vectors)))
            placed = Recommender(old.model, dataset, old.scorer.updated(dataset, edit.changed))
        _warm(placed)
        with self._lock:
            scorer = placed.scorer.with_live(self.recommender.scorer.live)
            self.recommender = with_scorer(placed, scorer)
            if not self._awaited.isdisjoint(rows):
                self._replay()

    def _replay(self) -> None:
        """So that events count in their own order, as they will after a restart."""
        scorer, self._heirs = self.recommender.scorer.with_live(self._spans[0][0]), {}
        self._awaited.clear()
        for number, (_, pages) in enumerate(self._spans):
            scorer = self._reassigned(scorer)
            self._spans[number] = scorer.live, pages
            for page in pages:
                scorer = self._played(scorer, page)
        self._set(self._reassigned(scorer))

    def _played(self, scorer: Scorer, page: _Page) -> Scorer:
        if later := page.heirs:
            moved = {key: heir and later.get(heir, heir) for key, heir in self._heirs.items()}
            self._heirs = {**later, **moved}
        if not self._heirs.keys().isdisjoint(page.keys):
            scorer = self._reassigned(scorer)
        items, numbers = self.recommender.dataset.catalog.items.find(page.items), page.numbers.T
        self._awaited.update(page.items[n] for n in np.flatnonzero(items == MISSING).tolist())
        said = (
            numbers[OPINION].astype("i1"),
            numbers[KIND].astype("i1"),
            numbers[WEIGHT].astype("f4"),
        )
        events = EventBatch(np.array(page.keys, np.uint64), items, *said, numbers[TIME])
        events = events.take(
            np.flatnonzero((items != MISSING) & ~np.isin(events.kinds, OUTSIDE_HISTORY))
        )
        return scorer.observed(events) if len(events.items) else scorer

    def _reassigned(self, scorer: Scorer) -> Scorer:
        if self._heirs:
            began = time.thread_time()
            scorer, self._heirs = scorer.reassigned(self._heirs), {}
            self._is_quick = time.thread_time() - began < _QUICK_SECONDS
        return scorer

    def _start_span(self) -> None:
        self._set(scorer := self._reassigned(self.recommender.scorer))
        self._spans, self._span_size = [*self._spans[-1:], (scorer.live, [])], 0
        self._awaited &= {item for page in self._spans[0][1] for item in page.items}

    def _set(self, scorer: Scorer) -> None:
        if scorer is not self.recommender.scorer:
            self.recommender = with_scorer(self.recommender, scorer)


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


def _warm(recommender: Recommender) -> None:
    """Do the work that the first list would have to do, such as compiling its kernels."""
    first, *second = recommender.dataset.catalog.items.names[:2]
    with collected_warnings():
        recommender.recommend(liked=first, disliked=second, k=2, fresh=0.5)
