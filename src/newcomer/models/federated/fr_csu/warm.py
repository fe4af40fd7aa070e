"""Equation 5: a warm client's loss, L(u, V) + α·L(f(P(attributes), V)) + β·‖u − P(attributes)‖."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from newcomer.federated.copies import Copies
from newcomer.federated.descent import Descent, Loss
from newcomer.federated.task import Clients
from newcomer.models.federated.fr_csu.prototype import layer_names, prototype
from newcomer.models.federated.public import Public


class Terms(NamedTuple):
    """The three parts of equation 5, for each client."""

    own: Tensor
    transferred: Tensor
    gap: Tensor


# From the copies and P(attributes).
TermsOf = Callable[[Copies, Tensor], Terms]


@dataclass(frozen=True)
class WarmClient(Descent):
    """A client hides its attributes with the chance `anonymous`, as some cold ones have none."""

    public: Public
    width: int
    prototype_layers: int
    alpha: float
    beta: float
    anonymous: float

    @abstractmethod
    def terms(self, clients: Clients) -> TermsOf:
        """What the recipe and the task make of L, u and f."""

    def loss(self, clients: Clients) -> Loss:
        rows, inputs = self.public.hashing.inputs(clients.profiles.attributes)
        described = clients.dice.to("anonymous").uniform(1) >= self.anonymous
        x, terms_of = torch.as_tensor(inputs * described), self.terms(clients)
        first, *others = layer_names(self.prototype_layers)

        def loss(copies: Copies) -> Tensor:
            layers = [copies.whole(name) for name in others]
            terms = terms_of(copies, prototype(x, copies.rows(first, rows), layers))
            return terms.own + self.alpha * terms.transferred + self.beta * terms.gap

        return loss
