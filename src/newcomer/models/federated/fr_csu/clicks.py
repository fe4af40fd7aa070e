"""The default recipe for clicks: two losses side by side, weighed by validation on the clients.

A softmax over all items learns order, and what newcomers want. A squared loss on all items (Hu,
Koren and Volinsky 2008) learns the fine detail of what goes with what.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Flags, Floats
from newcomer.federated.copies import Copies
from newcomer.federated.descent import LocalSteps
from newcomer.federated.dice import Dice
from newcomer.federated.messages import Request
from newcomer.federated.server import Schedule, Server
from newcomer.federated.task import Clients, LocalTask
from newcomer.models.federated.fr_csu import survey
from newcomer.models.federated.fr_csu.local import (
    MEMORY_COUNT,
    FromClicks,
    implicit_ridge,
    memories,
    recalled,
)
from newcomer.models.federated.fr_csu.placing import ContentsSay
from newcomer.models.federated.fr_csu.recipe import Recipe
from newcomer.models.federated.fr_csu.rehearsal import Rehearsals
from newcomer.models.federated.fr_csu.tables import Tables
from newcomer.models.federated.fr_csu.warm import Terms, TermsOf, WarmClient
from newcomer.models.federated.model import leniency
from newcomer.numeric.padding import padded
from newcomer.numeric.ridge import ridge_steps, whitened

_WIDTH, _RATE, _BETA, _ANONYMOUS, DROPOUT = 64, 0.02, 0.01, 0.1, 0.4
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
    def takes_part(self, request: Request, dice: Dice) -> Flags:
        return ~survey.validates(request, dice)

    def received(self, request: Request) -> Request:
        factors, basis = _whitened(
            request.shared["factors"].numpy(force=True), request.shared["strengths"]
        )
        more = {"whitened": torch.as_tensor(factors), "basis": torch.as_tensor(basis)}
        return replace(request, shared=request.shared | more)

    def terms(self, clients: Clients) -> TermsOf:
        likes, dice = clients.profiles, clients.dice
        items = padded(likes.starts, likes.items)
        rehearsals = Rehearsals.of(likes.lengths, dice)
        kept = dice.to("dropout").uniform(rehearsals.shown.shape[1], self.width) >= DROPOUT
        index = torch.as_tensor(items).long()[:, None].expand(rehearsals.shown.shape)
        shown, wanted = map(torch.as_tensor, rehearsals)

        def terms(copies: Copies, prototype: Tensor) -> Terms:
            weights = torch.as_tensor(memories(rehearsals.shown))
            offsets = recalled(weights, copies.rows("history", items))
            usual = copies.whole("usual") + torch.as_tensor(_first(self.width))
            users = usual + (prototype + offsets) * torch.as_tensor(kept) / (1 - DROPOUT)
            logits = copies.products("items", users).scatter_add(2, index, _NEVER * shown)
            losses = -(wanted * logits.log_softmax(2).gather(2, index)).sum(2)
            return Terms(
                own=losses[:, 1:].sum(1) + _squared_loss(copies, index[:, 0], wanted[:, 0].sign()),
                transferred=losses[:, 0],
                gap=offsets.square().sum((1, 2)) / 2,
            )

        return terms


def _squared_loss(copies: Copies, items: Tensor, liked: Tensor) -> Tensor | float:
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
class ForClicks(Recipe):
    def client(self) -> WarmClient:
        settings = self.settings
        width = settings.width or (_NOISY_WIDTH if settings.epsilon else _WIDTH)
        beta = _BETA * settings.beta
        return ClickClient(LocalSteps(), self.public, width, 1, settings.alpha, beta, _ANONYMOUS)

    def local_tasks(self) -> dict[str, LocalTask]:
        return super().local_tasks() | {survey.SURVEY: survey.Survey(self)}

    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> Schedule:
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
        validators = survey.validator_share(server.population) if factors and counts.any() else 0
        server.publish(
            {
                "items": items,
                "history": np.zeros((len(counts), MEMORY_COUNT * width)),
                "usual": np.zeros((1, width)),
                "factors": rng.normal(0, 0.03, (len(counts), factors)),
                "strengths": np.array([_CONFIDENCE, penalty]),
                "mix": survey.USUAL_MIX,
                "validators": np.array([validators]),
            }
        )
        penalties = {name: settings.penalty * value for name, value in _PENALTIES.items()}
        penalties["factors"] = penalty
        penalties["prototype.0"] *= leniency(server.population)
        share = settings.share_of(server.population)
        return Schedule(settings.rounds, share, settings.learning_rate or _RATE, penalties)

    def after_round(self, server: Server, done: int) -> None:
        if server.shared["validators"][0] and done >= survey.PROGRESS * self.settings.rounds:
            mix = survey.best_mix(server.poll(survey.SURVEY)[survey.SURVEY])
            server.publish({"mix": mix, "validators": np.zeros(1)})

    def contents_say(self, shared: dict[str, Floats]) -> ContentsSay:
        """Content predicts chances better than their logs, so the softmax gets less say."""
        widths = [shared[name].shape[1] for name in ("items", "factors", "history")]
        if not widths[1]:
            return ContentsSay()
        softmax = _NEW_SOFTMAX * min(shared["mix"].max() / _NEW_MIX, 1)
        return ContentsSay(belief=np.repeat(np.array([softmax, 1, 1], np.float32), widths))

    def download(self, shared: dict[str, Floats]) -> tuple[Tables, FromClicks]:
        factors, _ = _whitened(shared["factors"], shared["strengths"])
        usual = np.pad(shared["usual"][0] + _first(self.client().width), (0, factors.shape[1]))
        local = FromClicks(usual, float(shared["strengths"][0]), shared["mix"])
        return Tables.of(np.hstack([shared["items"], factors]), shared["history"]), local


def _whitened(factors: Floats, strengths: Floats | Tensor) -> tuple[Floats, Floats]:
    """The factors in the basis where VᵀV + λI is the identity, and that basis."""
    identity = np.eye(factors.shape[1], dtype=np.float32)
    basis = whitened(identity, factors.T @ factors + float(strengths[1]) * identity)
    return factors @ basis, basis


def _first(width: int) -> Floats:
    return BIAS * np.eye(1, width, dtype=np.float32).ravel()
