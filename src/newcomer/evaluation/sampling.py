"""Drawing the users and items to hold out."""

import numpy as np

from newcomer.core.arrays import Flags, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.ids import Ids
from newcomer.evaluation.histories import counts_of, is_click
from newcomer.evaluation.plan import Plan
from newcomer.training.holdout import lottery

_FEWEST_USERS = 5


def draw(ids: Ids, among: Ints, count: int, seed: int) -> Flags:
    order = lottery(ids, seed)
    drawn = np.zeros(len(ids), bool)
    drawn[order[np.isin(order, among)][:count]] = True
    return drawn


def active_users(dataset: Dataset, plan: Plan) -> Ints:
    """Those who have something to find. Guests are only ever trained on."""
    clicks = counts_of(dataset.profiles, is_click(dataset.profiles, plan.task))
    active = np.intersect1d(np.flatnonzero(clicks), dataset.named_users())
    if len(active) < _FEWEST_USERS:
        what = "ratings" if plan.task == "rating" else "likes"
        raise InputError(
            f"the data is too small to split: the number of users with {what} is {len(active)}",
            f"Give the {what} of at least {_FEWEST_USERS} users; a few hundred tell models apart.",
        )
    return active


def draw_new_users(dataset: Dataset, share: float, plan: Plan) -> Flags:
    """That share of the active users, but at least one, and never all."""
    active = active_users(dataset, plan)
    count = min(max(round(share * len(active)), 1), len(active) - 1)
    return draw(dataset.users, active, count, plan.seed)
