"""FedDCN: a deep and cross network (Wang and others 2017), whose deep layers are private.

A cross layer has a matrix, as in the network's second version. With a vector it can only rescale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.models.federated.baselines.content import CONTENT_WIDTH
from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, BaselineNetwork, Weights
from newcomer.models.federated.layers import linear, new_layer, relu

_CROSSES = ("first cross", "second cross")
# Hundreds of private weights on a few examples need shorter steps than u does.
_DEEP_PACE = 0.1


@dataclass(frozen=True)
class DcnNetwork(BaselineNetwork):
    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        both = 2 * self.width
        return {
            "attribute vectors": np.zeros((inputs, self.width)),
            "of content": new_layer(rng, CONTENT_WIDTH, self.width),
            **{name: new_layer(rng, both, both) for name in _CROSSES},
            "output": new_layer(rng, both, 1),
        }

    def private(self) -> Arrays:
        hidden = new_layer(np.random.default_rng(0), 2 * self.width, self.width)
        deep = {
            "hidden": hidden / _DEEP_PACE,
            "deep output": np.zeros((self.width + 1, 1), np.float32),
        }
        return super().private() | deep

    def interaction(self, xp: Any, w: Weights) -> Any:
        person = w["user"] + w["attributes"] @ w["attribute vectors"]
        thing = w["item"] + linear(w["content"], w["of content"])
        x = start = xp.concatenate([person + 0 * thing, thing + 0 * person], axis=2)
        for name in _CROSSES:
            x = start * linear(x, w[name]) + x
        hidden = relu(linear(start, _DEEP_PACE * w["hidden"]))
        return linear(x, w["output"]) + linear(hidden, _DEEP_PACE * w["deep output"])


class FedDcn(Baseline):
    name = "feddcn"
    network = DcnNetwork
    depth_penalty = 3.0
    places_new_items = reads_user_attributes = reads_text = True
