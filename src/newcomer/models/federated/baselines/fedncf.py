"""FedNCF (Perifanis and Efraimidis 2022): a weighted product of vectors, beside a perceptron."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, BaselineNetwork, Weights
from newcomer.models.federated.layers import dot, linear, new_layer, relu


@dataclass(frozen=True)
class NcfNetwork(BaselineNetwork):
    tables = ("item", "deep item")

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        width = self.width
        return {
            "product": np.zeros((1, width)),
            "of item": new_layer(rng, width, width),
            "of user": new_layer(rng, width, width),
            "hidden": new_layer(rng, width, width),
            "output": new_layer(rng, width, 1),
        }

    def private(self) -> Arrays:
        return super().private() | {"deep user": np.zeros((1, self.width), np.float32)}

    def interaction(self, xp: Any, w: Weights) -> Any:
        # A layer on a concatenation is the sum of a layer on each half.
        x = relu(linear(w["deep item"], w["of item"]) + linear(w["deep user"], w["of user"]))
        deep = linear(relu(linear(x, w["hidden"])), w["output"])
        return dot(w["item"], w["user"] * (1 + w["product"])) + deep


class FedNcf(Baseline):
    name = "fedncf"
    network = NcfNetwork
