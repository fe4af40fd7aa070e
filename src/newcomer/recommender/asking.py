"""Which item to ask a newcomer about next."""

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.recommender.digest import Digest
from newcomer.training.ranking import rank

_NOTHING_TO_LEARN = 1e-9
_ITEMS_TO_COVER = 500


def next_question(digest: Digest, person: Profiles, skipped: Ints, items: Ints) -> int | None:
    """One of `items` that has not been asked about, or None if there is none."""
    asked = np.union1d(person.items, skipped)
    items = np.setdiff1d(items, asked, assume_unique=True)
    if not len(items):
        return None
    is_like = person.opinions == LIKE
    liked, disliked = np.unique(person.items[is_like]), np.unique(person.items[~is_like])
    gains = digest.panel.gains(items, liked, disliked, np.setdiff1d(skipped, person.items))
    if gains.max() > _NOTHING_TO_LEARN:
        return int(items[gains.argmax()])
    return _most_typical(digest, person, asked, items)


def _most_typical(digest: Digest, person: Profiles, asked: Ints, items: Ints) -> int:
    """Of the model's best items, the one that is most like those which no question was like."""
    (best,), _ = rank(digest.scorer, person, items, _ITEMS_TO_COVER)
    traits = digest.traits[best]
    covered = (digest.traits[asked] @ traits.T).toarray().max(axis=0, initial=0)
    likeness = (traits @ traits.T).toarray()
    return int(best[(likeness - covered).clip(0).sum(axis=1).round(4).argmax()])
