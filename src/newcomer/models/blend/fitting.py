"""Fitting the signals, and rehearsing with them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.progress import progress
from newcomer.models.blend.folds import Fold, folds
from newcomer.models.blend.panel import Layout, Panel
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.rehearsals import Rehearsals, rehearse
from newcomer.models.blend.signals.signal import Material, Signal, Source

_REHEARSALS, _TURNS = 15_000, (3, 12)
_MOST_STEPS = 1500


def fit(sources: dict[str, Source], dataset: Dataset, seed: int) -> tuple[Panel, Ranker]:
    rng, material = np.random.default_rng(seed), Material(dataset, seed)
    parts = folds(dataset, rng)
    if not parts:
        sources = _fast(sources)
    panel = convened(sources, material)
    ranker = Ranker.fixed(panel.layout, rng)
    if lessons := [*rehearsed(sources, material, panel.layout, parts, rng)]:
        from newcomer.models.blend.teaching import taught

        # Few people are soon learned by heart.
        steps = min(sum(len(fold.people) for fold in parts), _MOST_STEPS)
        ranker = taught(ranker, panel.layout, joined(lessons), steps, rng)
    return panel, ranker


def convened(sources: dict[str, Source], material: Material, layout: Layout | None = None) -> Panel:
    signals: dict[str, Signal] = {}
    with progress("Fitting the signals", len(sources), "signal") as bar:
        for name, source in sources.items():
            if (signal := source.learn(material)) is not None:
                signals[name] = signal
            bar.update()
    trust = {name: w for source in sources.values() for name, w in source.trust.items()}
    liked = material.dataset.like_counts() > 0
    layout = layout or Layout.of(signals.values(), trust, len(liked))
    return Panel(signals, layout, liked, len(liked))


def rehearsed(
    sources: dict[str, Source],
    material: Material,
    layout: Layout,
    parts: list[Fold],
    rng: np.random.Generator,
) -> Iterator[Rehearsals]:
    """The slow signals are fitted for the first fold alone. The ranker is told when they are missing."""
    dataset = material.dataset
    for fold in parts:
        heard = sources if fold is parts[0] else _fast(sources)
        panel = convened(heard, replace(material, dataset=fold.without(dataset)), layout)
        panel = replace(panel, whole=heard == sources)
        panel = panel.updated(fold.later(dataset, rng), fold.arrivals)
        turns = np.clip(_REHEARSALS // (len(parts) * len(fold.people)), *_TURNS)
        people = np.repeat(fold.people, turns)
        with progress("Rehearsing newcomers", len(people), "visit") as bar:
            for rows in panel.batches(len(people)):
                lessons = rehearse(panel, dataset.profiles.take(people[rows]), rng)
                yield from (lesson for lesson in lessons if len(lesson.gains))
                bar.update(len(rows))


def joined(lessons: list[Rehearsals]) -> Rehearsals:
    return Rehearsals(*map(np.concatenate, zip(*lessons, strict=True)))


def _fast(sources: dict[str, Source]) -> dict[str, Source]:
    return {name: source for name, source in sources.items() if not source.slow}
