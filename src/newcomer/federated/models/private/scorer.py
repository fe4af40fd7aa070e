"""The fitted model: the items' denoised statistics, their content, and the weights of the mix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from newcomer.core.arrays import Floats, Ints, Mask, places_in_row, rows_of
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.federated.models.base import FederatedScorer
from newcomer.federated.models.inputs import AttributeHashing, RatingFeedback
from newcomer.federated.models.private.signals import Signals, by_length, inputs_of
from newcomer.models.blend.content import ItemFeatures, with_rows
from newcomer.models.blend.fitted import KernelRidge
from newcomer.numeric.topk import row_batches

# Texts with a smaller cosine are not alike. The others vote with its fourth power.
_LEAST_LIKENESS = 0.35
_LENDERS = 5


@dataclass(frozen=True, eq=False)
class PrivateScorer(FederatedScorer):
    """A row of `items` is: popularity, then late popularity or the mean rating, then the item's
    leaning along the attributes' `axes`, then its taste. The `ridge` predicts it for a new item.

    `pairs[i, j]` is about the share of i's fans who like j, for items that are alike. `floor` is
    the popularity that noise could hide. `weights` is lengths of history × signals.
    """

    hashing: AttributeHashing
    content: ItemFeatures
    ridge: KernelRidge
    items: Floats
    floor: float
    usual: Floats
    axes: Floats
    pairs: sparse.csr_array
    weights: Floats

    def predict(self, events: Profiles, items: Ints) -> Floats:
        sources, rows = np.unique(events.items, return_inverse=True)
        signals, inputs = self.signals(sources, items), inputs_of(events.attributes, self.hashing)
        scores = signals.scores(events.with_items(rows), inputs, self.feedback)
        weights = (by_length(events) @ self.weights).astype(np.float32)
        total = np.zeros((len(events), len(items)), np.float32)
        for weight, score in zip(weights.T, scores, strict=True):
            total += weight[:, np.newaxis] * score
        return total

    def signals(self, sources: Ints, targets: Ints) -> Signals:
        kinds, ours, theirs = 2 + self.axes.shape[1], self.items[sources], self.items[targets]
        popularity = theirs[:, 0].clip(0) + np.float32(self.floor)
        by_terms = self.content.attributes.votes, self.content.graph.votes
        alike = [votes[sources][:, targets] for votes in by_terms]
        alike.append(self._by_text(sources, targets))
        if isinstance(self.feedback, RatingFeedback):
            base, lifts = np.stack([np.ones(len(targets), "f4"), theirs[:, 1]]), theirs
        else:
            base, lifts = theirs[:, :2].T, theirs * popularity[:, np.newaxis]
            alike = [sparse.csr_array(votes * np.sqrt(popularity)) for votes in alike]
            alike.append(self._all_pairs[sources][:, targets])
        taste, segments = (ours[:, kinds:], lifts[:, kinds:]), lifts[:, 2:kinds]
        return Signals(base, ours[:, 1], *taste, self.usual, self.axes, segments, tuple(alike))

    def updated(self, dataset: Dataset, changed: Ints) -> "PrivateScorer":
        content = self.content.updated(dataset.catalog, changed)
        new = changed[changed >= self.pairs.shape[0]]
        items = with_rows(self.items, new, self.ridge.predict(content, new))
        return replace(self, content=content, items=items)

    def without_placing(self) -> "PrivateScorer":
        ridge = self.ridge
        empty = replace(ridge, terms=ridge.terms[:0], text=ridge.text[:0], duals=ridge.duals[:0])
        return replace(self, ridge=empty)

    @cached_property
    def _all_pairs(self) -> sparse.csr_array:
        """A new item borrows the pairs of the few old ones that are most like it."""
        old, content = self.pairs.shape[0], self.content
        alike = sparse.csr_array(content.attributes.nearest[old:] + content.graph.nearest[old:])
        alike.data[~strongest(alike, alike.data, _LENDERS)] = 0
        alike.eliminate_zeros()
        shares = alike / alike.sum(axis=1).clip(1e-9)[:, np.newaxis]
        borrowed = sparse.vstack([sparse.eye_array(old), shares], "csr")
        popularity = self.items[:, 0].clip(0) + self.floor
        scaled = (borrowed / popularity[:old]).T * popularity
        return sparse.csr_array(borrowed @ self.pairs @ scaled, dtype=np.float32)

    def _by_text(self, sources: Ints, targets: Ints) -> sparse.csr_array:
        text, parts = self.content.text, [sparse.csr_array((0, len(targets)), dtype=np.float32)]
        if not text.shape[1]:
            return sparse.csr_array((len(sources), len(targets)), dtype=np.float32)
        theirs = text[targets].T
        for batch in row_batches(len(sources), len(targets)):
            cosines = text[sources[batch]] @ theirs
            rows, columns = np.array(np.nonzero(cosines > _LEAST_LIKENESS), np.int32)
            votes = cosines[rows, columns] ** 4 - _LEAST_LIKENESS**4
            votes *= sources[batch][rows] != targets[columns]
            parts.append(sparse.csr_array((votes, (rows, columns)), cosines.shape))
        return sparse.csr_array(sparse.vstack(parts, "csr"))


def strongest(table: sparse.csr_array, strengths: Floats, count: int) -> Mask:
    """Which cells are among the `count` strongest of their row."""
    is_kept = np.empty(len(strengths), bool)
    is_kept[np.lexsort((-strengths, rows_of(table.indptr)))] = places_in_row(table.indptr) < count
    return is_kept
