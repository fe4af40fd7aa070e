"""How many clients each node has, and whose turn it is. They are drawn as the simulator draws."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.stored import Stored
from newcomer.federated.privacy import by_turns


@dataclass(eq=False)
class Roster(Stored):
    """`turns` counts each client's rounds. `budgets` are the nodes' ε, or None without noise.

    `weakest` is the largest ε that a node has had at any time, and infinite after one had none.
    """

    generator: dict[str, Any]
    turns: dict[str, Ints] = field(default_factory=dict)
    budgets: dict[str, float | None] = field(default_factory=dict)
    weakest: float = 0.0

    @classmethod
    def empty(cls, seed: int) -> "Roster":
        return cls(dict(np.random.default_rng(seed).bit_generator.state))

    @property
    def population(self) -> int:
        return sum(map(len, self.turns.values()))

    def enrol(self, node: str, clients: int, epsilon: float | None) -> None:
        """Clients who come late start level with the others, or they alone would be drawn."""
        if node not in self.turns or len(self.turns[node]) != clients:
            level = min((turns.min() for turns in self.turns.values() if len(turns)), default=0)
            self.turns[node] = np.full(clients, level, np.int64)
        self.budgets[node] = epsilon
        self.weakest = max(self.weakest, epsilon or np.inf)

    def draw(self, nodes: list[str], share: float) -> dict[str, tuple[int, Ints]]:
        """For each node, the place of its first client, and its clients that are drawn."""
        rng = np.random.default_rng()
        rng.bit_generator.state = self.generator
        everyone = np.concatenate([np.zeros(0, np.int64), *(self.turns[node] for node in nodes)])
        drawn = by_turns(everyone, share, rng)
        self.generator = dict(rng.bit_generator.state)
        lots, first = {}, 0
        for node in nodes:
            start, end = np.searchsorted(drawn, [first, first + len(self.turns[node])])
            lots[node] = first, drawn[start:end] - first
            self.turns[node][drawn[start:end] - first] += 1
            first += len(self.turns[node])
        return lots
