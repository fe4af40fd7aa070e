"""Item-aligned federation (Zhang and others 2024), which IFedNCF and IPFedRec share.

The server fits a layer from items' content to their rows. Clients pull their rows toward its
output, and a new item's rows are its output.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.models.federated.baselines.network import ITEM_BIAS, Arrays, BaselineNetwork, Weights
from newcomer.models.federated.examples import Feedback
from newcomer.models.federated.layers import linear

_ALIGNMENT, _PENALTY = 0.02, 1.0


@dataclass(frozen=True)
class Aligned(BaselineNetwork):
    def on_server(self, shared: Arrays, content: Floats) -> Arrays:
        inputs = np.pad(content, ((0, 0), (0, 1)), constant_values=1)
        gram = inputs.T @ inputs + _PENALTY * np.eye(inputs.shape[1])
        names = (*self.tables, ITEM_BIAS)
        return {f"to {name}": np.linalg.solve(gram, inputs.T @ shared[name]) for name in names}

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        return {name: linear(content, layers[f"to {name}"]) for name in (*self.tables, ITEM_BIAS)}

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        gaps = sum((w[name] - linear(w["content"], w[f"to {name}"])) ** 2 for name in self.tables)
        alignment = _ALIGNMENT / 2 * xp.sum(weights * xp.sum(gaps, axis=2), axis=1)
        return super().losses(xp, w, feedback, targets, weights) + alignment
