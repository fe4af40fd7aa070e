"""How well liked each item is: by everyone, early and late in histories, and by similar people."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.models.als import AttributePrior
from newcomer.models.blend.columns import Vectors
from newcomer.models.blend.evidence import Evidence
from newcomer.models.blend.signals.signal import Material, Signal, with_rows
from newcomer.training.metrics import ideal_dcg

_TRAITS = ("log likes", "log worth", "short histories", "early", "late", "worth")
_LIST_LENGTH, _FADING, _LATE_SHARE = 20, 0.9, 0.2
_FEW_LIKES = 3
_PEER_AXES = 32


@dataclass(frozen=True, eq=False)
class Popularity(Signal):
    """Items × `_TRAITS`. It follows the events that are added, for items that were not `placed`."""

    placed: Ints
    table: Floats

    @classmethod
    def learn(cls, material: Material) -> Signal:
        return cls(np.flatnonzero(material.dataset.like_counts()), _traits(material.dataset))

    def traits(self) -> dict[str, Floats]:
        return dict(zip(_TRAITS, self.table.T, strict=True))

    def updated(self, dataset: Dataset, changed: Ints) -> Signal:
        new = np.setdiff1d(changed, self.placed)
        rows = np.zeros((len(new), len(_TRAITS)), np.float32)
        if dataset.like_counts()[new].any():
            rows = _traits(dataset)[new]
        return replace(self, table=with_rows(self.table, len(dataset.catalog), new, rows))


@dataclass(frozen=True, eq=False)
class Peers(Signal):
    """Each item's worth to a stranger: the `usual`, moved along `axes` by a ridge on attributes.

    The ridge's penalty is cross-validated, so attributes that say nothing move nothing.
    """

    usual: Floats
    axes: Floats
    prior: AttributePrior

    @classmethod
    def learn(cls, material: Material) -> Signal | None:
        from sklearn.utils.extmath import randomized_svd

        people, count = material.dataset.profiles, len(material.dataset.catalog)
        if not (len(people.likes.items) and people.attributes.columns):
            return None
        worth = people.likes.matrix(count, _worth(people.likes).astype(np.float32))
        axes = randomized_svd(worth, _PEER_AXES, random_state=material.seed)[2]
        prior = AttributePrior.learn(people.attributes, worth @ axes.T)
        return cls(worth.mean(axis=0), axes.T.copy(), prior)

    def values(self, evidence: Evidence) -> dict[str, Floats]:
        attributes, usual = evidence.profiles.attributes, evidence.columns.of(self.usual)
        leanings = np.zeros((len(evidence), len(usual)), np.float32)
        if attributes.columns:
            leanings += evidence.columns.products(
                self.prior.predict(attributes) - self.prior.mean, self._axes
            )
        return {"peers": usual + leanings, "leaning": leanings}

    @cached_property
    def _axes(self) -> Vectors:
        return Vectors(self.axes)


def _worth(likes: Profiles) -> Floats:
    """As in NDCG, a like is worth more to someone who has few."""
    return 1 / ideal_dcg(likes.lengths, _LIST_LENGTH)[likes.people]


def _traits(dataset: Dataset) -> Floats:
    likes, counts = dataset.profiles.likes, dataset.like_counts()
    lengths, places = likes.lengths[likes.people], likes.places

    def total(weights: Floats) -> Floats:
        """On the scale of the counts."""
        totals = np.bincount(likes.items, weights, len(counts))
        return totals * len(weights) / max(totals.sum(), 1e-9)

    late = (places + 1 > (1 - _LATE_SHARE) * lengths) / np.sqrt(lengths)
    kinds = (total(weights) for weights in (1 / lengths, _FADING**places, late))
    leanings = [np.log((kind + _FEW_LIKES) / (counts + _FEW_LIKES)) for kind in kinds]
    worth = total(_worth(likes))
    return np.column_stack([np.log1p(counts), np.log1p(worth), *leanings, worth]).astype("f4")
