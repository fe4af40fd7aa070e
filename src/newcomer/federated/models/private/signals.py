"""The few plain scores that are mixed into one. Nodes work them out as the scorer does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats
from newcomer.core.catalog import Table
from newcomer.core.profiles import Profiles
from newcomer.federated.models.inputs import AttributeHashing, Feedback, RatingFeedback
from newcomer.models.content import unit

# The mix has its own weights for each of these lengths of history, and is linear between them.
LENGTHS = np.array([0, 1, 3, 10, 20, 80])
# In the recent part of a history, a like counts half after so many later ones.
_HALF_LIFE = 3
# A person's offset is their mean residual, as if they had so many more that are zero.
_OFFSET_PENALTY = 5


class Signals(NamedTuple):
    """What some source items say of some target items. A history names sources by their row.

    `base` is rows × targets, and the same for everyone. Each of the `neighbours` is sources ×
    targets. A person's taste is the sum of their sources' `places`, and is matched with the
    targets' `factors`. Their attributes, less the `usual` ones, are turned by `axes` and matched
    with `segments`. `expected` has each source's mean rating.
    """

    base: Floats
    expected: Floats
    places: Floats
    factors: Floats
    usual: Floats
    axes: Floats
    segments: Floats
    neighbours: tuple[sparse.csr_array, ...]

    def as_arrays(self) -> dict[str, Floats]:
        arrays = {name: table for name, table in self._asdict().items() if name != "neighbours"}
        for n, table in enumerate(each.tocoo() for each in self.neighbours):
            parts = {"values": table.data, "rows": table.row, "columns": table.col}
            arrays |= {f"{name} {n}": part for name, part in parts.items()}
        return arrays

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Floats], neighbours: int) -> "Signals":
        shape, tables = (len(arrays["places"]), len(arrays["factors"])), []
        for n in range(neighbours):
            # SciPy checks every position in this form, and not in the compressed one.
            cells = arrays[f"rows {n}"], arrays[f"columns {n}"]
            tables.append(sparse.csr_array((arrays[f"values {n}"], cells), shape))
        return cls._make([*(arrays[name] for name in cls._fields[:-1]), tuple(tables)])

    def scores(self, events: Profiles, inputs: Floats, feedback: Feedback) -> Iterator[Floats]:
        """Arrays that broadcast to people × targets. `inputs` are their hashed attributes.

        In order: the base, segments, the offset for ratings, taste, and each kind of neighbours.
        For lists, the last two come again for the recent part of the history.
        """
        yield from self.base
        yield leanings(inputs, self.usual, self.axes) @ self.segments.T
        if isinstance(feedback, RatingFeedback):
            yield offsets(events, self.expected, feedback)[:, np.newaxis]
            rated = evidence(events, self.expected, feedback)
            sizes = np.sqrt(events.lengths[events.people] + _OFFSET_PENALTY)
            weightings = [rated.weights / sizes]
        else:
            whole, recent = np.ones(len(events.items)), 0.5 ** (events.ages / _HALF_LIFE)
            weightings = [w / np.sqrt(totals(events, w))[events.people] for w in (whole, recent)]
        for weights in weightings:
            history = events.matrix(len(self.places), weights.astype(np.float32))
            yield history @ self.places @ self.factors.T
            yield from ((history @ table).toarray() for table in self.neighbours)


def by_length(events: Profiles) -> Floats:
    """People × `LENGTHS`: how much of each length's weights a person gets."""
    own, anchors = np.log1p(events.lengths), np.log1p(LENGTHS)
    return np.column_stack([np.interp(own, anchors, row) for row in np.eye(len(LENGTHS))])


def totals(events: Profiles, values: Floats) -> Floats:
    """Of each person's events."""
    return np.bincount(events.people, values, len(events)).astype(np.float64, copy=False)


def stars(events: Profiles, feedback: RatingFeedback) -> Floats:
    """The ratings, from −2 to 2."""
    low, high = feedback.scale.low, feedback.scale.high
    return np.clip(4 * (events.ratings - low) / (high - low) - 2, -2, 2)


def offsets(events: Profiles, expected: Floats, feedback: RatingFeedback) -> Floats:
    """How much higher than others each person rates."""
    residuals = totals(events, stars(events, feedback) - expected[events.items])
    return (residuals / (events.lengths + _OFFSET_PENALTY)).astype(np.float32)


def evidence(events: Profiles, expected: Floats, feedback: Feedback) -> Profiles:
    """As weights: 1 for a like, and for a rating what its item and its person leave unexplained."""
    if not isinstance(feedback, RatingFeedback):
        return replace(events, weights=np.ones(len(events.items)))
    explained = expected[events.items] + offsets(events, expected, feedback)[events.people]
    return replace(events, weights=(stars(events, feedback) - explained).astype(np.float64))


def inputs_of(people: Table, hashing: AttributeHashing) -> Floats:
    """People × hashed attribute values. Without columns there are none."""
    if not hashing.columns:
        return np.zeros((people.size, 0), np.float32)
    return hashing.dense(people)[:, 0]


def leanings(inputs: Floats, usual: Floats, axes: Floats) -> Floats:
    """How people differ from the usual, in the values that many have. Zero if they have none."""
    common = np.flatnonzero(usual)
    held = inputs[:, common]
    return unit((held - usual[common]) * held.any(axis=1, keepdims=True)) @ axes[common]
