"""The default protocol: new users click by click, known users, and new items, each apart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, warn
from newcomer.evaluation import histories
from newcomer.evaluation.plan import Plan
from newcomer.evaluation.sampling import active_users, draw, draw_new_users
from newcomer.evaluation.split import Group, Split
from newcomer.training.holdout import Holdout, hold_out

CLICKS = (0, 1, 3, 5, 10)
_COLD_SHARE, _NEW_ITEM_SHARE = 0.2, 0.1
# Of the users who are trained on, this share lose the end of their history, to be asked about it.
_KNOWN_SHARE = 0.25


def splits(dataset: Dataset, plan: Plan) -> list[Split]:
    if plan.task == "rating" and plan.repeats:
        raise InputError("repeats only apply to ranking", "Leave out --repeats or --task rating.")
    divide = _by_time if plan.split == "time" else _by_users
    holdout = divide(histories.unsorted(dataset, plan.seed), plan.cold_share or _COLD_SHARE, plan)
    catalog = holdout.rest.catalog
    listed = np.flatnonzero(~catalog.hidden)
    old, new = np.split(listed, [np.searchsorted(listed, len(holdout.train.catalog))])
    groups = (*_new_users(holdout, old, plan), *_known_users(holdout, old, new, plan))
    return [Split("cold", holdout.train, catalog, groups)]


def _by_users(dataset: Dataset, share: float, plan: Plan) -> Holdout:
    profiles, catalog = dataset.profiles, dataset.catalog
    users = draw_new_users(dataset, share, plan)
    listed = np.flatnonzero(~catalog.hidden)
    items = draw(catalog.items, listed, round(_NEW_ITEM_SHARE * len(listed)), plan.seed)

    clicks = histories.is_click(profiles, plan.task) & ~items[profiles.items]
    counted = histories.firsts(profiles, clicks)
    kept = histories.revealed_counts(histories.counts_of(profiles, counted))
    others = np.setdiff1d(dataset.named_users(), np.flatnonzero(users | (kept == 0)))
    asked = draw(dataset.users, others, round(_KNOWN_SHARE * len(others)), plan.seed)
    late = asked[profiles.people] & ~histories.through(profiles, counted, kept)
    return hold_out(dataset, users, items, late, plan.seed)


def _by_time(dataset: Dataset, share: float, plan: Plan) -> Holdout:
    """The last `share` of the events are the future. Whatever has no past is new."""
    active_users(dataset, plan)
    untimed = np.isnan(dataset.profiles.times)
    profiles = dataset.profiles.where(~untimed)
    moments = np.unique(profiles.times)
    if len(moments) < 2:
        lack = "all have the same time" if len(moments) else "have no timestamps"
        cure = "Give a timestamp column, or name it with --column, or use --split users."
        raise InputError(f"the data cannot be split by time: the interactions {lack}", cure)
    if untimed.any():
        warn(f"The split by time leaves out rows with no timestamp: {untimed.sum():,}.")
    last = min(np.quantile(profiles.times, 1 - share, method="lower"), moments[-2])
    future = profiles.times > last
    users = histories.counts_of(profiles, ~future) == 0
    items = np.bincount(profiles.items[~future], minlength=len(dataset.catalog)) == 0
    return hold_out(replace(dataset, profiles=profiles), users, items, future, plan.seed)


def _new_users(holdout: Holdout, old: Ints, plan: Plan) -> Iterator[Group]:
    named = holdout.rest.named_users()
    people = holdout.rest.take_users(named[named >= len(holdout.train.users)])
    events = people.profiles.where(people.profiles.items < len(holdout.train.catalog))
    clicks = histories.is_click(events, plan.task)
    counted = histories.firsts(events, clicks)
    totals = histories.counts_of(events, counted)

    def group(name: str, title: str, counts: Ints, *, only_clicks: bool) -> Group:
        early = histories.through(events, counted, counts)
        shown = events.where(early & clicks if only_clicks else early)
        wanted = histories.answers(shown, events.where(~early), plan)
        # A history too short to reveal any of belongs to the group with no clicks alone.
        wanted = wanted.where(only_clicks | (counts[wanted.people] > 0))
        return Group.of(name, title, replace(people, profiles=shown), wanted, old)

    unit = "rating" if plan.task == "rating" else "click"
    for count in CLICKS:
        title = f"New users, {count or 'no'} {unit}{'' if count == 1 else 's'}"
        made = group(f"new-users-{count}", title, np.full_like(totals, count), only_clicks=True)
        yield replace(made, clicks=count)
    most = histories.revealed_counts(totals)
    yield group("new-users-80%", "New users, 80% of their history", most, only_clicks=False)


def _known_users(holdout: Holdout, old: Ints, new: Ints, plan: Plan) -> Iterator[Group]:
    named = holdout.rest.named_users()
    known = named[named < len(holdout.train.users)]
    people = holdout.train.take_users(known)
    wanted = histories.answers(people.profiles, holdout.rest.profiles.take(known), plan)
    yield Group.of("known-users", "Known users", people, wanted, old)

    title = "New items" if plan.task == "rating" else "New items, among themselves"
    alone = replace(Group.of("new-items", title, people, wanted, new), arrivals=True)
    yield alone
    if plan.task == "ranking":
        title = "New items, competing with old ones"
        yield replace(alone, name="new-items-vs-old", title=title, items=np.append(old, new))
