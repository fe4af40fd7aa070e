"""How well a model serves some of a node's users, if it meets them as newcomers."""

import numpy as np

from newcomer.core.model import Task
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.training.validation import Questions

_MOST_PEOPLE, _MOST_SHOWN = 200, 5


def marked(scorer: Scorer, events: Profiles, task: Task, item_count: int) -> tuple[float, int]:
    """A total of squared errors or of NDCGs, and their count. It is shown the first few events."""
    events = events.take(np.arange(len(events))[:: len(events) // _MOST_PEOPLE + 1])
    if not len(events.items):
        return 0.0, 0
    shown = events.places < np.minimum(events.lengths // 2, _MOST_SHOWN)[events.people]
    if task == "ranking":
        marks = Questions.of(events, shown, np.arange(item_count)).ndcg(scorer)
    else:
        wanted = events.where(~shown)
        items, columns = np.unique(wanted.items, return_inverse=True)
        guesses = scorer.score(events.where(shown), items)[wanted.people, columns]
        marks = np.square(guesses - wanted.ratings)
    return float(marks.sum(dtype=np.float64)), len(marks)
