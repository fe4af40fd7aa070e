"""FedMVMF (Flanagan and others 2020): the vectors also rebuild users' and items' attributes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.models.federated.baselines.content import CONTENT_WIDTH
from newcomer.models.federated.baselines.fedmf import MfNetwork
from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, Weights
from newcomer.models.federated.examples import Feedback

# How much the other two views count. An item's counts once for each example of it.
_USER_VIEW, _ITEM_VIEW = 5.0, 0.1
_NEW_ITEM_PENALTY = 0.1


@dataclass(frozen=True)
class MultiViewNetwork(MfNetwork):
    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        return {
            "user view": np.zeros((self.width, inputs)),
            "item view": rng.normal(0, 0.1, (self.width, CONTENT_WIDTH)),
        }

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        described = xp.sum(w["attributes"], axis=(1, 2)) > 0
        of_user = xp.sum((w["user"] @ w["user view"] - w["attributes"]) ** 2, axis=(1, 2))
        of_items = xp.sum((w["item"] @ w["item view"] - w["content"]) ** 2, axis=2)
        views = _USER_VIEW * of_user * described + _ITEM_VIEW * xp.sum(weights * of_items, axis=1)
        return super().losses(xp, w, feedback, targets, weights) + views / 2

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        """The vector that rebuilds the new item's content best."""
        view = layers["item view"]
        gram = view @ view.T + _NEW_ITEM_PENALTY * np.eye(self.width)
        return {"item": np.linalg.solve(gram, view @ content.T).T}


class FedMvmf(Baseline):
    name = "fedmvmf"
    network = MultiViewNetwork
    places_new_items = reads_user_attributes = reads_text = True
