"""Changing some people's histories without taking everyone's into memory."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Mask, starts_of
from newcomer.core.catalog import MISSING, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import EVENT_COLUMNS, Profiles
from newcomer.core.scratch import Kept, OnDisk, concatenated
from newcomer.core.shards import bounds_of
from newcomer.core.workers import Workers
from newcomer.data.events import EventRows


def with_histories_of(dataset: Dataset, people: Mask) -> Dataset:
    """The others keep their positions and attributes, and have no events."""
    old = dataset.profiles
    starts = starts_of(old.lengths * people)
    some = replace(old.take(np.flatnonzero(people)), starts=starts, attributes=old.attributes)
    return replace(dataset, profiles=some)


def spliced(before: Dataset, people: Mask, changed: Dataset, workers: Workers) -> Dataset:
    """`changed` has the histories of the flagged `people`, and now gets the others' back."""
    folder, old = workers.folder, before.profiles
    assert folder is not None
    sources = before.users.find(changed.users)
    sources[np.append(people, True)[sources]] = MISSING
    lengths, parts = np.append(old.lengths, 0)[sources] + changed.profiles.lengths, []
    for first, end in pairwise(bounds_of(starts_of(lengths), workers)):
        same = np.flatnonzero(sources[first:end] != MISSING)
        kept = EventRows.of(old.take(sources[first:end][same]))
        others = EventRows.of(changed.profiles.between(first, end))
        rows = EventRows.joined([kept._replace(people=same[kept.people]), others])
        parts.append(OnDisk.of(rows.profiles(Table(end - first)), folder))
    return replace(changed, profiles=end_to_end(parts, changed.profiles.attributes, folder))


def end_to_end(parts: Sequence[Kept[Profiles]], attributes: Table, folder: Path) -> Profiles:
    """In files. The parts are discarded."""
    starts = starts_of(np.concatenate([part.get().lengths for part in parts]))
    first = parts[0].get()
    columns = {
        name: concatenated(
            (getattr(p.get(), name) for p in parts), getattr(first, name).dtype, folder
        )
        for name in EVENT_COLUMNS
    }
    for part in parts:
        part.discard()
    return Profiles(starts, attributes=attributes, **columns)
