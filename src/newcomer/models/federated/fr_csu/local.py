"""Equation 6: what a cold client learns from its own events, in each recipe and task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles
from newcomer.core.stored import Stored
from newcomer.federated.dice import Dice
from newcomer.models.federated.alone import descend_alone
from newcomer.models.federated.examples import Examples, Feedback, latest
from newcomer.models.federated.fr_csu.tables import Tables
from newcomer.models.federated.layers import dot, linear
from newcomer.numeric.padding import padded
from newcomer.numeric.ridge import ridge_stack

# The default recipe shrinks a client's own table to the download, and f2 to a plain sum.
_TABLE_PENALTY, _F2_PENALTY = 10.0, 300.0
_CLICKS_TO_ADAPT_ON = 32
_PUBLISHED_STEPS, _PUBLISHED_RATE = 40, 0.05
# A like counts in a short, a long and a lasting memory, by this much less for each later like.
_DECAYS = (0.5, 0.9, 1.0)
MEMORY_COUNT = len(_DECAYS)
# A history much shorter than this says little.
_FEW_LIKES = 6
# The lengths of history at which the squared loss's weight is set. It is interpolated between.
LENGTHS = (1, 3, 10, 50)


class Fitted(NamedTuple):
    """A row for each client. f1 is linear in an item's vector v: `slope`·v + `offset`."""

    user: Floats  # The local score of an item outside the client's own table is user·v.
    downloaded: Floats  # V for the client's examples, with zeros for padding.
    table: Floats  # The client's own vectors for them.
    slope: Floats
    offset: Floats
    f2: Floats  # The weights of the local and the transferred score, and a bias.


class LocalModel(Stored, ABC):
    @abstractmethod
    def fit(
        self,
        feedback: Feedback,
        events: Profiles,
        tables: Tables,
        prototype: Floats | None,
        gamma: float,
    ) -> Fitted: ...

    @abstractmethod
    def mapping_prior(self) -> tuple[float, float]:
        """M is shrunk to this multiple of the identity, with this penalty."""


@dataclass(frozen=True)
class FromScratch(LocalModel):
    """As published: u, the table, f1 and f2 start at random, and f1 reads a concatenation."""

    def fit(
        self,
        feedback: Feedback,
        events: Profiles,
        tables: Tables,
        prototype: Floats | None,
        gamma: float,
    ) -> Fitted:
        dice = Dice.alike(len(events))
        items, targets, weights = feedback.examples(events, dice)
        width, shares = tables.width, weights / np.maximum(weights.sum(1, keepdims=True), 1)

        def losses(xp: Any, w: dict[str, Any]) -> Any:
            user, table = w["user"], w["table"]
            joined = xp.concatenate([user + 0 * table, table], axis=2)
            scores = xp.concatenate([dot(table, user), gamma * linear(joined, w["f1"])], axis=2)
            return shares * feedback.loss(xp, linear(scores, w["f2"])[..., 0], targets)

        shapes = {"user": (1, width), "table": (items.shape[1], width), "f1": (2 * width + 1, 1)}
        start = {name: scattered(dice.to(name), *shape) for name, shape in shapes.items()}
        start["f2"] = np.tile([[1.0], [1.0], [0.0]], (len(events), 1, 1))
        w = descend_alone(losses, start, _PUBLISHED_STEPS, _PUBLISHED_RATE)
        user, f1, filled = w["user"][:, 0], w["f1"][..., 0], weights[..., np.newaxis]
        offset = np.vecdot(user if prototype is None else prototype, f1[:, :width]) + f1[:, -1]
        # Rows that the client never trained stay at their random start, whose mean is zero.
        downloaded = tables.rows(items) * filled
        return Fitted(0 * user, downloaded, w["table"], f1[:, width:-1], offset, w["f2"][..., 0])

    def mapping_prior(self) -> tuple[float, float]:
        return 0.0, 0.1


@dataclass(frozen=True, eq=False)
class FromDownload(LocalModel):
    """The default: all starts from the download, f1 is a dot product, and each fit is closed-form.

    `usual` is the vector of someone about whom nothing is known.
    """

    usual: Floats

    @abstractmethod
    def offsets(
        self, feedback: Feedback, events: Profiles, tables: Tables, prior: Floats
    ) -> Floats:
        """What each client's events add to its `prior` vector."""

    @abstractmethod
    def examples(self, feedback: Feedback, events: Profiles) -> Examples: ...

    @abstractmethod
    def errors(self, examples: Examples, scores: Floats) -> Floats: ...

    def fit(
        self,
        feedback: Feedback,
        events: Profiles,
        tables: Tables,
        prototype: Floats | None,
        gamma: float,
    ) -> Fitted:
        slope = np.zeros((len(events), tables.width), np.float32)
        if prototype is not None:
            slope[:, : prototype.shape[1]] = prototype
        user = self.usual + self.offsets(feedback, events, tables, self.usual + gamma * slope)
        examples = self.examples(feedback, events)
        downloaded = tables.rows(examples.items) * examples.weights[..., np.newaxis]
        local, transferred = (dot(downloaded, v[:, np.newaxis])[..., 0] for v in (user, slope))
        errors = examples.weights * self.errors(examples, local + gamma * transferred)

        whole = user + gamma * slope
        step = whole / (np.vecdot(whole, whole) + _TABLE_PENALTY)[:, np.newaxis]
        table = downloaded + errors[..., np.newaxis] * step[:, np.newaxis]
        inputs = np.stack([local, gamma * transferred, examples.weights], axis=2)
        f2 = ridge_stack(inputs, errors, _F2_PENALTY) + np.array([1, 1, 0], np.float32)
        return Fitted(user, downloaded, table, slope, np.zeros(len(events), np.float32), f2)

    def mapping_prior(self) -> tuple[float, float]:
        return 1.0, 10.0


@dataclass(frozen=True, eq=False)
class FromRatings(FromDownload):
    """u is a ridge on the rated items' vectors, shrunk to the prior by `penalty`."""

    penalty: float

    def offsets(
        self, feedback: Feedback, events: Profiles, tables: Tables, prior: Floats
    ) -> Floats:
        items, targets, weights = self.examples(feedback, events)
        rows = tables.rows(items) * weights[..., np.newaxis]
        return ridge_stack(rows, targets - dot(rows, prior[:, np.newaxis])[..., 0], self.penalty)

    def examples(self, feedback: Feedback, events: Profiles) -> Examples:
        return feedback.examples(events, Dice.alike(len(events)))

    def errors(self, examples: Examples, scores: Floats) -> Floats:
        return examples.targets - scores


@dataclass(frozen=True, eq=False)
class FromClicks(FromDownload):
    """u has a half for each loss, the second of them weighed by `mix` at the `LENGTHS`."""

    confidence: float
    mix: Floats

    def offsets(
        self, feedback: Feedback, events: Profiles, tables: Tables, prior: Floats
    ) -> Floats:
        by_softmax, by_squares = self.halves(events, tables)
        mix = np.interp(np.log(events.lengths.clip(1)), np.log(LENGTHS), self.mix)
        return np.hstack([by_softmax, mix[:, np.newaxis] * by_squares], dtype=np.float32)

    def halves(self, events: Profiles, tables: Tables) -> tuple[Floats, Floats]:
        items = padded(events.starts, events.items)
        liked = padded(events.starts, np.ones(len(events.items), np.float32))
        by_softmax = recalled(memories(liked[:, np.newaxis]), tables.history_rows(items))[:, 0]
        whitened = tables.rows(items)[..., by_softmax.shape[1] :] * liked[..., np.newaxis]
        return by_softmax, ridge_stack(whitened, *implicit_ridge(liked, self.confidence))

    def examples(self, feedback: Feedback, events: Profiles) -> Examples:
        return feedback.examples(latest(events, _CLICKS_TO_ADAPT_ON), Dice.alike(len(events)))

    def errors(self, examples: Examples, scores: Floats) -> Floats:
        """Of the logistic loss. Scores are log odds but for a constant, which is their mean's."""
        counts = np.maximum(examples.weights.sum(axis=1, keepdims=True), 1)
        centred = scores - (examples.weights * scores).sum(axis=1, keepdims=True) / counts
        errors = examples.weights * (examples.targets - (1 + np.tanh(centred / 2)) / 2)
        balanced: Floats = errors - errors.sum(axis=1, keepdims=True) / counts
        return balanced


def scattered(dice: Dice, *shape: int) -> Floats:
    """Small random parameters for each client."""
    return (dice.uniform(*shape) - 0.5) * 0.4


def memories(shown: Floats) -> Floats:
    """From ones for the likes shown along the last axis, oldest first, to their weights in u."""
    counts = shown.sum(axis=-1, keepdims=True)
    ages = counts - shown.cumsum(axis=-1)
    weights = np.stack([shown * decay**ages for decay in _DECAYS])
    totals = np.maximum(weights.sum(axis=-1, keepdims=True), 1)
    scaled: Floats = weights * np.sqrt(counts / (counts + _FEW_LIKES) / totals)
    return scaled


def recalled(weights: Any, rows: Any) -> Any:
    """The weighted sums of the history table's `rows`, which hold a vector for each memory."""
    width = rows.shape[-1] // MEMORY_COUNT
    return sum(weights[n] @ rows[..., n * width : (n + 1) * width] for n in range(MEMORY_COUNT))


def implicit_ridge(liked: Any, confidence: float) -> tuple[Any, float]:
    """The targets and the penalty with which a ridge on the likes minimises the squared loss.

    That takes vectors that are whitened, so that all the other items cost no more than ‖u‖².
    """
    return liked * (1 + 1 / confidence), 1 / confidence
