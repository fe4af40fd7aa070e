"""All the signals together, on one scale."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.models.blend.columns import Columns
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.pooling import Pooler
from newcomer.models.blend.signals.signal import Material, Signal
from newcomer.numeric.topk import row_batches

_ENOUGH_ITEMS = 50
_NO_ITEMS = np.zeros(0, np.int64)
UNPLACED = "unplaced"
# What the ranker knows of a person.
CONTEXT = ("one", "log likes", "inverse likes", "inverse placed likes", "untimed")


@dataclass(frozen=True, eq=False)
class Layout(Stored):
    """The ranker's inputs: the `personal` values, the `common` traits, and `UNPLACED`."""

    personal: tuple[str, ...]
    common: tuple[str, ...]
    trust: Floats
    natural: Mask

    @classmethod
    def of(cls, signals: Iterable[Signal], trust: dict[str, float], item_count: int) -> "Layout":
        nobody, nothing = Profiles.liking([[]]), Columns(item_count, _NO_ITEMS)
        personal = tuple(_ask(signals, nobody, nothing))
        natural = _ask([signal for signal in signals if signal.natural], nobody, nothing)
        common = (*(name for signal in signals for name in signal.traits()), UNPLACED)
        weights = np.array([trust.get(name, 0) for name in personal + common], np.float32)
        return cls(personal, common, weights, np.array([n in natural for n in personal], bool))

    @property
    def names(self) -> tuple[str, ...]:
        return self.personal + self.common


@dataclass(frozen=True, eq=False)
class Panel(Stored):
    """`liked` flags the items known at `fit` that had likes then.

    Values are standardised over the items known at `fit`, whichever are asked about or added.
    A panel is `small` if the data is too little to rehearse on. A `large` one hears one person at a
    time, about a pool of items.
    """

    signals: dict[str, Signal]
    layout: Layout
    liked: Mask
    item_count: int
    small: bool
    large: bool

    @classmethod
    def of(cls, signals: dict[str, Signal], layout: Layout, material: Material) -> "Panel":
        liked = material.dataset.like_counts() > 0
        return cls(signals, layout, liked, len(liked), material.small, material.large)

    def updated(self, dataset: Dataset, changed: Ints) -> "Panel":
        signals = {name: signal.updated(dataset, changed) for name, signal in self.signals.items()}
        return replace(self, signals=signals, item_count=len(dataset.catalog))

    def batches(self, people: int) -> Iterator[Ints]:
        """Runs of people whose values are few enough to stay near the processor."""
        if self.large:
            return iter(np.arange(people)[:, np.newaxis])
        return row_batches(people, self.item_count * (len(self.layout.personal) + 1))

    def hear(self, profiles: Profiles, extra: Ints = _NO_ITEMS) -> "Hearing":
        """About every item, or if it is `large`, about the person's pool and the `extra` items."""
        columns, shares = Columns(self.item_count), self._even_shares
        if self.large:
            columns, shares = self._pooler.pool(profiles, extra)
        said, names = _ask(self.signals.values(), profiles, columns), self.layout.personal
        values = np.zeros((len(profiles), len(names), len(columns)), np.float32)
        for row, name in enumerate(names):
            if name in said:
                values[:, row, : said[name].shape[1]] = said[name]
        means, scales = _moments(values[..., : len(shares)], shares if self.large else None)
        means[:, self.layout.natural], scales[:, self.layout.natural] = 0, 1
        return Hearing(self, columns, shares, values, means, scales, self._context(profiles.likes))

    def hear_among(self, profiles: Profiles, offered: Ints, size: int) -> tuple["Hearing", Ints]:
        """A hearing, and the places of the ascending `offered` items that are in it.

        Those hold the best, and `size` that each person has not met, if there are so many.
        """
        if not self.large:
            return self.hear(profiles), np.arange(len(offered))
        hearing = self.hear(profiles, self._pooler.promising(profiles, offered, size))
        pool = hearing.columns.items(np.arange(len(hearing.columns)))
        places = offered.searchsorted(pool.astype(offered.dtype))
        return hearing, places[offered.take(places, mode="clip") == pool] if len(
            offered
        ) else places[:0]

    def likeness(self, sources: Profiles, columns: Columns) -> Floats:
        """People × columns: how much each resembles their `sources`, by taste and content."""
        evidence = Evidence(sources, columns)
        total = np.zeros((1, len(sources), len(columns)), np.float32)
        for signal in self.signals.values():
            total += np.maximum(signal.likeness(evidence), 0)
        return total.squeeze(0)

    def _context(self, likes: Profiles) -> Floats:
        people, counts = likes.people, likes.lengths
        context = np.ones((len(likes), len(CONTEXT)), np.float32)
        context[:, 1] = np.log1p(counts) / 2
        context[:, 2] = 1 / (1 + counts)
        context[:, 3] = 1 / (1 + np.bincount(people, self.placed[likes.items], len(likes)))
        context[:, 4] = np.bincount(people, np.isnan(likes.times), len(likes)) / counts.clip(1)
        return context

    @cached_property
    def placed(self) -> Mask:
        return np.pad(self.liked, (0, self.item_count - len(self.liked)))

    @cached_property
    def traits(self) -> Floats:
        """Items × standardised traits."""
        given = {n: v for signal in self.signals.values() for n, v in signal.traits().items()}
        table = np.zeros((len(self.layout.common), self.item_count), np.float32)
        for row, name in enumerate(self.layout.common):
            table[row] = given.get(name, 0)
        # Over the liked items, the scales are the same in a rehearsal, where many have no likes.
        usual = self.liked | (np.count_nonzero(self.liked) < _ENOUGH_ITEMS)
        means, scales = _moments(table[:, np.flatnonzero(usual)])
        if self.small:
            # A like more or less is chance, however alike the other items' counts are.
            scales = np.minimum(scales, 1 / np.abs(means).clip(1))
        traits: Floats = np.ascontiguousarray((table.T - means) * scales)
        traits[:, -1] = ~self.placed
        return traits

    @cached_property
    def standing(self) -> Floats:
        """The traits' part of the rough sum."""
        return self.traits @ self.layout.trust[len(self.layout.personal) :]

    @cached_property
    def _even_shares(self) -> Floats:
        return np.full(len(self.liked), 1 / max(len(self.liked), 1), np.float32)

    @cached_property
    def _pooler(self) -> Pooler:
        return Pooler(self.signals.values(), self.standing, len(self.liked))


@dataclass(frozen=True)
class Hearing:
    """What a panel said about some people. `values` is people × personal values × columns.

    The first columns each stand for their `shares` of the items known at `fit`.
    """

    panel: Panel
    columns: Columns
    shares: Floats
    values: Floats
    means: Floats
    scales: Floats
    context: Floats

    def rough(self) -> Floats:
        """People × columns: the sum by fixed trust, but for a constant in each row."""
        trust, count = self.panel.layout.trust, self.values.shape[1]
        rough: Floats = ((trust[:count] * self.scales)[:, np.newaxis] @ self.values)[:, 0]
        return rough + self.columns.of(self.panel.standing)

    def stirred(self) -> Floats:
        """People × columns: the part of that sum that comes of their likes, around zero."""
        names = np.array(self.panel.layout.personal, str)
        weights = self.panel.layout.trust[: len(names)] * self.scales * (names != "peers")
        sums: Floats = (weights[:, np.newaxis] @ self.values)[:, 0]
        sums -= np.vecdot(weights, self.means)[:, np.newaxis]
        return sums

    def features(self, columns: Ints, people: Ints | None = None) -> Floats:
        """People × their own `columns` × inputs. The arcsinh tames the long tails of votes."""
        rows = (np.arange(len(columns)) if people is None else people)[:, np.newaxis]
        standard = (self.values[rows, :, columns] - self.means[rows]) * self.scales[rows]
        traits = self.panel.traits[self.columns.items(columns)]
        return _arcsinh(np.concatenate([standard, traits], axis=2))


def _ask(signals: Iterable[Signal], profiles: Profiles, columns: Columns) -> dict[str, Floats]:
    evidence = Evidence(profiles, columns)
    for signal in signals:
        evidence.said.update(signal.values(evidence))
    return evidence.said


def _arcsinh(values: Floats) -> Floats:
    """NumPy's own is vectorised for few processors, and takes six times as long on the rest."""
    signed: Floats = np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)
    return signed


def _moments(values: Floats, shares: Floats | None = None) -> tuple[Floats, Floats]:
    """Means and inverse deviations along the last axis. What varies only by rounding is muted."""
    if shares is None:
        count = values.shape[-1]
        means = values @ np.full(count, 1 / count, np.float32)
        squares = np.vecdot(values, values) / count
    else:
        means, squares = values @ shares, np.square(values) @ shares
    variances = squares - means**2
    varies = variances > 1e-4 * squares + 1e-14
    return means, varies / np.sqrt(np.where(varies, variances, 1))
