"""What a protocol makes of the data: something to fit on, and groups of people to ask about."""

from dataclasses import dataclass, replace

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import Catalog
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.ids import Ids
from newcomer.core.profiles import Profiles


@dataclass(frozen=True)
class Group:
    """People of one kind: what is shown of each, what is wanted, and the ascending candidates.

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

    def never_met(self, counts: Ints, rng: np.random.Generator) -> Profiles:
        """For each person, so many random candidates that are neither shown nor wanted."""
        rows = []
        for person, count in enumerate(counts.tolist()):
            met = np.concatenate(
                [
                    part.items[part.starts[person] : part.starts[person + 1]]
                    for part in (self.shown, self.wanted)
                ]
            )
            drawn = rng.choice(self.items, min(count + len(met), len(self.items)), replace=False)
            rows.append(drawn[~np.isin(drawn, met)][:count])
        return Profiles.liking(rows)


@dataclass(frozen=True)
class Split:
    """Each model is fitted once for a split. `catalog` is the one of `train`, then the new items.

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
