"""What the server's operator asks for, and the `Briefing` that it becomes after the roll call."""

import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale
from newcomer.core.table import Column, Kind, Table
from newcomer.deployment.letters import Briefing
from newcomer.deployment.replies import Introduction
from newcomer.models.federated.model import FederatedModel


@dataclass(frozen=True)
class Order:
    """`hold_out` is the share of users who only validate. The others are the flags of `fit`."""

    model: FederatedModel
    text_model: str
    scale: tuple[float, float] | None = None
    liked_from: float | None = None
    hold_out: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.hold_out < 1:
            cure = "Give a share from 0 to below 1, such as 0.1."
            raise InputError(f"--hold-out cannot be {self.hold_out:g}", cure)

    def terms(self) -> dict[str, object]:
        """By name, all that must be the same when a run resumes."""
        model = {"model": self.model.name, **self.model.model_dump(mode="json")}
        return vars(self) | model

    def briefing(self, catalogue: Dataset, nodes: Collection[Introduction]) -> Briefing:
        columns = {name: Column.of(kind, []) for name, kind in _kinds(nodes).items()}
        nobody = replace(Profiles.liking([]), attributes=Table(0, columns))
        dataset = Dataset(catalogue.catalog, nobody, scale=self._scale(nodes))
        epsilon = max((node.epsilon for node in nodes if node.epsilon), default=None)
        settings = self.model.model_dump(mode="json") | {"epsilon": epsilon}
        run, is_private = secrets.token_hex(16), all(node.epsilon for node in nodes)
        return Briefing(run, self.model.name, settings, dataset, self.hold_out, is_private)

    def _scale(self, nodes: Collection[Introduction]) -> Scale | None:
        """A node with few ratings guesses too small a scale, so the widest guess is taken."""
        guesses = [node.scale for node in nodes if node.scale and node.scale[0] < node.scale[1]]
        ends = self.scale or max(guesses, key=lambda ends: (ends[1], -ends[0]), default=None)
        if ends is None:
            if self.model.task == "rating":
                raise InputError("no node has ratings to learn from", "Leave out --task.")
            return None
        low, high = ends
        if self.liked_from is not None and not low <= self.liked_from <= high:
            cause = f"--liked-from {self.liked_from:g} is outside the scale of {low:g} to {high:g}"
            raise InputError(cause, "Give the lowest rating that is a like, or a --scale.")
        return Scale(low, high, self.liked_from)


def _kinds(nodes: Collection[Introduction]) -> dict[str, Kind]:
    """Where nodes read a column differently, the kind that it has for most users."""
    votes = Counter[tuple[str, Kind]]()
    for node in nodes:
        votes.update(dict.fromkeys(node.columns.items(), node.users))
    kinds: dict[str, Kind] = {}
    for (name, kind), _ in votes.most_common():
        kinds.setdefault(name, kind)
    return kinds
