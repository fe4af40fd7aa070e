"""IPFedRec (Zhang and others 2024): a private scoring layer on an item table aligned to content."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.models.federated.baselines.aligned import Aligned
from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, Weights
from newcomer.models.federated.layers import linear, new_layer


@dataclass(frozen=True)
class ScoringLayerNetwork(Aligned):
    def private(self) -> Arrays:
        return {"scoring": new_layer(np.random.default_rng(0), self.width, 1)}

    def interaction(self, xp: Any, w: Weights) -> Any:
        return linear(w["item"], w["scoring"])


class IPFedRec(Baseline):
    name = "ipfedrec"
    network = ScoringLayerNetwork
    places_new_items = reads_text = True
