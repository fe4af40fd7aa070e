"""Adam (Kingma and Ba 2015), on NumPy arrays and PyTorch tensors alike.

A cold client has no PyTorch, and must take the same steps as a warm one.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Adam:
    """A gradient far below `floor` moves nothing, so rounding errors cannot steer a step."""

    floor: float = 1e-8
    taken: int = 0
    means: dict[str, Any] = field(default_factory=dict)
    squares: dict[str, Any] = field(default_factory=dict)
    decays: tuple[float, float] = (0.9, 0.999)

    def step(
        self, values: Mapping[str, Any], gradients: Mapping[str, Any], rate: float
    ) -> dict[str, Any]:
        """The values after one step. Those with no gradient stay."""
        self.taken += 1
        moved, (first, second) = dict(values), self.decays
        for name, gradient in gradients.items():
            mean = self.means[name] = first * self.means.get(name, 0) + (1 - first) * gradient
            square = second * self.squares.get(name, 0) + (1 - second) * gradient**2
            self.squares[name] = square
            spread = (square / (1 - second**self.taken)) ** 0.5 + self.floor
            moved[name] = values[name] - rate / (1 - first**self.taken) * mean / spread
        return moved
