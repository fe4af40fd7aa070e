"""Where marks go, in percent of a chart. The template draws them, and so escapes every label."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from newcomer.evaluation.statistics import FEWEST_USERS, Estimate

# Each model's points are shifted sideways, within this share of a step, so that intervals show.
_DODGE = 0.3


class Mark(NamedTuple):
    """`at`, `low` and `high` lie along the axis of values, and `across` along the other."""

    value: float
    at: float
    low: float
    high: float
    across: float = 0


@dataclass(frozen=True)
class Axis:
    ticks: list[float]

    @classmethod
    def holding(cls, estimates: Iterable[Estimate], *, from_zero: bool) -> "Axis":
        """At most six steps, each 1, 2 or 5 times a power of ten."""
        ends = [end for estimate in estimates for end in estimate if end is not None] or [0.0]
        low, high = 0 if from_zero else min(ends), max(ends)
        high = max(high, low + 0.01)
        least = (high - low) / 5
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(size * unit for size in (1, 2, 5, 10, 20) if size * unit >= least)
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls([round(tick * step, 10) for tick in range(first, last + 1)])

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def mark(self, estimate: Estimate, across: float = 0) -> Mark:
        value = estimate.value or 0
        at, low, high = (self.place(value if end is None else end) for end in estimate)
        return Mark(value, at, low, high, round(across, 2))


@dataclass(frozen=True)
class Lines:
    """A line for each model, over named steps that each have a number of users.

    A step with too few users has no marks.
    """

    axis: Axis
    steps: Sequence[tuple[str, int]]
    marks: dict[str, list[Mark]]

    @classmethod
    def of(
        cls,
        steps: Sequence[tuple[str, int]],
        columns: Sequence[Mapping[str, Estimate]],
        *,
        from_zero: bool,
    ) -> "Lines":
        """`columns` has each step's estimates, by model."""
        columns = [c if n >= FEWEST_USERS else {} for c, (_, n) in zip(columns, steps, strict=True)]
        axis = Axis.holding((e for column in columns for e in column.values()), from_zero=from_zero)
        labels = list(dict.fromkeys(label for column in columns for label in column))
        marks: dict[str, list[Mark]] = {label: [] for label in labels}
        for step, column in enumerate(columns):
            for label, estimate in column.items():
                shift = _DODGE * ((labels.index(label) + 0.5) / len(labels) - 0.5)
                if estimate.value is not None:
                    marks[label].append(
                        axis.mark(estimate, 100 * (step + 0.5 + shift) / len(steps))
                    )
        return cls(axis, steps, marks)

    @property
    def drawn(self) -> int:
        """The number of steps that have marks."""
        return max(map(len, self.marks.values()), default=0)
