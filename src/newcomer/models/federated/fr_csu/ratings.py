"""The default recipe for ratings: a client solves u in closed form, and sends one gradient.

u's first entry starts at one, which makes V's first column the items' biases. V's last column is
constant, which makes u's last entry the user's bias.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.federated.copies import Copies
from newcomer.federated.descent import LocalSteps
from newcomer.federated.server import Schedule, Server
from newcomer.federated.task import Clients
from newcomer.models.federated.fr_csu.local import FromRatings, LocalModel
from newcomer.models.federated.fr_csu.placing import ContentsSay
from newcomer.models.federated.fr_csu.recipe import Recipe
from newcomer.models.federated.fr_csu.tables import Tables
from newcomer.models.federated.fr_csu.warm import Terms, TermsOf, WarmClient
from newcomer.models.federated.layers import dot
from newcomer.numeric.ridge import ridge_steps

_WIDTH, _RATE, _ALPHA, _BETA, _ANONYMOUS = 16, 0.02, 0.1, 10.0, 0.1
_ITEM_PENALTY, _PROTOTYPE_PENALTY, _USUAL_PENALTY = 10.0, 1500.0, 10.0
_SOLVER_STEPS = 8
_CONTENTS_SAY = ContentsSay(penalty=2.0, shrunk_at=8.0)


@dataclass(frozen=True)
class RatingClient(WarmClient):
    def terms(self, clients: Clients) -> TermsOf:
        feedback = self.public.feedback
        examples = feedback.examples(clients.profiles, clients.dice)
        targets, weights = map(torch.from_numpy, examples[1:])

        def terms(copies: Copies, prototype: Tensor) -> Terms:
            rows = copies.rows("items", examples.items)
            items = torch.nn.functional.pad(rows, (0, 1), value=1.0) * weights[..., None]
            prior = copies.whole("usual") + prototype + torch.from_numpy(_first(self.width))
            guessed = dot(items, prior)[..., 0]
            # At the best u, its own change adds nothing to the gradient.
            with torch.no_grad():
                user = prior + ridge_steps(items, targets - guessed, self.beta, _SOLVER_STEPS)
            return Terms(
                own=feedback.loss(torch, dot(items, user)[..., 0], targets).sum(1),
                transferred=feedback.loss(torch, guessed, targets).sum(1),
                gap=(user - prior).square().sum((1, 2)) / 2,
            )

        return terms


@dataclass(frozen=True)
class ForRatings(Recipe):
    def client(self) -> WarmClient:
        settings = self.settings
        width, beta = (settings.width or _WIDTH) + 2, _BETA * max(settings.beta, 1e-3)
        alpha = _ALPHA * settings.alpha
        return RatingClient(LocalSteps(), self.public, width, 1, alpha, beta, _ANONYMOUS)

    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> Schedule:
        settings, width = self.settings, self.client().width
        items = rng.normal(0, 0.03, (len(counts), width - 1))
        server.publish({"items": items, "usual": np.zeros((1, width))})
        penalties = {
            "items": settings.penalty * _ITEM_PENALTY,
            "prototype.0": settings.penalty * _PROTOTYPE_PENALTY,
            "usual": _USUAL_PENALTY,
        }
        share = settings.share_of(server.population)
        return Schedule(settings.rounds, share, settings.learning_rate or _RATE, penalties)

    def contents_say(self, shared: dict[str, Floats]) -> ContentsSay:
        return _CONTENTS_SAY

    def download(self, shared: dict[str, Floats]) -> tuple[Tables, LocalModel]:
        client = self.client()
        items = np.pad(shared["items"], ((0, 0), (0, 1)), constant_values=1.0)
        return Tables.of(items), FromRatings(shared["usual"][0] + _first(client.width), client.beta)


def _first(width: int) -> Floats:
    return np.eye(1, width, dtype=np.float32)[0]
