"""A baseline's warm client: some steps on what is private, and a gradient for what is shared."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from newcomer.core.arrays import Floats
from newcomer.federated.engine.client import Clients
from newcomer.federated.engine.gradient import ClientParameters, GradientTask, Loss
from newcomer.federated.engine.rng import ClientRng
from newcomer.federated.models.base import PublicInfo
from newcomer.federated.models.baselines.networks import ITEM_BIAS, BaselineNetwork

# In this share of its rounds a client sets aside what is private. Otherwise that explains all,
# and the shared layers learn nothing for a cold client with no events.
_AS_A_STRANGER = 0.2


@dataclass(frozen=True)
class BaselineClient(GradientTask):
    """`layers` are those that clients train. They read the server's own without a gradient."""

    network: BaselineNetwork
    public: PublicInfo
    content: Floats
    layers: tuple[str, ...]

    def private(self, rng: ClientRng) -> dict[str, Floats]:
        start = self.network.private()
        return {name: np.tile(values, (len(rng.keys), 1, 1)) for name, values in start.items()}

    def loss(self, clients: Clients) -> Loss:
        network, feedback = self.network, self.public.feedback
        items, *numbers = feedback.examples(clients.profiles, clients.rng)
        targets, weights = map(torch.as_tensor, numbers)
        start = {name: torch.as_tensor(values) for name, values in network.private().items()}
        given = {
            "content": torch.as_tensor(self.content[items]),
            "attributes": torch.as_tensor(self.public.hashing.dense(clients.profiles.attributes)),
        }
        stranger = torch.as_tensor(clients.rng.child("stranger").uniform(1, 1) < _AS_A_STRANGER)

        def loss(copies: ClientParameters) -> Tensor:
            own = {name: torch.where(stranger, start[name], copies.own(name)) for name in start}
            w = copies.shared | given | own
            w |= {name: copies.rows(name, items) for name in (*network.tables, ITEM_BIAS)}
            w |= {name: copies.whole(name) for name in self.layers}
            losses: Tensor = network.losses(torch, w, feedback, targets, weights)
            return losses + network.penalty(torch, w, start)  # type: ignore[no-any-return]

        return loss
