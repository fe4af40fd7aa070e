"""FedWDR: wide and deep (Cheng and others 2016). The wide part crosses attributes with content."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.models.federated.baselines.content import CONTENT_WIDTH
from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, BaselineNetwork, Weights
from newcomer.models.federated.layers import dot, linear, new_layer, relu


@dataclass(frozen=True)
class WideAndDeepNetwork(BaselineNetwork):
    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        width = self.width
        return {
            "attribute crosses": np.zeros((inputs + 1, CONTENT_WIDTH)),
            "attribute vectors": np.zeros((inputs, width)),
            "of content": new_layer(rng, CONTENT_WIDTH, width),
            "of item": new_layer(rng, width, 2 * width),
            "of user": new_layer(rng, width, 2 * width),
            "hidden": new_layer(rng, 2 * width, width),
            "output": new_layer(rng, width, 1),
        }

    def interaction(self, xp: Any, w: Weights) -> Any:
        wide = dot(w["content"], linear(w["attributes"], w["attribute crosses"]))
        person = w["user"] + w["attributes"] @ w["attribute vectors"]
        thing = w["item"] + linear(w["content"], w["of content"])
        x = relu(linear(thing, w["of item"]) + linear(person, w["of user"]))
        return wide + linear(relu(linear(x, w["hidden"])), w["output"])


class FedWdr(Baseline):
    name = "fedwdr"
    network = WideAndDeepNetwork
    depth_penalty = 3.0
    places_new_items = reads_user_attributes = reads_text = True
