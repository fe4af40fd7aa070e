"""How to split the data, and what comes of it: data to train on, and groups of test users."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from newcomer.core.arrays import Ints, Mask
from newcomer.core.catalog import Catalog, Ids
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import InputError
from newcomer.core.model import Task
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE


class EvaluationConfig(BaseModel):
    """Without a `cold_share`, the protocol chooses. Models are compared at the first `k`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    task: Task = "ranking"
    protocol: str = "cold"
    split: Literal["users", "time"] = "users"
    cold_share: float | None = Field(None, gt=0, lt=1)
    repeats: bool = False
    seed: int = Field(0, ge=0, lt=2**32)
    k: tuple[Annotated[int, Field(ge=1, lt=2**31)], ...] = Field((20,), min_length=1)

    @classmethod
    def of(cls, **choices: object) -> "EvaluationConfig":
        try:
            config = cls.model_validate(choices)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise InputError(f"{option} cannot be {first['input']!r}", f"{first['msg']}.") from None
        if config.protocol == "replay" and config.task != "ranking":
            cure = "For --task rating, leave out --protocol and give --split time."
            raise InputError("the protocol replay tests lists, not ratings", cure)
        return config

    @property
    def headline(self) -> str:
        """The metric by which a model is chosen."""
        return "rmse" if self.task == "rating" else f"ndcg@{self.k[0]}"


@dataclass(frozen=True)
class Group:
    """Test users of one kind: what is shown of each, what is wanted, and the ascending candidates.

    Everyone here wants something. `clicks` is set where all show that many. With `arrivals`,
    the new items are added first. With `sample`, each person's few candidates for I-NDCG.
    With `negatives`, the few items that each of a person's wanted ones is ranked against.
    """

    name: str
    title: str
    users: Ids
    shown: Profiles
    wanted: Profiles
    items: Ints
    clicks: int | None = None
    arrivals: bool = False
    sample: Profiles | None = None
    negatives: Profiles | None = None

    def __len__(self) -> int:
        return len(self.users)

    @property
    def candidate_counts(self) -> Ints:
        return np.full(len(self), len(self.items))

    @property
    def wants_only_new(self) -> bool:
        """Whether only new items are hits. A group with `arrivals` may want old ones too."""
        return self.name.startswith("new-items")

    @classmethod
    def of(cls, name: str, title: str, people: Dataset, wanted: Profiles, items: Ints) -> "Group":
        """Those of `people` who want one of the `items`. Their profiles are what is shown."""
        wanted = wanted.where(np.isin(wanted.items, items))
        asked = np.flatnonzero(wanted.lengths)
        chosen = people.take_users(asked)
        users = Ids(tuple(user.removeprefix(GUEST) for user in chosen.users))
        return cls(name, title, users, chosen.profiles, wanted.take(asked), items)


@dataclass(frozen=True)
class Split:
    """Each model is fitted once for a split. `catalog` is the one of `train`, then the new items.

    It is then tested on the `groups` in their order, so those with `arrivals` come last.
    A transductive model is fitted on `refit` instead, where there is one.
    """

    name: str
    train: Dataset
    catalog: Catalog
    groups: tuple[Group, ...]
    refit: Dataset | None = None

    def arrivals(self) -> tuple[Dataset, Ints]:
        """What `Scorer.updated` takes, to bring the new items in as `add` does."""
        new = np.arange(len(self.train.catalog), len(self.catalog))
        return replace(self.train, catalog=self.catalog), new


def as_products(dataset: Dataset) -> Dataset:
    """Each product's first variant stands for all, since a served list has only one of them."""
    catalog, profiles = dataset.catalog, dataset.profiles
    if (firsts := catalog.products()) is None:
        return dataset
    hidden = np.ones(len(catalog), bool)
    hidden[firsts[~catalog.hidden]] = False
    profiles = profiles.with_items(firsts[profiles.items].astype(np.int32))
    return replace(dataset, catalog=replace(catalog, hidden=hidden), profiles=profiles)


def without_repeats(profiles: Profiles, events: Mask) -> Mask:
    """Of the flagged events, each person's first with each item."""
    flagged = np.flatnonzero(events)
    _, first = np.unique(pairs_of(profiles)[flagged], return_index=True)
    chosen = np.zeros(len(events), bool)
    chosen[flagged[first]] = True
    return chosen


def answers(shown: Profiles, later: Profiles, config: EvaluationConfig) -> Profiles:
    """What the later events ask a model to find. Only with `repeats` may it have been shown."""
    if not config.repeats:
        wanted = later.rated if config.task == "rating" else later.likes
        return wanted.where(~np.isin(pairs_of(wanted), pairs_of(shown)))
    latest = shown.distinct()
    order = np.argsort(pairs_of(latest))
    again = np.flatnonzero(np.isin(pairs_of(later), pairs_of(latest)))
    before = order[np.searchsorted(pairs_of(latest)[order], pairs_of(later)[again])]
    counted = np.ones(len(later.items), bool)
    # A second row with the same time is the same purchase, and what was not liked is never listed.
    counted[again] = (later.times[again] != latest.times[before]) & (
        latest.opinions[before] == LIKE
    )
    return later.where(counted).likes


def pairs_of(profiles: Profiles) -> Ints:
    return profiles.people << 32 | profiles.items
