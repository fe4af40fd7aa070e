"""Equations 6 to 8: a cold client learns from its own events, and joins that to the download."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.stored import Stored
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.base import FederatedScorer
from newcomer.federated.models.fr_csu.download import ItemTables, NewItemRidge, Prototype
from newcomer.federated.models.inputs import Examples, Feedback
from newcomer.federated.models.layers import dot, linear, minimise_locally
from newcomer.federated.models.spending import Spending
from newcomer.numeric.padding import padded
from newcomer.numeric.ridge import ridge_stack

# The default recipe shrinks a client's own table to the download, and f2 to a plain sum.
_TABLE_PENALTY, _F2_PENALTY = 10.0, 300.0
_CLICKS_TO_ADAPT_ON = 32
_PUBLISHED_STEPS, _PUBLISHED_RATE = 40, 0.05
# Three pooled sums of the history. In each, a like counts this much less for each later one.
_DECAYS = (0.5, 0.9, 1.0)
DECAY_COUNT = len(_DECAYS)
# A history much shorter than this says little.
_FEW_LIKES = 6
# The lengths of history at which the squared loss's weight is set. It is interpolated between.
LENGTHS = (1, 3, 10, 50)


class LocalFit(NamedTuple):
    """A row for each client. f1 is linear in an item's vector v: `slope`·v + `offset`."""

    user: Floats  # The local score of an item outside the client's own table is user·v.
    downloaded: Floats  # V for the client's examples, with zeros for padding.
    table: Floats  # The client's own vectors for them.
    slope: Floats
    offset: Floats
    f2: Floats  # The weights of the local and the transferred score, and a bias.


class LocalModel(Stored, ABC):
    """Equation 6: what a cold client learns from its own events."""

    # M is shrunk to this multiple of the identity, with this penalty.
    mapping_prior: ClassVar[tuple[float, float]]

    @abstractmethod
    def fit(self, client: "ColdClient", events: Profiles, prototype: Floats | None) -> LocalFit: ...


@dataclass(frozen=True)
class FromScratch(LocalModel):
    """As published: u, the table, f1 and f2 start at random, and f1 reads a concatenation."""

    mapping_prior = (0.0, 0.1)

    def fit(self, client: "ColdClient", events: Profiles, prototype: Floats | None) -> LocalFit:
        feedback, tables, gamma = client.feedback, client.tables, client.gamma
        rng = ClientRng.identical(len(events))
        items, targets, weights = feedback.examples(events, rng)
        width, shares = tables.width, weights / np.maximum(weights.sum(1, keepdims=True), 1)

        def losses(xp: Any, w: dict[str, Any]) -> Any:
            user, table = w["user"], w["table"]
            joined = xp.concatenate([user + 0 * table, table], axis=2)
            scores = xp.concatenate([dot(table, user), gamma * linear(joined, w["f1"])], axis=2)
            return shares * feedback.loss(xp, linear(scores, w["f2"])[..., 0], targets)

        shapes = {"user": (1, width), "table": (items.shape[1], width), "f1": (2 * width + 1, 1)}
        start = {name: small_uniform(rng.child(name), *shape) for name, shape in shapes.items()}
        start["f2"] = np.tile([[1.0], [1.0], [0.0]], (len(events), 1, 1))
        w = minimise_locally(losses, start, _PUBLISHED_STEPS, _PUBLISHED_RATE)
        user, f1, filled = w["user"][:, 0], w["f1"][..., 0], weights[..., np.newaxis]
        offset = np.vecdot(user if prototype is None else prototype, f1[:, :width]) + f1[:, -1]
        # Rows that the client never trained stay at their random start, whose mean is zero.
        downloaded = tables.items.gathered(items) * filled
        return LocalFit(0 * user, downloaded, w["table"], f1[:, width:-1], offset, w["f2"][..., 0])


@dataclass(frozen=True, eq=False)
class FromDownload(LocalModel):
    """The default: all starts from the download, f1 is a dot product, and each fit is closed-form.

    `usual` is the vector of someone about whom nothing is known.
    """

    usual: Floats
    mapping_prior = (1.0, 10.0)

    @abstractmethod
    def offsets(self, client: "ColdClient", events: Profiles, prior: Floats) -> Floats:
        """What each client's events add to its `prior` vector."""

    def examples(self, feedback: Feedback, events: Profiles) -> Examples:
        return feedback.examples(events, ClientRng.identical(len(events)))

    @abstractmethod
    def errors(self, examples: Examples, scores: Floats) -> Floats: ...

    def fit(self, client: "ColdClient", events: Profiles, prototype: Floats | None) -> LocalFit:
        tables, gamma = client.tables, client.gamma
        slope = np.zeros((len(events), tables.width), np.float32)
        if prototype is not None:
            slope[:, : prototype.shape[1]] = prototype
        user = self.usual + self.offsets(client, events, self.usual + gamma * slope)
        examples = self.examples(client.feedback, events)
        downloaded = tables.items.gathered(examples.items) * examples.weights[..., np.newaxis]
        local, transferred = (dot(downloaded, v[:, np.newaxis])[..., 0] for v in (user, slope))
        errors = examples.weights * self.errors(examples, local + gamma * transferred)

        whole = user + gamma * slope
        step = whole / (np.vecdot(whole, whole) + _TABLE_PENALTY)[:, np.newaxis]
        table = downloaded + errors[..., np.newaxis] * step[:, np.newaxis]
        inputs = np.stack([local, gamma * transferred, examples.weights], axis=2)
        f2 = ridge_stack(inputs, errors, _F2_PENALTY) + np.array([1, 1, 0], np.float32)
        return LocalFit(user, downloaded, table, slope, np.zeros(len(events), np.float32), f2)


@dataclass(frozen=True, eq=False)
class FromRatings(FromDownload):
    """u is a ridge on the rated items' vectors, shrunk to the prior by `penalty`."""

    penalty: float

    def offsets(self, client: "ColdClient", events: Profiles, prior: Floats) -> Floats:
        items, targets, weights = self.examples(client.feedback, events)
        rows = client.tables.items.gathered(items) * weights[..., np.newaxis]
        return ridge_stack(rows, targets - dot(rows, prior[:, np.newaxis])[..., 0], self.penalty)

    def errors(self, examples: Examples, scores: Floats) -> Floats:
        return examples.targets - scores


@dataclass(frozen=True, eq=False)
class FromClicks(FromDownload):
    """u has a half for each loss, the second of them weighed by `mix` at the `LENGTHS`."""

    confidence: float
    mix: Floats

    def offsets(self, client: "ColdClient", events: Profiles, prior: Floats) -> Floats:
        by_softmax, by_squares = self.halves(events, client.tables)
        mix = np.interp(np.log(events.lengths.clip(1)), np.log(LENGTHS), self.mix)
        return np.hstack([by_softmax, mix[:, np.newaxis] * by_squares], dtype=np.float32)

    def halves(self, events: Profiles, tables: ItemTables) -> tuple[Floats, Floats]:
        items = padded(events.starts, events.items)
        liked = padded(events.starts, np.ones(len(events.items), np.float32))
        by_softmax = pooled_history(
            recency_weights(liked[:, np.newaxis]), tables.history.gathered(items)
        )[:, 0]
        whitened = tables.items.gathered(items)[..., by_softmax.shape[1] :] * liked[..., np.newaxis]
        return by_softmax, ridge_stack(whitened, *implicit_ridge(liked, self.confidence))

    def examples(self, feedback: Feedback, events: Profiles) -> Examples:
        return super().examples(feedback, events.where(events.ages < _CLICKS_TO_ADAPT_ON))

    def errors(self, examples: Examples, scores: Floats) -> Floats:
        """Of the logistic loss. Scores are log odds but for a constant, which is their mean's."""
        counts = np.maximum(examples.weights.sum(axis=1, keepdims=True), 1)
        centred = scores - (examples.weights * scores).sum(axis=1, keepdims=True) / counts
        errors = examples.weights * (examples.targets - (1 + np.tanh(centred / 2)) / 2)
        balanced: Floats = errors - errors.sum(axis=1, keepdims=True) / counts
        return balanced


def small_uniform(rng: ClientRng, *shape: int) -> Floats:
    """Small random parameters for each client."""
    return (rng.uniform(*shape) - 0.5) * 0.4


def recency_weights(shown: Floats) -> Floats:
    """From ones for the likes shown along the last axis, oldest first, to their weights in u."""
    counts = shown.sum(axis=-1, keepdims=True)
    ages = counts - shown.cumsum(axis=-1)
    weights = np.stack([shown * decay**ages for decay in _DECAYS])
    totals = np.maximum(weights.sum(axis=-1, keepdims=True), 1)
    scaled: Floats = weights * np.sqrt(counts / (counts + _FEW_LIKES) / totals)
    return scaled


def pooled_history(weights: Any, rows: Any) -> Any:
    """The weighted sums of the history table's `rows`, which hold a vector for each decay."""
    width = rows.shape[-1] // DECAY_COUNT
    return sum(weights[n] @ rows[..., n * width : (n + 1) * width] for n in range(DECAY_COUNT))


def implicit_ridge(liked: Any, confidence: float) -> tuple[Any, float]:
    """The targets and the penalty with which a ridge on the likes minimises the squared loss.

    That takes vectors that are whitened, so that all the other items cost no more than ‖u‖².
    """
    return liked * (1 + 1 / confidence), 1 / confidence


@dataclass(frozen=True, eq=False)
class ColdClient(FederatedScorer):
    """Algorithm 1, lines 11 to 15. It has no way to send anything."""

    tables: ItemTables
    prototype: Prototype
    local: LocalModel
    placing: NewItemRidge | None
    gamma: float = 1.0
    uses_mapping: bool = True
    uses_prototype: bool = True
    spending: Spending | None = None

    def predict(self, events: Profiles, items: Ints) -> Floats:
        """Equation 8: f2(uᵀV, γ·f1(P(attributes), M(V))). All of it is linear in an item's row."""
        prototype = self.prototype(events.attributes) if self.uses_prototype else None
        own = self.local.fit(self, events, prototype)
        slope = self._mapped(own) if self.uses_mapping else own.slope
        of_local, of_transferred, bias = own.f2.T[..., np.newaxis]
        queries = of_local * own.user + of_transferred * self.gamma * slope
        levels = bias + of_transferred * self.gamma * own.offset[:, np.newaxis]
        scores: Floats = self.tables.items.dot(queries.astype(np.float32), items) + levels
        return scores

    def without_placing(self) -> "ColdClient":
        return replace(self, placing=None)

    def updated(self, dataset: Dataset, changed: Ints) -> Scorer:
        assert self.placing
        return replace(self, tables=self.placing.placed(self.tables, dataset.catalog, changed))

    def _mapped(self, own: LocalFit) -> Floats:
        """Equation 7: M is the ridge from the downloaded rows to the client's own.

        f1 reads M(v) along its slope alone, so that is the only direction in which M is solved.
        """
        identity, penalty = self.local.mapping_prior
        unexplained = dot(own.table - identity * own.downloaded, own.slope[:, np.newaxis])
        return identity * own.slope + ridge_stack(own.downloaded, unexplained[..., 0], penalty)
