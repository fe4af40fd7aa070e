"""Users kept out of training, to tell when to stop."""

from dataclasses import dataclass

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.training.metrics import hits, ndcg
from newcomer.training.ranking import rank

_K = 20
_SHARE, _FEWEST, _MOST = 0.1, 20, 500


@dataclass(frozen=True)
class Questions:
    """What is shown of each person, the likes to find, and the ascending items to look among."""

    shown: Profiles
    wanted: Profiles
    items: Ints

    @classmethod
    def of(cls, likes: Profiles, shown: Flags, items: Ints) -> "Questions":
        """Show the flagged likes and ask for the others. Drops people with nothing to find."""
        wanted = likes.where(~shown & np.isin(likes.items, items))
        asked = np.flatnonzero(wanted.lengths)
        return cls(likes.where(shown).take(asked), wanted.take(asked), items)

    def ndcg(self, scorer: Scorer) -> Floats:
        lists, _ = rank(scorer, self.shown, self.items, _K)
        return ndcg(hits(lists, self.wanted), self.wanted.lengths, _K)


def set_users_aside(dataset: Dataset, rng: np.random.Generator) -> tuple[Dataset, Profiles | None]:
    """The data to train on and the likes of the others, if enough users can be spared."""
    likes = dataset.profiles.likes
    eligible = np.flatnonzero(likes.lengths >= 2)
    count = min(int(len(eligible) * _SHARE), _MOST)
    if count < _FEWEST:
        return dataset, None
    aside = np.sort(rng.choice(eligible, count, replace=False))
    return dataset.take_users(np.setdiff1d(np.arange(len(likes)), aside)), likes.take(aside)


def random_share(profiles: Profiles, share: float, rng: np.random.Generator) -> Flags:
    """Flag a random `share` of each person's events, rounded down."""
    counts = (profiles.lengths * share).astype(np.int64)
    return random_places(profiles, rng) < counts[profiles.people]


def random_places(profiles: Profiles, rng: np.random.Generator) -> Ints:
    """Each event's place if every history were shuffled."""
    people = profiles.people
    places = np.empty(len(people), np.int64)
    places[np.argsort(people << 32 | rng.integers(2**32, size=len(people)))] = profiles.places
    return places
