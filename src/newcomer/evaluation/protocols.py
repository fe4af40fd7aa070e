"""The protocols: which users, items and events are held out, and the groups that they form."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from, warn
from newcomer.core.model import Task
from newcomer.core.profiles import Profiles
from newcomer.core.scale import LIKE
from newcomer.core.times import are_past_dates
from newcomer.evaluation.replay import make_replay
from newcomer.evaluation.split import (
    EvaluationConfig,
    Group,
    Split,
    answers,
    as_products,
    without_repeats,
)
from newcomer.models.registry import DEFAULTS
from newcomer.training.holdout import Holdout, hash_order, hold_out
from newcomer.training.splits import cut_histories

_FEWEST_USERS = 5
_CLICKS, _SHOWN_SHARE = (0, 1, 3, 5, 10), 0.8
_COLD_SHARE, _NEW_ITEM_SHARE = 0.2, 0.1
# Of the users who are trained on, this share lose the end of their history, to be tested on it.
_KNOWN_SHARE = 0.25
_GINREC_COLD_SHARES, _GINREC_NEGATIVES_PER_LIKE = (0.1, 0.9), 5
# FR-CSU's table 1 has 15% to 17% of cold users, and hides 16% to 35% of the items from the others.
_FR_CSU_COLD_SHARE, _FR_CSU_NEW_ITEM_SHARE = 1 / 6, 0.25
_FR_CSU_SHOWN_SHARE, _FR_CSU_NEGATIVES = 0.2, 99
_SORTED_SHARE, _FEWEST_TIES = 0.95, 100


class EvaluationProtocol(NamedTuple):
    """A way to split the data, with its own default list lengths and, if it has any, models.

    Its `baselines` are tried beside whichever models are named.
    """

    splits: Callable[[Dataset, EvaluationConfig], list[Split]]
    k: tuple[int, ...] = (20,)
    models: tuple[str, ...] = ()
    baselines: tuple[str, ...] = ()


def find_protocol(name: str) -> EvaluationProtocol:
    protocols = {
        "cold": EvaluationProtocol(_cold),
        "replay": EvaluationProtocol(
            _replay, models=(DEFAULTS["ranking"],), baselines=("trending", "session-knn")
        ),
        "ginrec": EvaluationProtocol(_ginrec),
        "fr-csu": EvaluationProtocol(_fr_csu, (10, 20, 50), ("fr-csu", "fedmf", "als")),
    }
    if name not in protocols:
        raise InputError(f"there is no protocol named {name!r}", choose_from(name, protocols))
    return protocols[name]


def make_splits(dataset: Dataset, config: EvaluationConfig) -> list[Split]:
    if config.task == "rating" and np.isnan(dataset.profiles.ratings).all():
        cure = "Add a `rating` column, name yours with --column rating=NAME, or leave out --task."
        raise InputError("the data has no ratings to predict", cure)
    dataset = as_products(dataset) if config.task == "ranking" else dataset
    splits = find_protocol(config.protocol).splits(dataset, config)
    if not any(group for split in splits for group in split.groups):
        raise InputError(
            "the data is too small to split: nothing that was held out is left to find",
            "Give more interactions, with items that several users share.",
        )
    return splits


def _cold(dataset: Dataset, config: EvaluationConfig) -> list[Split]:
    """The default: new users click by click, known users, and new items, each apart."""
    if config.task == "rating" and config.repeats:
        raise InputError("repeats only apply to ranking", "Leave out --repeats or --task rating.")
    divide = _by_time if config.split == "time" else _by_users
    holdout = divide(_shuffle_sorted_rows(dataset, config.seed), config)
    catalog = holdout.rest.catalog
    listed = np.flatnonzero(~catalog.hidden)
    old, new = np.split(listed, [np.searchsorted(listed, len(holdout.train.catalog))])
    groups = (*_new_users(holdout, old, config), *_known_users(holdout, old, new, config))
    return [Split("cold", holdout.train, catalog, groups)]


def _by_users(dataset: Dataset, config: EvaluationConfig) -> Holdout:
    profiles = dataset.profiles
    users = _draw_users(dataset, config.cold_share or _COLD_SHARE, config)
    items = _draw_items(dataset, _NEW_ITEM_SHARE, config)
    clicks = _is_click(profiles, config.task) & ~items[profiles.items]
    early = cut_histories(profiles, _SHOWN_SHARE, counted=without_repeats(profiles, clicks))
    others = np.intersect1d(dataset.named_users(), profiles.people[early & ~users[profiles.people]])
    tested = _draw(dataset.users, others, round(_KNOWN_SHARE * len(others)), config.seed)
    return hold_out(dataset, users, items, tested[profiles.people] & ~early, config.seed)


def _by_time(dataset: Dataset, config: EvaluationConfig) -> Holdout:
    """Whatever has no past is new."""
    dataset, last = _timed(dataset, config, "use --split users")
    return _after(dataset, last, _first_times(dataset) > last, config)


def _timed(dataset: Dataset, config: EvaluationConfig, instead: str) -> tuple[Dataset, float]:
    """The events that have a time, and the time after which the last `cold_share` of them come."""
    _active_users(dataset, config)
    untimed = np.isnan(dataset.profiles.times)
    profiles = dataset.profiles.where(~untimed)
    moments = np.unique(profiles.times)
    if len(moments) < 2:
        lack = "all have the same time" if len(moments) else "have no timestamps"
        cure = f"Give a timestamp column, or name it with --column, or {instead}."
        raise InputError(f"the data cannot be split by time: the interactions {lack}", cure)
    if untimed.any():
        warn(f"The split by time leaves out rows with no timestamp: {untimed.sum():,}.")
    share = config.cold_share or _COLD_SHARE
    last = min(np.quantile(profiles.times, 1 - share, method="lower"), moments[-2])
    return replace(dataset, profiles=profiles), float(last)


def _first_times(dataset: Dataset) -> Floats:
    """When each item had its first event, or infinity."""
    times = np.full(len(dataset.catalog), np.inf)
    np.minimum.at(times, dataset.profiles.items, dataset.profiles.times)
    return times


def _after(dataset: Dataset, last: float, new_items: Mask, config: EvaluationConfig) -> Holdout:
    future = dataset.profiles.times > last
    users = dataset.profiles.where(~future).lengths == 0
    return hold_out(dataset, users, new_items, future, config.seed)


def _replay(dataset: Dataset, config: EvaluationConfig) -> list[Split]:
    """An item arrives at its `listed_at`, or else with its first event.

    Were it to come just before that event, every item with no events would be a sure hit.
    """
    dataset = _shuffle_sorted_rows(dataset, config.seed)
    dataset, last = _timed(dataset, config, "leave out --protocol")
    if not are_past_dates(np.array(last)):
        raise InputError(
            "a replay needs dates, to find visits and days, and these times only give an order",
            "Give dates or seconds since 1970, or leave out --protocol and give --split time.",
        )
    first, catalog = _first_times(dataset), dataset.catalog
    # A listing that is dated after the item's first event would tell of the future.
    catalog = replace(catalog, listed_at=np.minimum(catalog.listing_times(), first))
    arrivals = np.fmin(catalog.listed_at, first)
    holdout = _after(replace(dataset, catalog=catalog), last, arrivals > last, config)
    train, rest = holdout.train, holdout.rest
    new = catalog.items.find(rest.catalog.items.names[len(train.catalog) :])
    return [make_replay(train, rest, arrivals[new], rest.named_users(), config)]


def _new_users(holdout: Holdout, old: Ints, config: EvaluationConfig) -> Iterator[Group]:
    named = holdout.rest.named_users()
    people = holdout.rest.take_users(named[named >= len(holdout.train.users)])
    events = people.profiles.where(people.profiles.items < len(holdout.train.catalog))
    clicks = _is_click(events, config.task)
    counted = without_repeats(events, clicks)
    unit = "rating" if config.task == "rating" else "click"
    for count in _CLICKS:
        early = cut_histories(events, count, counted=counted)
        shown = replace(people, profiles=events.where(early & clicks))
        wanted = answers(shown.profiles, events.where(~early), config)
        title = f"New users, {count or 'no'} {unit}{'' if count == 1 else 's'}"
        yield replace(Group.of(f"new-users-{count}", title, shown, wanted, old), clicks=count)

    early = cut_histories(events, _SHOWN_SHARE, counted=counted)
    shown = replace(people, profiles=events.where(early))
    wanted = answers(shown.profiles, events.where(~early), config)
    # A history too short to show any of belongs to the group with no clicks alone.
    wanted = wanted.where(shown.profiles.lengths[wanted.people] > 0)
    yield Group.of("new-users-80%", "New users, 80% of their history", shown, wanted, old)


def _known_users(
    holdout: Holdout, old: Ints, new: Ints, config: EvaluationConfig
) -> Iterator[Group]:
    named = holdout.rest.named_users()
    known = named[named < len(holdout.train.users)]
    people = holdout.train.take_users(known)
    wanted = answers(people.profiles, holdout.rest.profiles.take(known), config)
    yield Group.of("known-users", "Known users", people, wanted, old)

    title = "New items" if config.task == "rating" else "New items, among themselves"
    alone = replace(Group.of("new-items", title, people, wanted, new), arrivals=True)
    yield alone
    if config.task == "ranking":
        title = "New items, competing with old ones"
        yield replace(alone, name="new-items-vs-old", title=title, items=np.append(old, new))


def _ginrec(dataset: Dataset, config: EvaluationConfig) -> list[Split]:
    """Section 5 of GInRec's paper: new users show a random 80% of their likes.

    Like the paper, it knows likes alone: no dislikes, and no attributes of users.
    """
    if config.task != "ranking" or config.split != "users" or config.repeats:
        raise InputError(
            "the protocol ginrec ranks unseen items for new users, and does nothing else",
            "For --task rating, --split time or --repeats, leave out --protocol.",
        )
    likes = replace(dataset.profiles.likes, attributes=Table(len(dataset.users)))
    dataset = _shuffle_sorted_rows(replace(dataset, profiles=likes), config.seed)
    shares = (config.cold_share,) if config.cold_share else _GINREC_COLD_SHARES
    return [_ginrec_scenario(dataset, share, config) for share in shares]


def _ginrec_scenario(dataset: Dataset, share: float, config: EvaluationConfig) -> Split:
    holdout = _hold_out_at_random(dataset, share, 0, config)
    train, rest, rng = holdout.train, holdout.rest, np.random.default_rng(config.seed)
    early = cut_histories(rest.profiles, _SHOWN_SHARE, rng=rng)
    shown, hidden = rest.profiles.where(early), rest.profiles.where(~early)
    wanted = hidden.where(shown.lengths[hidden.people] > 0)
    percent, items = f"{100 * share:g}%", np.flatnonzero(~train.catalog.hidden)
    name, title = f"{percent}-new-users", f"When {percent} of users are new"
    group = Group.of(name, title, replace(rest, profiles=shown), wanted, items)
    refit = replace(train, profiles=train.profiles.followed_by(shown), users=rest.users)
    negatives = _sample_negatives(group, _GINREC_NEGATIVES_PER_LIKE * group.wanted.lengths, rng)
    group = replace(group, sample=group.wanted.followed_by(negatives))
    return Split(name, train, train.catalog, (group,), refit)


def _fr_csu(dataset: Dataset, config: EvaluationConfig) -> list[Split]:
    """Section 5 of FR-CSU's paper: cold users show a random 20% of their history.

    They also bring items that no warm user saw. For lists, every rating is a click.
    """
    if config.split != "users" or config.repeats:
        raise InputError(
            "the protocol fr-csu holds out random users, and tests on unseen items",
            "For --split time or --repeats, leave out --protocol.",
        )
    events = dataset.profiles.rated if config.task == "rating" else _as_clicks(dataset.profiles)
    dataset, share = replace(dataset, profiles=events), config.cold_share or _FR_CSU_COLD_SHARE
    holdout = _hold_out_at_random(dataset, share, _FR_CSU_NEW_ITEM_SHARE, config)
    rest, rng = holdout.rest, np.random.default_rng(config.seed)
    cold = rest.take_users(np.arange(len(holdout.train.users), len(rest.users)))
    known = cut_histories(cold.profiles, _FR_CSU_SHOWN_SHARE, rng=rng)
    people, items = replace(cold, profiles=cold.profiles.where(known)), ~rest.catalog.hidden
    title = "Cold users, 20% of their history"
    group = Group.of("cold-users", title, people, cold.profiles.where(~known), items.nonzero()[0])
    negatives = _sample_negatives(group, np.full(len(group), _FR_CSU_NEGATIVES), rng)
    group = replace(group, arrivals=True, negatives=negatives if config.task == "ranking" else None)
    return [Split("fr-csu", holdout.train, rest.catalog, (group,))]


def _as_clicks(profiles: Profiles) -> Profiles:
    rated = ~np.isnan(profiles.ratings)
    opinions = np.where(rated, LIKE, profiles.opinions).astype(np.int8)
    return replace(profiles, opinions=opinions, ratings=profiles.ratings * np.nan).likes


def _hold_out_at_random(
    dataset: Dataset, users: float, items: float, config: EvaluationConfig
) -> Holdout:
    """Those shares of the users and of the items, and no other events."""
    drawn = _draw_users(dataset, users, config), _draw_items(dataset, items, config)
    return hold_out(dataset, *drawn, np.zeros(len(dataset.profiles.items), bool), config.seed)


def _draw_users(dataset: Dataset, share: float, config: EvaluationConfig) -> Mask:
    """That share of the active users, but at least one, and never all."""
    active = _active_users(dataset, config)
    count = min(max(round(share * len(active)), 1), len(active) - 1)
    return _draw(dataset.users, active, count, config.seed)


def _draw_items(dataset: Dataset, share: float, config: EvaluationConfig) -> Mask:
    listed = np.flatnonzero(~dataset.catalog.hidden)
    return _draw(dataset.catalog.items, listed, round(share * len(listed)), config.seed)


def _draw(ids: Ids, among: Ints, count: int, seed: int) -> Mask:
    order = hash_order(ids, seed)
    drawn = np.zeros(len(ids), bool)
    drawn[order[np.isin(order, among)][:count]] = True
    return drawn


def _active_users(dataset: Dataset, config: EvaluationConfig) -> Ints:
    """Those who have something to find. Guests are only ever trained on."""
    clickers = dataset.profiles.people[_is_click(dataset.profiles, config.task)]
    active = np.intersect1d(clickers, dataset.named_users())
    if len(active) < _FEWEST_USERS:
        what = "ratings" if config.task == "rating" else "likes"
        raise InputError(
            f"the data is too small to split: the number of users with {what} is {len(active)}",
            f"Give the {what} of at least {_FEWEST_USERS} users; a few hundred tell models apart.",
        )
    return active


def _sample_negatives(group: Group, counts: Ints, rng: np.random.Generator) -> Profiles:
    """For each user, so many random candidates that are neither shown nor wanted."""
    both, rows = group.shown.followed_by(group.wanted), []
    for seen, count in zip(np.split(both.items, both.starts[1:]), counts.tolist(), strict=False):
        drawn = rng.choice(group.items, min(count + len(seen), len(group.items)), replace=False)
        rows.append(drawn[~np.isin(drawn, seen)][:count])
    return Profiles.liking(rows)


def _is_click(profiles: Profiles, task: Task) -> Mask:
    """The events that a task counts: likes, or ratings."""
    clicks: Mask = ~np.isnan(profiles.ratings) if task == "rating" else profiles.opinions == LIKE
    return clicks


def _shuffle_sorted_rows(dataset: Dataset, seed: int) -> Dataset:
    """Shuffle the events that time does not order, if they were listed by item id.

    Row order stands in for time, but in such a file a model would score by learning the ids.
    """
    profiles, names = dataset.profiles, dataset.catalog.items.names
    times, people = np.nan_to_num(profiles.times), profiles.people
    tied = (np.diff(people) == 0) & (np.diff(times) == 0)
    as_text = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    as_numbers = np.argsort(np.lexsort((as_text, np.fromiter(map(len, names), int))))
    telling = tied & (np.diff(profiles.items) != 0)
    if telling.sum() < _FEWEST_TIES:
        return dataset
    rising = [np.mean(np.diff(by[profiles.items])[telling] > 0) for by in (as_text, as_numbers)]
    if max(rising) < _SORTED_SHARE:
        return dataset
    if np.isnan(profiles.times).all():
        warn("Each user's rows are sorted by item, not by time, so their clicks are shuffled.")
    # One draw for a run's every row of an item, so that the latest word on it stays the latest.
    runs = np.append(0, np.cumsum(~tied))
    _, pairs = np.unique(runs << 32 | profiles.items, return_inverse=True)
    order = np.lexsort((np.random.default_rng(seed).random(len(pairs))[pairs], runs))
    columns = ("items", "opinions", "ratings", "weights", "kinds")
    shuffled = replace(profiles, **{name: getattr(profiles, name)[order] for name in columns})
    return replace(dataset, profiles=shuffled)
