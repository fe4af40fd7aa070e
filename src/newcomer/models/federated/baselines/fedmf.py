"""FedMF (Chai and others 2020): matrix factorisation. Its encryption of gradients is left out."""

from dataclasses import dataclass
from typing import Any

from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import BaselineNetwork, Weights
from newcomer.models.federated.layers import dot


@dataclass(frozen=True)
class MfNetwork(BaselineNetwork):
    def interaction(self, xp: Any, w: Weights) -> Any:
        return dot(w["item"], w["user"])


class FedMf(Baseline):
    name = "fedmf"
    network = MfNetwork
