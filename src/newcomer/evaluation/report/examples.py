"""A few people's lists, to see what the figures mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from newcomer.core.ids import MISSING
from newcomer.core.scale import LIKE
from newcomer.evaluation.choice import at_chance
from newcomer.evaluation.split import Group, Split
from newcomer.evaluation.study import Study

_LENGTH = 5
_GROUPS = ("new-users-1", "new-users-3", "new-users-10", "new-items")


class Example(NamedTuple):
    """Each list has titles, and whether the person went on to like each."""

    group: str
    liked: list[str]
    more_liked: int
    lists: dict[str, list[tuple[str, bool]]]
    at_chance: list[str]


def examples(study: Study) -> Iterator[Example]:
    """The people are drawn by lot, without a look at how well they were served."""
    if study.plan.task != "ranking":
        return
    rng = np.random.default_rng(study.plan.seed)
    asked = [(split, group) for split in study.splits for group in split.groups if group]
    for split, group in [pair for pair in asked if pair[1].name in _GROUPS] or asked[:3]:
        yield _example(study, split, group, int(rng.integers(len(group))))


def _example(study: Study, split: Split, group: Group, person: int) -> Example:
    def title(item: int) -> str:
        return split.catalog.title(item) or split.catalog.items[item]

    shown, wanted = (part.take(np.array([person])) for part in (group.shown, group.wanted))
    liked = list(dict.fromkeys(shown.items[shown.opinions == LIKE]))
    lists = {
        label: [(title(i), i in wanted.items) for i in o.lists[person, :_LENGTH] if i != MISSING]
        for label, o in study.outcomes(group).items()
        if o.lists is not None
    }
    latest = [title(item) for item in liked[-_LENGTH:]]
    return Example(group.title, latest, len(liked) - len(latest), lists, at_chance(study, group))
