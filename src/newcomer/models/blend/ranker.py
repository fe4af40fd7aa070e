"""From an item's signals and the length of a history to a log chance of being liked."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from newcomer.core.stored import Stored
from newcomer.models.blend.panel import CONTEXT, Layout

_UNITS = (32, 16)


@dataclass(frozen=True, eq=False)
class Ranker(Stored):
    """A weighted sum whose weights depend on the context, plus a small network.

    A stranger's old items go by the one input that is known to be best for them, `for_strangers`:
    learning only added noise there. The fields are arrays, or tensors while it is taught.
    """

    for_strangers: Any
    weights: Any
    first: Any
    first_context: Any
    second: Any
    second_bias: Any
    last: Any

    @classmethod
    def fixed(cls, layout: Layout, rng: np.random.Generator) -> "Ranker":
        """The sum by fixed trust. The network's last layer is zero, so it has no say yet."""
        names, (first, second) = np.array(layout.names), _UNITS
        weights = np.zeros((len(CONTEXT), len(names)))
        weights[0] = layout.trust
        parts = (
            names == ("peers" if "peers" in names else "worth"),
            weights,
            rng.normal(0, 0.7 * len(names) ** -0.5, (len(names), first)),
            rng.normal(0, 0.3, (len(CONTEXT), first)),
            rng.normal(0, first**-0.5, (first, second)),
            np.zeros(second),
            np.zeros(second),
        )
        return cls(*(np.asarray(part, np.float32) for part in parts))

    def if_unplaced(self, layout: Layout, trust: dict[str, float]) -> "Ranker":
        """With this much more `trust` for a person with many likes, of which none is placed."""
        weights = self.weights.copy()
        more = np.array([trust.get(name, 0) for name in layout.names], np.float32)
        weights[CONTEXT.index("inverse placed likes")] += more
        weights[CONTEXT.index("inverse likes")] -= more
        return replace(self, weights=weights)

    def __call__(self, features: Any, context: Any, noise: Any = None) -> Any:
        """People × items, from people × items × inputs. The `noise` reaches the network alone."""
        hidden = (features if noise is None else features + noise) @ self.first
        hidden = (hidden + (context @ self.first_context)[:, None]).clip(0)
        learned = (hidden @ self.second + self.second_bias).clip(0) @ self.last
        learned = learned + (features @ (context @ self.weights)[..., None])[..., 0]
        plain = (context[:, 1:2] == 0) & (features[..., -1] == 0)
        return ~plain * learned + plain * (features @ self.for_strangers)
