"""The default recipe for ratings: a client solves u in closed form, and sends one gradient.

u's first entry starts at one, which makes V's first column the items' biases. V's last column is
constant, which makes u's last entry the user's bias.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.federated.engine.client import Clients
from newcomer.federated.engine.gradient import ClientParameters, LocalSteps
from newcomer.federated.engine.server import RoundSchedule, Server
from newcomer.federated.models.fr_csu.cold import ColdClient, FromRatings, LocalModel
from newcomer.federated.models.fr_csu.download import ItemTables, NewItemRidge, RidgeSettings
from newcomer.federated.models.fr_csu.earlier import EarlierModel
from newcomer.federated.models.fr_csu.recipe import FrCsuRecipe, LossTerms, LossTermsOf, WarmClient
from newcomer.federated.models.layers import dot
from newcomer.numeric.ridge import ridge_steps


class _Usual(NamedTuple):
    width: int
    rate: float
    alpha: float
    penalty: float


# Every number gets noise, so under a privacy budget fewer numbers learn more. Clipping shrinks
# the gradients, and the penalty must shrink with them.
_PLAIN, _NOISY = _Usual(16, 0.05, 0.1, 1.0), _Usual(4, 0.06, 0.005, 0.3)
_BETA, _ANONYMOUS = 10.0, 0.1
_PENALTIES = {"items": 10.0, "prototype.0": 1500.0, "usual": 10.0}
_SOLVER_STEPS, _UNDOING_STEPS = 8, 4


@dataclass(frozen=True)
class RatingClient(WarmClient):
    def terms(self, clients: Clients) -> LossTermsOf:
        feedback = self.public.feedback
        examples = feedback.examples(clients.profiles, clients.rng)
        targets, weights = map(torch.as_tensor, examples[1:])

        def terms(copies: ClientParameters, prototype: Tensor) -> LossTerms:
            rows = copies.rows("items", examples.items)
            items = torch.nn.functional.pad(rows, (0, 1), value=1.0) * weights[..., None]
            prior = copies.whole("usual") + prototype + torch.eye(1, self.width)
            guessed = dot(items, prior)[..., 0]
            # At the best u, its own change adds nothing to the gradient.
            with torch.no_grad():
                user = prior + ridge_steps(items, targets - guessed, self.beta, _SOLVER_STEPS)
            return LossTerms(
                own=feedback.loss(torch, dot(items, user)[..., 0], targets).sum(1),
                transferred=feedback.loss(torch, guessed, targets).sum(1),
                gap=(user - prior).square().sum((1, 2)) / 2,
            )

        return terms


@dataclass(frozen=True)
class RatingRecipe(FrCsuRecipe):
    @property
    def _usual(self) -> _Usual:
        return _NOISY if self.settings.epsilon else _PLAIN

    def client(self) -> WarmClient:
        settings = self.settings
        width, alpha = (settings.width or self._usual.width) + 2, self._usual.alpha * settings.alpha
        # With no shrinkage at all, a few ratings would not determine u.
        beta = _BETA * max(settings.beta, 0.01)
        return RatingClient(LocalSteps(), self.public, width, 1, alpha, beta, _ANONYMOUS)

    def start(self, server: Server, counts: Floats, rng: np.random.Generator) -> RoundSchedule:
        settings, width = self.settings, self.client().width
        items = rng.normal(0, 0.03, (len(counts), width - 1))
        server.publish({"items": items, "usual": np.zeros((1, width))})
        multiple = settings.penalty * self._usual.penalty
        penalties = {name: multiple * value for name, value in _PENALTIES.items()}
        return self.few_rounds(server.population, self._usual.rate, penalties)

    def ridge_settings(self, shared: dict[str, Floats]) -> RidgeSettings:
        return RidgeSettings(penalty=5.0, shrunk_at=8.0)

    def download(self, shared: dict[str, Floats]) -> tuple[ItemTables, LocalModel]:
        client = self.client()
        items = np.pad(shared["items"], ((0, 0), (0, 1)), constant_values=1.0)
        usual = shared["usual"] + np.eye(1, client.width, dtype=np.float32)
        return ItemTables.of(items), FromRatings(usual[0], client.beta)

    def parameters(self, client: ColdClient, start: dict[str, Floats]) -> dict[str, Floats]:
        assert isinstance(client.local, FromRatings)
        usual = client.local.usual - np.eye(1, client.tables.width, dtype=np.float32)
        return {"items": client.tables.items.base[:, :-1], "usual": usual}

    def continued(
        self, earlier: EarlierModel, start: dict[str, Floats], counts: Floats
    ) -> dict[str, Floats]:
        """Takes out what its content added to a rare item's row, or each run would add it anew."""
        parameters = super().continued(earlier, start, counts)
        rows = downloaded = parameters["items"]
        for _ in range(_UNDOING_STEPS if counts.any() else 0):
            ridge, tables = self.ridge_settings(start), ItemTables.of(rows)
            again = NewItemRidge.learn(self.public.catalog, tables, counts, ridge)[1].items.base
            # Items that are alike add to each other, so a whole step would overshoot.
            rows = rows - 0.7 * (again - downloaded)
        return parameters | {"items": rows}
