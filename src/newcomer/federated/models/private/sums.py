"""What users add up. In every sum, one user's whole vector has length 1 at most.

Most are the default model's own statistics, of histories that were scaled to that length first.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, get_type_hints

import numpy as np
from numba import njit
from numpy.typing import NDArray

from newcomer.core.arrays import Floats, Ints
from newcomer.core.cpus import thread_count
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.shards import shards_of
from newcomer.core.workers import Workers
from newcomer.federated.engine.sums import SumTask
from newcomer.federated.models.base import PublicInfo
from newcomer.federated.models.inputs import RatingFeedback
from newcomer.federated.models.private.signals import (
    LENGTHS,
    Signals,
    by_length,
    evidence,
    inputs_of,
    leanings,
    stars,
    totals,
)
from newcomer.models.blend.likes import ItemTotals, Likes
from newcomer.models.content import unit
from newcomer.models.ease import gram
from newcomer.numeric.threads import one_blas_thread
from newcomer.numeric.topk import row_batches

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Shapes: TypeAlias = dict[str, tuple[int, ...]]

# Bounds on what a server may send, so that nothing overflows and no sum fills a node's memory.
_LARGEST_GIVEN, MOST_HEAD_ITEMS, MOST_DIRECTIONS = 1e9, 2000, 64
# The part of a history that counts as its end.
_LAST_PART = 0.2
# The length of each part of a user's counts. Their squares add up to 1 at most.
_LIKE_COUNTS = {"items": 0.77, "inputs": 0.28, "late": 0.57}
_RATING_COUNTS = {"items": 0.91, "inputs": 0.28, "rating": 0.3}
# A newcomer's first so many events are known, and the rest are to be predicted.
_CUTS = (0, 1, 3, 10)
_TINY = 1e-6


@dataclass(frozen=True)
class _Sum(SumTask):
    public: PublicInfo

    @abstractmethod
    def wants(self, given: Arrays) -> Shapes:
        """The shapes that it must be given."""

    @abstractmethod
    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        """The sum over one shard of people."""

    def total(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        shards = shards_of(Dataset(profiles=profiles), Workers.threads(thread_count()))
        with one_blas_thread():
            return shards.total(lambda shard: self.statistic(given, shard.dataset.profiles))

    def shapes(self, given: Arrays) -> Shapes:
        """A dry run on nobody, which also tries whether the arrays fit each other."""
        if not all(((a >= -_LARGEST_GIVEN) & (a <= _LARGEST_GIVEN)).all() for a in given.values()):
            raise ValueError("a number is too large")
        try:
            if any(given[name].shape != shape for name, shape in self.wants(given).items()):
                raise ValueError("an array has the wrong shape")
            return {name: a.shape for name, a in self.statistic(given, Profiles.liking([])).items()}
        except (LookupError, TypeError) as error:
            raise ValueError(f"an array is missing or does not fit: {error}") from error

    @property
    def _items(self) -> int:
        return len(self.public.catalog)

    @property
    def _inputs(self) -> int:
        return self.public.hashing.size * bool(self.public.hashing.columns)

    def _evidence(self, given: Arrays, events: Profiles) -> Profiles:
        return evidence(events, given["expected"], self.public.feedback)

    def _column_sums(self, events: Profiles) -> Floats:
        return ItemTotals.of(Likes.of(self._items, events)).weight

    def _products(self, events: Profiles, vectors: Floats) -> Floats:
        """Σ x zᵀ, for each person's events x and row z."""
        products: Floats = Likes.of(self._items, events).fans @ vectors[events.lengths > 0]
        return products


@dataclass(frozen=True)
class Counts(_Sum):
    """Popularity, attribute values, and late popularity or the mean rating."""

    @property
    def parts(self) -> dict[str, float]:
        """What each part is multiplied by."""
        return _RATING_COUNTS if isinstance(self.public.feedback, RatingFeedback) else _LIKE_COUNTS

    def wants(self, given: Arrays) -> Shapes:
        return {}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        events = profiles.take(np.flatnonzero(profiles.lengths))
        events = replace(events, weights=np.ones(len(events.items)))
        inputs = np.zeros(self._inputs)
        for rows in row_batches(len(events), self._inputs):
            held = inputs_of(events.attributes.take(rows), self.public.hashing)
            # Someone with more values than columns counts for less.
            most = np.maximum(held.sum(axis=1, dtype="f8"), len(self.public.hashing.columns) or 1)
            inputs += most**-0.5 @ held
        counts = {"items": self._column_sums(_scaled(events)), "inputs": inputs}
        if isinstance(feedback := self.public.feedback, RatingFeedback):
            means = totals(events, stars(events, feedback) / 2) / events.lengths
            counts["rating"] = means.sum(keepdims=True)
        else:
            late = events.where(events.ages < _LAST_PART * events.lengths[events.people])
            counts["late"] = self._column_sums(_scaled(late))
        return {name: part * counts[name] for name, part in self.parts.items()}


@dataclass(frozen=True)
class Biases(_Sum):
    """Each item's residual ratings, weighted as its popularity is and by the given weight."""

    def wants(self, given: Arrays) -> Shapes:
        return {"expected": (self._items,), "weights": (self._items,)}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        residuals = _weighted(self._evidence(given, profiles), given["weights"])
        # Scaling by the usual length, where that is more, keeps the size of the residuals.
        usual = np.sqrt(totals(profiles, given["weights"][profiles.items].astype("f8") ** 2))
        return {"biases": self._column_sums(_scaled(residuals, usual + _TINY))}


@dataclass(frozen=True)
class Gram(_Sum):
    """XᵀX below its diagonal, among the `head` items, each with its given weight."""

    def wants(self, given: Arrays) -> Shapes:
        _check_positions(head := given["head"], self._items)
        if len(head) > MOST_HEAD_ITEMS or len(np.unique(head)) < len(head):
            raise ValueError("the head has too many items, or one twice")
        return {"expected": (self._items,), "weights": (self._items,), "head": (len(head),)}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        head, events = given["head"], _weighted(self._evidence(given, profiles), given["weights"])
        events = _scaled(events.where(np.isin(events.items, head)))
        # For x of length 1, this is the squared length of xxᵀ below its diagonal.
        squares = np.maximum((1 - totals(events, events.weights**4)) / 2, 1 / 4)
        events = replace(events, weights=events.weights * squares[events.people] ** -0.25)
        square = gram(Likes.of(self._items, events).fans[head])
        return {"gram": square[np.tril_indices(len(head), -1)].astype(np.float64)}


@dataclass(frozen=True)
class Pairs(_Sum):
    """How many like both items, for the given pairs only. A user has few of those, and so each
    weighs far more than it would in the whole of XᵀX.
    """

    def wants(self, given: Arrays) -> Shapes:
        _check_positions(given["partners"], self._items)
        _check_positions(starts := given["starts"], len(given["partners"]) + 1)
        if (starts[1:] < starts[:-1]).any():
            raise ValueError("the pairs are out of order")
        return {"starts": (self._items + 1,)}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        starts, partners = given["starts"].astype(np.int64), given["partners"].astype(np.int64)
        return {"pairs": _count_pairs(profiles.starts, profiles.items, starts, partners)}


@dataclass(frozen=True)
class Factors(_Sum):
    """Each user's events times their place in the given `directions` of taste."""

    def wants(self, given: Arrays) -> Shapes:
        width, each = min(given["directions"].shape[1], MOST_DIRECTIONS), (self._items,)
        return {"expected": each, "weights": each, "directions": (self._items, width)}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        events = self._evidence(given, profiles)
        places = unit(events.matrix(self._items, events.weights) @ given["directions"])
        return {"factors": self._products(_scaled(_weighted(events, given["weights"])), places)}


@dataclass(frozen=True)
class Segments(_Sum):
    """Each user's events times their attribute values, of which the `usual` are the common ones."""

    def wants(self, given: Arrays) -> Shapes:
        if np.count_nonzero(given["usual"]) > MOST_DIRECTIONS:
            raise ValueError("there are too many attribute values")
        return {"expected": (self._items,), "weights": (self._items,), "usual": (self._inputs,)}

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        usual, hashing = given["usual"], self.public.hashing
        axes = np.eye(len(usual))[:, usual != 0]
        people = np.zeros((len(profiles), axes.shape[1]))
        for rows in row_batches(len(profiles), len(usual)):
            people[rows] = leanings(inputs_of(profiles.attributes.take(rows), hashing), usual, axes)
        events = _scaled(_weighted(self._evidence(given, profiles), given["weights"]))
        return {"segments": self._products(events, people)[given["weights"] != 0]}


@dataclass(frozen=True)
class Mix(_Sum):
    """The normal equations for the weights of the signals, at each length of history.

    Each user cuts their history in a few places, and predicts what follows among the `targets`.
    """

    @property
    def _neighbours(self) -> int:
        """By attributes, graph and text, and for lists by the pairs too."""
        return 3 if isinstance(self.public.feedback, RatingFeedback) else 4

    def wants(self, given: Arrays) -> Shapes:
        _check_positions(targets := given["targets"], self._items)
        signals, count = Signals.of_arrays(given, self._neighbours), len(given["whitening"])
        if max(len(targets), count**2) > MOST_HEAD_ITEMS:
            raise ValueError("there are too many targets or signals")
        taste, kinds = signals.places.shape[1], signals.axes.shape[1]
        return {
            "whitening": (count, count),
            "full": (1,),
            "base": (2, len(targets)),
            "expected": (self._items,),
            "places": (self._items, taste),
            "factors": (len(targets), taste),
            "usual": (self._inputs,),
            "axes": (self._inputs, kinds),
            "segments": (len(targets), kinds),
        }

    def statistic(self, given: Arrays, profiles: Profiles) -> dict[str, Floats]:
        """`whitening` has a last row and column for what is predicted. Someone with fewer events
        than `full` counts for less.
        """
        whitening = given["whitening"].astype(np.float64)
        rows, columns = (each[:-1] for each in np.tril_indices(len(whitening)))
        total = np.zeros((len(LENGTHS), len(rows)))
        signals = Signals.of_arrays(given, self._neighbours)
        with np.errstate(over="ignore", invalid="ignore"):
            for people in _batches(profiles, len(given["targets"])):
                moments = self.moments(signals, given["targets"], people)
                own = (whitening.T @ moments @ whitening)[..., rows, columns]
                own = np.nan_to_num(own, posinf=0, neginf=0).reshape(len(own), total.size)
                weights = np.minimum(people.lengths / max(given["full"][0], 1), 1)
                total += (weights @ unit(own)).reshape(total.shape)
        return {"mix": total}

    def moments(self, signals: Signals, targets: Ints, people: Profiles) -> Floats:
        """People × lengths × the Gram matrix of the signals and the answers."""
        inputs = inputs_of(people.attributes, self.public.hashing)
        end = ((1 - _LAST_PART) * people.lengths).astype(np.int64)
        cuts = [*(np.full(len(people), cut) for cut in _CUTS), end]
        moments: Floats = np.sum(
            [self._episodes(signals, targets, people, inputs, cut) for cut in cuts], axis=0
        )
        return moments

    def _episodes(
        self, signals: Signals, targets: Ints, people: Profiles, inputs: Floats, cuts: Ints
    ) -> Floats:
        is_known, feedback = people.places < cuts[people.people], self.public.feedback
        known, wanted = people.where(is_known), people.where(~is_known)

        def table(events: Profiles, values: Floats | None = None) -> Floats:
            cells: Floats = events.matrix(self._items, values)[:, targets].toarray()
            return cells

        sizes = np.sqrt(wanted.lengths.clip(1), dtype=np.float32)[:, np.newaxis]
        if isinstance(feedback, RatingFeedback):
            answers, weights = table(wanted, stars(wanted, feedback)), table(wanted) / sizes
        else:
            answers = table(wanted) / sizes
            weights = (1 - table(known)) * (wanted.lengths > 0)[:, np.newaxis]
        scores = [*signals.scores(known, inputs, feedback), answers]
        stack = np.empty((len(people), len(scores), len(targets)), np.float32)
        for n, score in enumerate(scores):
            np.multiply(score, weights, out=stack[:, n])
        moments: Floats = np.einsum("pl,pab->plab", by_length(known), stack @ stack.mT)
        return moments


class Plan(NamedTuple):
    """Every sum, with its share of the budget. One with none is not asked for."""

    counts: Counts
    biases: Biases
    gram: Gram
    factors: Factors
    segments: Segments
    pairs: Pairs
    mix: Mix

    @classmethod
    def of(cls, public: PublicInfo, parts: Mapping[str, int]) -> "Plan":
        kinds, whole = get_type_hints(cls), sum(parts.values())
        return cls._make(kinds[name](parts.get(name, 0) / whole, public) for name in cls._fields)


def _batches(profiles: Profiles, targets: int) -> Iterator[Profiles]:
    """With nobody, one empty batch still tries the signals."""
    for rows in [*row_batches(len(profiles), 32 * targets)] or [np.arange(0)]:
        yield profiles.take(rows)


def _check_positions(positions: NDArray[Any], count: int) -> None:
    is_list = positions.ndim == 1 and positions.dtype.kind == "i"
    if not is_list or ((positions < 0) | (positions >= count)).any():
        raise ValueError("a position is out of range")


def _weighted(events: Profiles, weights: Floats) -> Profiles:
    return replace(events, weights=events.weights * weights[events.items])


def _scaled(events: Profiles, least: Floats | float = _TINY) -> Profiles:
    """Each person's weights over their length, or over the `least`."""
    lengths = np.maximum(np.sqrt(totals(events, events.weights**2)), least)
    return replace(events, weights=events.weights / lengths[events.people])


@njit(cache=True, nogil=True)
def _count_pairs(histories: Ints, items: Ints, starts: Ints, partners: Ints) -> Floats:
    counts, is_liked = np.zeros(len(partners)), np.zeros(len(starts) - 1, np.bool_)
    found = np.empty(len(partners), np.int64)
    for person in range(len(histories) - 1):
        own, count = np.unique(items[histories[person] : histories[person + 1]]), 0
        is_liked[own] = True
        for item in own:
            for pair in range(starts[item], starts[item + 1]):
                found[count] = pair
                count += is_liked[partners[pair]]
        for pair in found[:count]:
            counts[pair] += count**-0.5
        is_liked[own] = False
    return counts
