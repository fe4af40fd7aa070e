"""What is particular to a baseline: its parameters, where they live, and its formulas.

The formulas read one dictionary `w`, on warm clients in PyTorch and on cold ones in NumPy (`xp`):

- each item table, and `content`: clients × items × width;
- each shared layer and private parameter: clients × its own two axes;
- `attributes`: clients × 1 × hashed inputs.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.stored import Stored
from newcomer.models.federated.examples import Feedback

Arrays: TypeAlias = dict[str, Floats]
Weights: TypeAlias = dict[str, Any]

ITEM_BIAS, USER_BIAS, MEAN = "item bias", "user bias", "mean"


@dataclass(frozen=True)
class BaselineNetwork(Stored, ABC):
    """Every network gets the three biases. `caution` is the L2 penalty on private parameters."""

    width: int
    caution: float

    # The item tables, each `width` wide.
    tables: ClassVar[tuple[str, ...]] = ("item",)

    @abstractmethod
    def interaction(self, xp: Any, w: Weights) -> Any:
        """Clients × items × 1."""

    def layers(self, rng: np.random.Generator, inputs: int) -> Arrays:
        """The other shared parameters as they start, for so many `inputs` of attributes."""
        return {}

    def private(self) -> Arrays:
        """The private parameters as they start."""
        return {"user": np.zeros((1, self.width), np.float32), USER_BIAS: np.zeros((1, 1), "f4")}

    def on_server(self, shared: Arrays, content: Floats) -> Arrays:
        """Layers that the server fits by itself before each round."""
        return {}

    def new_rows(self, layers: Arrays, content: Floats) -> Arrays:
        """Rows of the item tables for new items. Those that are not given are zero."""
        return {}

    def predict(self, xp: Any, w: Weights) -> Any:
        return (self.interaction(xp, w) + w[ITEM_BIAS] + w.get(USER_BIAS, 0) + w[MEAN])[..., 0]

    def losses(self, xp: Any, w: Weights, feedback: Feedback, targets: Any, weights: Any) -> Any:
        """Each client's, without the penalty on its private parameters."""
        return xp.sum(weights * feedback.loss(xp, self.predict(xp, w), targets), axis=1)

    def penalty(self, xp: Any, w: Weights, start: Weights) -> Any:
        gaps = (xp.sum((w[name] - start[name]) ** 2, axis=(1, 2)) for name in start)
        return self.caution / 2 * sum(gaps)
