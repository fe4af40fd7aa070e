"""The five steps of a secure sum (Bonawitz et al. 2017, figure 4), and what both sides sign.

The checks are those for a server that may lie. An attempt that is given up before the fourth step
has shown nothing, so the round can be tried again, with new keys.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from newcomer.federated.deployment.messages import (
    Noise,
    Reply,
    ServerMessage,
    TaskMessage,
    ValidateMessage,
)
from newcomer.federated.models.base import CLIP
from newcomer.federated.privacy.group import Group
from newcomer.federated.privacy.masks import digest
from newcomer.federated.privacy.noise import Grid
from newcomer.federated.privacy.ring import Ring

Hex = Annotated[str, Field(pattern=r"^([0-9a-f]{2})+$", max_length=400)]
# The name of an upload's one array.
MASKED = "masked"


@dataclass(frozen=True)
class Advertise(ServerMessage):
    """Step 1. Asks for an `Advert`, for a round in which this `share` of the clients takes part."""

    task: str
    round: int
    share: float

    def subject(self, run: str, group: Group) -> str:
        return digest(run, group.digest, self.task, self.round)


class Advert(Reply):
    """New public keys. In clips, the noise that the node `needs` in the sum, or `adds` alone."""

    cipher_key: Hex
    mask_key: Hex
    needs: Noise
    adds: Noise
    signature: Hex = "00"

    def statement(self, subject: str) -> str:
        return digest("advert", subject, self.model_dump(exclude={"signature"}))


@dataclass(frozen=True)
class Deal(ServerMessage):
    """Step 2. Asks for a `Dealing` among the nodes that gave these `adverts`."""

    adverts: dict[str, dict[str, Any]]


class Dealing(Reply):
    """For each node, its shares of the seed and of the mask key: `sealed`, and as `digests`."""

    sealed: dict[str, Hex]
    digests: dict[str, tuple[Hex, Hex]]
    seed_digest: Hex


@dataclass(frozen=True, eq=False)
class Contribute(ServerMessage):
    """Step 3. Asks for the `work` as an `Upload`. `sealed` is what each dealer gave this node."""

    work: TaskMessage | ValidateMessage
    sealed: dict[str, str]
    ring: Ring


class Upload(Reply):
    """It signs the attempt, and names the dealers whose shares it `lacks`."""

    signature: Hex
    lacks: tuple[str, ...]


@dataclass(frozen=True)
class Confirm(ServerMessage):
    """Step 4. Asks for a `Confirmation` that the sum is over those who signed these `uploads`."""

    attempt: str
    uploads: dict[str, str]


class Confirmation(Reply):
    signature: Hex


@dataclass(frozen=True)
class Unmask(ServerMessage):
    """Step 5. Shows that a quorum has confirmed, and asks for a `Disclosure`."""

    attempt: str
    confirmations: dict[str, str]


class Disclosure(Reply):
    """For each dealer, a share of its seed if it is in the sum, or else of its mask key."""

    shares: dict[str, Hex]


def upload_statement(attempt: str, name: str) -> str:
    """With the name, which a server that has restarted could give to another node."""
    return digest("upload", attempt, name)


def survivors_statement(attempt: str, survivors: tuple[str, ...]) -> str:
    return digest("survivors", attempt, sorted(survivors))


@dataclass(frozen=True)
class Roster:
    """The nodes that are present as an attempt begins, and all that follows from who they are."""

    group: Group
    adverts: dict[str, Advert]

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.adverts)

    @cached_property
    def digest(self) -> str:
        return digest({name: advert.model_dump() for name, advert in self.adverts.items()})

    @property
    def noise(self) -> float:
        """The strictest budget sets it for all."""
        return max(advert.needs for advert in self.adverts.values())

    @property
    def needed(self) -> int:
        """The fewest nodes that the sum may be over."""
        return self.group.needed_for_noise(len(self.names)) if self.noise else self.group.quorum

    def part_of_noise(self, grid: Grid) -> int:
        """The deviation that each node adds, in steps."""
        return grid.deviation(self.noise, CLIP, self.group.honest(len(self.names)))

    def attempt(self, dealers: list[str], ring: Ring) -> str:
        """Masks cancel only between nodes that were told the same."""
        return digest("attempt", self.digest, sorted(dealers), vars(ring))
