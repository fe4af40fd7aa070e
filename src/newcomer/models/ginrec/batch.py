"""What one training step asks of the network, and what it hides from the graph meanwhile."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from newcomer.core.arrays import Flags, Ints
from newcomer.core.profiles import Profiles
from newcomer.graph.links import Links


class Batch(NamedTuple):
    visitors: Profiles  # People who are not in the graph.
    people: Ints  # People who are, as nodes.
    items: Ints
    loss: Callable[[Tensor, Tensor], Tensor]  # Of e* of the visitors then people, and of the items.
    keep: Callable[[Links], Flags]  # Which links the graph has in this step.
    arrivals: Ints  # Items taken for new, as nodes. They have no identity and are in no degree.
    like_counts: Ints  # Each item's number of likes in this step.
