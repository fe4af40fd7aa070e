"""FedPPR: pairwise preference regression (Park and Chu 2009), from attributes to content."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from newcomer.models.federated.baselines.content import CONTENT_WIDTH
from newcomer.models.federated.baselines.model import Baseline
from newcomer.models.federated.baselines.network import Arrays, BaselineNetwork, Weights
from newcomer.models.federated.examples import Feedback
from newcomer.models.federated.layers import dot, linear


@dataclass(frozen=True)
class PairwiseNetwork(BaselineNetwork):
    tables = ()

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        return {"attribute map": np.zeros((inputs + 1, CONTENT_WIDTH))}

    def private(self) -> Arrays:
        return {}

    def interaction(self, xp: Any, w: Weights) -> Any:
        return dot(w["content"], linear(w["attributes"], w["attribute map"]))

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        """The squared errors of all pairs' differences, over n, are those about the mean error.

        Pairs say nothing of the level of ratings, so the mean error counts as one more example.
        """
        errors = weights * (self.predict(xp, w) - targets)
        level = xp.sum(errors, axis=1) / (xp.sum(weights, axis=1) + 1e-9)
        return (xp.sum(weights * (errors - level[:, None]) ** 2, axis=1) + level**2) / 2


class FedPpr(Baseline):
    name = "fedppr"
    network = PairwiseNetwork
    personal = False
    places_new_items = reads_user_attributes = reads_text = True
