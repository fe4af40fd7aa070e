"""The protocol of FR-CSU's paper, section 5: cold users know a random 20% of their history.

Cold users also bring items that no warm client saw. For clicks, every rating is a click.
"""

from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.sampling import draw, draw_new_users
from newcomer.evaluation.split import Group, Split
from newcomer.training.holdout import hold_out
from newcomer.training.validation import random_share

# Table 1 has 15% to 17% of cold users, and hides 16% to 35% of the items from the warm ones.
_COLD_SHARE, _UNSEEN_SHARE, _KNOWN_SHARE = 1 / 6, 0.25, 0.2
_NEGATIVES = 99


def splits(dataset: Dataset, plan: Plan) -> list[Split]:
    if plan.split != "users" or plan.repeats:
        raise InputError(
            "the protocol fr-csu holds out random users, and asks for items that they have not met",
            "For --split time or --repeats, leave out --protocol.",
        )
    events = dataset.profiles.rated if plan.task == "rating" else _as_clicks(dataset.profiles)
    dataset = replace(dataset, profiles=events)
    users = draw_new_users(dataset, plan.cold_share or _COLD_SHARE, plan)
    listed = np.flatnonzero(~dataset.catalog.hidden)
    unseen = draw(dataset.catalog.items, listed, round(_UNSEEN_SHARE * len(listed)), plan.seed)
    holdout = hold_out(dataset, users, unseen, np.zeros(len(events.items), bool), plan.seed)

    rest, rng = holdout.rest, np.random.default_rng(plan.seed)
    cold = rest.take_users(np.arange(len(holdout.train.users), len(rest.users)))
    known = random_share(cold.profiles, _KNOWN_SHARE, rng)
    people, items = replace(cold, profiles=cold.profiles.where(known)), ~rest.catalog.hidden
    title = "Cold users, 20% of their history"
    group = Group.of("cold-users", title, people, cold.profiles.where(~known), items.nonzero()[0])
    negatives = group.never_met(np.full(len(group), _NEGATIVES), rng)
    group = replace(group, arrivals=True, negatives=negatives if plan.task == "ranking" else None)
    return [Split("fr-csu", holdout.train, rest.catalog, (group,))]


def _as_clicks(profiles: Profiles) -> Profiles:
    rated = ~np.isnan(profiles.ratings)
    opinions = np.where(rated, LIKE, profiles.opinions).astype(np.int8)
    return replace(profiles, opinions=opinions, ratings=profiles.ratings * np.nan).likes
