"""Fitting the signals, and rehearsing with them."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.progress import progress
from newcomer.models.blend.folds import Fold, folds
from newcomer.models.blend.panel import Layout, Panel
from newcomer.models.blend.ranker import Ranker
from newcomer.models.blend.rehearsals import Rehearsals, rehearse
from newcomer.models.blend.scorer import BlendScorer
from newcomer.models.blend.signals.borrowed import Borrowed
from newcomer.models.blend.signals.registry import SLOW_MODELS, SOURCES, TRUST, TRUST_IF_UNPLACED
from newcomer.models.blend.signals.signal import Material, Signal

_REHEARSALS, _TURNS = 18_000, (3, 12)
_STEPS = (200, 1500)
# With this many likes in all, `TRUST_IF_UNPLACED` counts half.
_FEW_LIKES = 50
# Fewer people in a fold cannot tell how far to trust a slow model.
_PEOPLE_FOR_SLOW = 100
# Rehearsals flatter items with no likes, by counting every like that they will ever get as due now.
# And one that was on offer at `fit` promises less than one that has just arrived.
_ARRIVAL_HANDICAP, _UNLIKED_HANDICAP = 0.5, 2.0


class Study:
    """One fit's parts. The slow models are fitted once, without the first fold's people."""

    def __init__(
        self, names: Collection[str], dataset: Dataset, seed: int, *, large: bool = False
    ) -> None:
        self.names, self.rng = names, np.random.default_rng(seed)
        self.folds = folds(dataset, self.rng)
        self.material = Material(dataset, seed, small=not self.folds, large=large)
        self.slow: dict[str, Borrowed] = {}
        if self.folds and len(self.folds[0].people) >= _PEOPLE_FOR_SLOW:
            self.slow = {
                name: slow.learn(self.folds[0].others(dataset), seed)
                for name, slow in SLOW_MODELS.items()
                if name in names and len(dataset.catalog) <= slow.most_items
            }
        signals = self._signals(dataset) | self.slow
        layout = Layout.of(signals.values(), TRUST, len(dataset.catalog))
        self.panel = Panel.of(signals, layout, self.material)

    def rehearsals(self) -> Rehearsals | None:
        lessons = [part for fold in self.folds for part in self._rehearsed(fold) if len(part.gains)]
        return Rehearsals(*map(np.concatenate, zip(*lessons, strict=True))) if lessons else None

    def scorer(self, rehearsals: Rehearsals | None, aversion: float) -> BlendScorer:
        handicaps = np.append(~self.panel.liked * _UNLIKED_HANDICAP, _ARRIVAL_HANDICAP)
        handicaps *= rehearsals is not None
        return BlendScorer(self.panel, self._ranker(rehearsals), aversion, handicaps.astype("f4"))

    def _ranker(self, rehearsals: Rehearsals | None) -> Ranker:
        rng, layout = np.random.default_rng([self.material.seed, 1]), self.panel.layout
        fixed = Ranker.fixed(layout, rng)
        if rehearsals is None:
            share = _FEW_LIKES / (_FEW_LIKES + len(self.material.dataset.profiles.likes.items))
            return fixed.if_unplaced(layout, {n: share * t for n, t in TRUST_IF_UNPLACED.items()})
        from newcomer.models.blend.teaching import seconded, taught

        # A few people are soon learned by heart.
        steps = int(np.clip(sum(len(fold.people) for fold in self.folds), *_STEPS))
        slow = np.isin(layout.names, [signal.name for signal in self.slow.values()])
        ranker = taught(fixed, layout, rehearsals, steps, rng, deaf_to=slow)
        return seconded(ranker, rehearsals, slow) if self.slow else ranker

    def _signals(self, dataset: Dataset) -> dict[str, Signal]:
        signals: dict[str, Signal] = {}
        material = replace(self.material, dataset=dataset, earlier=signals)
        wanted = [name for name in SOURCES if name in self.names]
        with progress("Fitting the signals", len(wanted), "signal") as bar:
            for name in wanted:
                if (signal := SOURCES[name](material)) is not None:
                    signals[name] = signal
                bar.update()
        return signals

    def _rehearsed(self, fold: Fold) -> Iterator[Rehearsals]:
        dataset, first = self.material.dataset, fold is self.folds[0]
        before = fold.before(dataset)
        signals, liked = self._signals(before), before.like_counts() > 0
        if first:
            signals |= {name: replace(slow, known=liked) for name, slow in self.slow.items()}
        panel = Panel.of(signals, self.panel.layout, replace(self.material, dataset=before))
        panel = panel.updated(fold.later(dataset, self.rng), fold.arrivals)
        turns = np.clip(_REHEARSALS // (len(self.folds) * len(fold.people)), *_TURNS)
        people = np.repeat(fold.people, turns)
        with progress("Rehearsing newcomers", len(people), "visit") as bar:
            for rows in panel.batches(len(people)):
                visitors = dataset.profiles.take(people[rows])
                yield from rehearse(panel, visitors, fold.arrivals, self.rng)
                bar.update(len(rows))
