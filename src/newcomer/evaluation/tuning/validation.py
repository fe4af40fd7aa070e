"""What trials are scored on. It holds nothing that `evaluate` tests on."""

from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset
from newcomer.core.ids import Ids
from newcomer.core.model import Model
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import Group, Split

_MOST_PEOPLE = 2000


def validation_split(dataset: Dataset, plan: Plan, model: Model) -> Split:
    """What `evaluate` would train on, split once more in the same way."""
    [test] = make_splits(dataset, plan)
    # With the same lottery, the next users drawn would be those whose histories were just cut.
    [split] = make_splits(test.train, plan.model_copy(update={"seed": plan.seed ^ 0x9E3779B9}))
    groups = [group for group in split.groups if group]
    fair = [group for group in groups if model.places_new_items or not group.arrivals]
    return replace(split, groups=tuple(map(_thinned, fair or groups)))


def _thinned(group: Group) -> Group:
    """People come in random order, so the first few are a fair sample."""
    first = np.arange(min(len(group), _MOST_PEOPLE))
    users = Ids(tuple(group.users.take(first)))
    return replace(
        group, users=users, shown=group.shown.take(first), wanted=group.wanted.take(first)
    )
