"""A task that every client is asked once, for a model that learns from a few sums."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from newcomer.core.arrays import Floats
from newcomer.core.profiles import Profiles


@dataclass(frozen=True)
class SumTask(ABC):
    """It spends this `share` of the budget, as measured by one over the noise's variance."""

    share: float

    @abstractmethod
    def shapes(self, given: Mapping[str, Floats]) -> dict[str, tuple[int, ...]]:
        """Of the sum. Raises `ValueError` if the server should not have `given` this."""

    @abstractmethod
    def total(self, given: Mapping[str, Floats], profiles: Profiles) -> dict[str, Floats]:
        """Over these users. Whatever is given, one user's whole vector has length 1 at most."""
