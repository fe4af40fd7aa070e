"""The default recipe for clicks: two losses side by side, weighed by validation on the clients.

A softmax over all items learns order, and what newcomers want. A squared loss on all items (Hu,
Koren and Volinsky 2008) learns the fine detail of what goes with what.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.profiles import Profiles
from newcomer.federated.engine.client import Clients, LocalTask
from newcomer.federated.engine.gradient import ClientParameters, LocalSteps
from newcomer.federated.engine.messages import TaskRequest, as_arrays, as_tensors
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.engine.server import RoundSchedule, Server
from newcomer.federated.engine.update import ClientUpdate, DenseDelta
from newcomer.federated.models.base import penalty_scale
from newcomer.federated.models.fr_csu.cold import (
    DECAY_COUNT,
    LENGTHS,
    ColdClient,
    FromClicks,
    implicit_ridge,
    pooled_history,
    recency_weights,
)
from newcomer.federated.models.fr_csu.compression import compressed, restored
from newcomer.federated.models.fr_csu.download import ItemTables, RidgeSettings
from newcomer.federated.models.fr_csu.recipe import FrCsuRecipe, LossTerms, LossTermsOf, WarmClient
from newcomer.numeric.padding import padded
from newcomer.numeric.ridge import ridge_steps, whitened
from newcomer.numeric.topk import top_k
from newcomer.training.metrics import hits, ndcg

_WIDTH, _RATE, _BETA, _ANONYMOUS, DROPOUT = 64, 0.07, 0.01, 0.1, 0.4
_PENALTIES = {"items": 6.0, "history": 1.0, "prototype.0": 100.0, "usual": 10.0}
# u's first entry starts at this, which makes V's first column the items' biases.
BIAS = 3.0
_ITEMS_A_FACTOR, _FACTORS = 14, (16, 256)
_CONFIDENCE, _SQUARED_PENALTY = 10.0, 2.0
# Every number gets noise, so under a privacy budget fewer numbers learn more.
_NOISY_WIDTH, _NOISY_FACTORS = 4, 8
_SOLVER_STEPS = 5
_NEW_SOFTMAX, _NEW_MIX = 0.2, 12.0
_NEVER = -1e4


@dataclass(frozen=True)
class ClickClient(WarmClient):
    def takes_part(self, request: TaskRequest, rng: ClientRng) -> Mask:
        return ~validates(request, rng)

    def received(self, request: TaskRequest) -> TaskRequest:
        request = super().received(request)
        factors, basis = _whitened(
            request.shared["factors"].numpy(force=True), request.shared["strengths"]
        )
        more = {"whitened": torch.as_tensor(factors), "basis": torch.as_tensor(basis)}
        return replace(request, shared=request.shared | more)

    def terms(self, clients: Clients) -> LossTermsOf:
        likes, rng = clients.profiles, clients.rng
        items = padded(likes.starts, likes.items)
        episodes = ClientEpisodes.of(likes.lengths, rng)
        kept = rng.child("dropout").uniform(episodes.shown.shape[1], self.width) >= DROPOUT
        index = torch.as_tensor(items).long()[:, None].expand(episodes.shown.shape)
        shown, wanted = map(torch.as_tensor, episodes)

        def terms(copies: ClientParameters, prototype: Tensor) -> LossTerms:
            weights = torch.as_tensor(recency_weights(episodes.shown))
            offsets = pooled_history(weights, copies.rows("history", items))
            usual = copies.whole("usual") + torch.as_tensor(_first(self.width))
            users = usual + (prototype + offsets) * torch.as_tensor(kept) / (1 - DROPOUT)
            logits = copies.products("items", users).scatter_add(2, index, _NEVER * shown)
            losses = -(wanted * logits.log_softmax(2).gather(2, index)).sum(2)
            return LossTerms(
                own=losses[:, 1:].sum(1) + _squared_loss(copies, index[:, 0], wanted[:, 0].sign()),
                transferred=losses[:, 0],
                gap=offsets.square().sum((1, 2)) / 2,
            )

        return terms


def _squared_loss(copies: ClientParameters, items: Tensor, liked: Tensor) -> Tensor | float:
    """A like has the target 1 and the weight 1 + confidence, and any other item 0 and 1."""
    shared = copies.shared
    if not shared["factors"].numel():
        return 0.0
    confidence = float(shared["strengths"][0])
    rows = torch.embedding(shared["whitened"], items).mul_(liked[..., None])
    user = ridge_steps(rows, *implicit_ridge(liked, confidence), _SOLVER_STEPS) @ shared["basis"].T
    scores = copies.products("factors", user)[:, 0]
    hits = scores.gather(1, items)
    of_likes = liked * ((1 + confidence) * (1 - hits).square() - hits.square())
    return (scores.square().sum(1) + of_likes.sum(1)) / 2


@dataclass(frozen=True)
class ClickRecipe(FrCsuRecipe):
    def client(self) -> WarmClient:
        settings = self.settings
        width = settings.width or (_NOISY_WIDTH if settings.epsilon else _WIDTH)
        beta = _BETA * settings.beta
        return ClickClient(LocalSteps(), self.public, width, 1, settings.alpha, beta, _ANONYMOUS)

    def local_tasks(self) -> dict[str, LocalTask]:
        return super().local_tasks() | {MIX_VALIDATION: ValidateMix(self)}

    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> RoundSchedule:
        settings, width = self.settings, self.client().width
        factors = int(np.clip(len(counts) // _ITEMS_A_FACTOR, *_FACTORS))
        factors = _NOISY_FACTORS if settings.epsilon else factors
        factors = factors if settings.factors is None else settings.factors
        # The penalty cuts off the likes' singular values, and so grows with them.
        typical = max(float(counts.sum()) / max(int(np.count_nonzero(counts)), 1), 1.0)
        penalty = settings.penalty * _SQUARED_PENALTY * np.sqrt((1 + _CONFIDENCE) * typical)
        items = rng.normal(0, 0.03, (len(counts), width))
        popularity = np.log(counts + 1)
        items[:, 0] = (popularity - popularity.mean()) / BIAS
        validators = validator_share(server.population) if factors and counts.any() else 0
        server.publish(
            {
                "items": items,
                "history": np.zeros((len(counts), DECAY_COUNT * width)),
                "usual": np.zeros((1, width)),
                "factors": rng.normal(0, 0.03, (len(counts), factors)),
                "strengths": np.array([_CONFIDENCE, penalty]),
                "mix": USUAL_MIX,
                "validators": np.array([validators]),
            }
        )
        penalties = {name: settings.penalty * value for name, value in _PENALTIES.items()}
        penalties["factors"] = penalty
        penalties["prototype.0"] *= penalty_scale(server.population)
        return self.few_rounds(server.population, _RATE, penalties)

    def after_round(self, server: Server, done: int) -> None:
        if server.shared["validators"][0] and done >= _VALIDATED_AT * self.settings.rounds:
            download = as_arrays(compressed(as_tensors(server.shared)))
            mix = best_mix(server.poll(MIX_VALIDATION, download)[MIX_VALIDATION])
            server.publish({"mix": mix, "validators": np.zeros(1)})

    def ridge_settings(self, shared: dict[str, Floats]) -> RidgeSettings:
        """Content predicts chances better than their logs, so the softmax is shrunk."""
        widths = [shared[name].shape[1] for name in ("items", "factors", "history")]
        if not widths[1]:
            return RidgeSettings()
        softmax = _NEW_SOFTMAX * min(shared["mix"].max() / _NEW_MIX, 1)
        return RidgeSettings(shrinkage=np.repeat(np.array([softmax, 1, 1], np.float32), widths))

    def download(self, shared: dict[str, Floats]) -> tuple[ItemTables, FromClicks]:
        factors, _ = _whitened(shared["factors"], shared["strengths"])
        usual = np.pad(shared["usual"][0] + _first(self.client().width), (0, factors.shape[1]))
        local = FromClicks(usual, float(shared["strengths"][0]), shared["mix"])
        return ItemTables.of(np.hstack([shared["items"], factors]), shared["history"]), local

    def parameters(self, client: ColdClient, start: dict[str, Floats]) -> dict[str, Floats]:
        """The mix is kept, and nobody validates: the earlier model may know them."""
        assert isinstance(client.local, FromClicks)
        assert client.placing
        width, trained = self.client().width, client.placing.trained[:-1]
        items, factors = np.hsplit(client.tables.items.base, [width])
        return {
            "items": items,
            "history": client.tables.history.base,
            "usual": client.local.usual[np.newaxis, :width] - _first(width),
            "factors": _unwhitened(factors, trained, start["strengths"]),
            "mix": client.local.mix,
            "validators": np.zeros(1),
        }


def _whitened(factors: Floats, strengths: Floats | Tensor) -> tuple[Floats, Floats]:
    """The factors in the basis where VᵀV + λI is the identity, and that basis."""
    identity = np.eye(factors.shape[1], dtype=np.float32)
    basis = whitened(identity, factors.T @ factors + float(strengths[1]) * identity)
    return factors @ basis, basis


def _unwhitened(factors: Floats, trained: Mask, strengths: Floats) -> Floats:
    """Factors that `_whitened` turns into these. It leaves WᵀW = I − λ(VᵀV + λI)⁻¹."""
    rest = np.eye(factors.shape[1]) - factors[trained].T.astype(np.float64) @ factors[trained]
    return whitened(factors, rest / float(strengths[1]))


def _first(width: int) -> Floats:
    return BIAS * np.eye(1, width, dtype=np.float32).ravel()


# The first episode shows nothing. Then come those with a few likes, and those with most of them.
_SHORT, _LONG = 2, 2
_FEW_LIKES, _LEAST_SHARE = 14, 0.4
# How often the likes shown are from anywhere in the history, and not its start.
_SCATTERED = 0.15
_K = 20


class ClientEpisodes(NamedTuple):
    """A warm client plays a cold one: it is shown a few of its likes, and must find the rest.

    Clients × episodes × likes: ones for those shown, and weights for those wanted.
    """

    shown: Floats
    wanted: Floats

    @classmethod
    def of(cls, lengths: Ints, rng: ClientRng) -> "ClientEpisodes":
        n, count = lengths[:, np.newaxis], 1 + _SHORT + _LONG
        few = np.minimum(n, _FEW_LIKES) ** rng.child("few").uniform(_SHORT)
        most = n * (_LEAST_SHARE + (1 - _LEAST_SHARE) * rng.child("most").uniform(_LONG))
        cuts = np.minimum(np.hstack([0 * n, few, most]).astype(np.int64), n - 1)[..., np.newaxis]

        places = np.arange(lengths.max(initial=1))
        liked = places < n[..., np.newaxis]
        draws = np.where(liked, rng.child("lots").uniform(1, len(places)), 1)
        shuffled = draws.argsort(kind="stable").argsort()
        scattered = rng.child("scattered").uniform(count, 1) < _SCATTERED
        shown = np.where(scattered, shuffled, places) < cuts
        # As in NDCG, a find is worth more to someone with little left to find.
        ideal = np.cumsum(1 / np.log2(np.arange(_K) + 2))
        worth = 1 / ideal[(n[..., np.newaxis] - cuts).clip(1, _K) - 1]
        return cls(shown.astype(np.float32), ((liked & ~shown) * worth).astype(np.float32))


MIX_VALIDATION = "mix validation"
# Some clients sit out this share of the rounds, and then validate the mix of the two losses.
_VALIDATED_AT = 0.6
_WEIGHTS = np.array([0.5, 1, 2, 4, 8, 16, 32, 64, 128], np.float32)
USUAL_MIX = np.array([8, 8, 8, 8], np.float32)
_SHARE, _FEWEST, _MOST = 0.15, 30, 600
_LONG_SHARE = 0.8


def validator_share(population: int) -> float:
    return min(_SHARE, _MOST / population) if _SHARE * population >= _FEWEST else 0.0


def validates(request: TaskRequest, rng: ClientRng) -> Mask:
    return rng.child("validator").uniform() < float(request.shared["validators"][0])


@dataclass(frozen=True)
class ValidateMix(LocalTask):
    """Each validator sends lengths × weights: the NDCG with which it finds its own later likes."""

    recipe: "ClickRecipe"

    def takes_part(self, request: TaskRequest, rng: ClientRng) -> Mask:
        return validates(request, rng)

    def run(self, request: TaskRequest, clients: Clients) -> ClientUpdate:
        likes = clients.profiles
        shared = as_arrays(restored(request.shared))
        tables, local = self.recipe.download(shared)
        prototype = self.recipe.prototype(shared)(likes.attributes)
        of_softmax, of_squares = np.hsplit(tables.items.base, [prototype.shape[1]])
        prior = local.usual[: prototype.shape[1]] + prototype
        gains = np.zeros((len(likes), len(LENGTHS), len(_WEIGHTS)), np.float32)
        short = (np.full(len(likes), length) for length in LENGTHS[:-1])
        for cuts in (*short, (_LONG_SHARE * likes.lengths).astype(np.int64)):
            asked = np.flatnonzero((cuts > 0) & (cuts < likes.lengths))
            early = likes.places < cuts[likes.people]
            shown, wanted = likes.where(early).take(asked), likes.where(~early).take(asked)
            by_softmax, by_squares = local.halves(shown, tables)
            logits = (prior[asked] + by_softmax) @ of_softmax.T
            logits[shown.people, shown.items] = -np.inf
            nearest = np.abs(np.log(cuts[asked, np.newaxis] / LENGTHS)).argmin(axis=1)
            gains[asked, nearest] += _quality(logits, by_squares @ of_squares.T, wanted)
        return ClientUpdate.of_sums(
            len(clients), {MIX_VALIDATION: DenseDelta(torch.as_tensor(gains))}
        )


def best_mix(gains: Floats) -> Floats:
    """Neighbouring lengths and weights count too, so that chance picks no odd one."""
    from scipy.ndimage import convolve1d

    smooth = convolve1d(gains, [0.5, 1, 0.5], axis=1, mode="nearest")
    smooth = convolve1d(smooth, [0.3, 1, 0.3], axis=0, mode="constant")
    return np.where(np.ptp(smooth, axis=1) > 0, _WEIGHTS[smooth.argmax(axis=1)], USUAL_MIX)


def _quality(logits: Floats, products: Floats, wanted: Profiles) -> Floats:
    lists = (top_k(logits + weight * products, _K)[0] for weight in _WEIGHTS)
    return np.column_stack([ndcg(hits(each, wanted), wanted.lengths, _K) for each in lists])
