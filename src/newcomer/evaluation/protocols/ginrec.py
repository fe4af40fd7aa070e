"""The protocol of GInRec's paper, section 5: new users reveal a random 80% of their likes.

Like the paper, it knows likes alone: no dislikes, and no attributes of users.
"""

from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.table import Table
from newcomer.evaluation.histories import REVEALED_SHARE, unsorted
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.sampling import draw_new_users
from newcomer.evaluation.split import Group, Split
from newcomer.training.holdout import hold_out
from newcomer.training.validation import random_share

_SCENARIOS = (0.1, 0.9)
_NEGATIVES_PER_LIKE = 5


def splits(dataset: Dataset, plan: Plan) -> list[Split]:
    if plan.task != "ranking" or plan.split != "users" or plan.repeats:
        raise InputError(
            "the protocol ginrec ranks unseen items for new users, and does nothing else",
            "For --task rating, --split time or --repeats, leave out --protocol.",
        )
    likes = replace(dataset.profiles.likes, attributes=Table(len(dataset.users)))
    dataset = unsorted(replace(dataset, profiles=likes), plan.seed)
    shares = (plan.cold_share,) if plan.cold_share else _SCENARIOS
    return [_scenario(dataset, share, plan) for share in shares]


def _scenario(dataset: Dataset, share: float, plan: Plan) -> Split:
    no_items = np.zeros(len(dataset.catalog), bool)
    no_events = np.zeros(len(dataset.profiles.items), bool)
    users = draw_new_users(dataset, share, plan)
    holdout = hold_out(dataset, users, no_items, no_events, plan.seed)
    train, rest = holdout.train, holdout.rest

    rng = np.random.default_rng(plan.seed)
    revealed = random_share(rest.profiles, REVEALED_SHARE, rng)
    shown, hidden = rest.profiles.where(revealed), rest.profiles.where(~revealed)
    wanted = hidden.where(shown.lengths[hidden.people] > 0)
    percent, items = f"{100 * share:g}%", np.flatnonzero(~train.catalog.hidden)
    name, title = f"{percent}-new-users", f"When {percent} of users are new"
    group = Group.of(name, title, replace(rest, profiles=shown), wanted, items)
    refit = replace(train, profiles=train.profiles.followed_by(shown), users=rest.users)
    negatives = group.never_met(_NEGATIVES_PER_LIKE * group.wanted.lengths, rng)
    group = replace(group, sample=group.wanted.followed_by(negatives))
    return Split(name, train, train.catalog, (group,), refit)
