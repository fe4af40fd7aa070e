"""Nothing that is asked for may be learnt, or guessed from how the data was laid out."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import newcomer
from newcomer.core.fingerprint import fingerprint
from newcomer.data.reading import read
from newcomer.evaluation.protocols import make_splits
from newcomer.evaluation.split import EvaluationConfig
from newcomer.models import registry
from newcomer.training.run import GradientModel

USERS, ITEMS, LIKES = 400, 150, 16
CONFIGS = {
    "users": {},
    "time": {"split": "time"},
    "rating": {"task": "rating"},
    "ginrec": {"protocol": "ginrec"},
}
every_config = pytest.mark.parametrize("choices", CONFIGS.values(), ids=CONFIGS)


def noise(late_items=0):
    """Simulated tables with no pattern, but that users and any `late_items` turn up over time."""
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(USERS), LIKES)
    items = np.concatenate([rng.choice(ITEMS, LIKES, replace=False) for _ in range(USERS)])
    times = users + 150 * rng.random(len(users))
    events = {
        "user": [f"u{user}" for user in users],
        "item": [f"i{item}" for item in items],
        "rating": rng.choice([1, 3, 4, 5, 5, 5, 5, 5], len(users)),
        "timestamp": np.where(items < late_items, times + 600, times),
    }
    ids = [f"i{item}" for item in range(ITEMS)]
    return {
        "interactions": pl.DataFrame(events),
        "items": pl.DataFrame({"item": ids, "genre": rng.choice(list("abcde"), ITEMS)}),
        "users": pl.DataFrame(
            {"user": [f"u{n}" for n in range(USERS)], "team": rng.choice(list("xyz"), USERS)}
        ),
        "graph": pl.DataFrame(
            {"head": ids, "relation": "by", "tail": [f"e{n}" for n in rng.integers(60, size=ITEMS)]}
        ),
    }


def splits_of(tables, **choices):
    return make_splits(read([newcomer.from_frames(**tables)]), EvaluationConfig(**choices))


def pairs(users, profiles, catalog):
    return set(zip(users.take(profiles.people), catalog.items.take(profiles.items), strict=True))


def assert_no_better_than_chance(source, model, **choices):
    """A random list's recall is k over the number of candidates."""
    table = newcomer.evaluate(source, models=model, k=5, text_model=None, **choices).table
    recalls = table.filter(metric="recall@5")
    assert recalls["model"].n_unique() == 1 + (model != "popular")
    for split in make_splits(read([source]), EvaluationConfig(**choices)):
        # Against old items, the new ones may be favoured without any knowledge of who likes them.
        for group in (g for g in split.groups if g and g.name != "new-items-vs-old"):
            seen = group.shown.where(np.isin(group.shown.items, group.items)).lengths
            chance = np.minimum(5 / (len(group.items) - seen), 1)
            error = np.sqrt((chance * (1 - chance) / group.wanted.lengths).sum()) / len(group)
            assert recalls.filter(group=group.name)["value"].max() <= chance.mean() + 4 * error, (
                group.name
            )


def brief(name):
    if issubclass(registry.find(name), GradientModel):
        return pytest.param(f"{name}:steps=60", marks=pytest.mark.slow)
    return f"{name}:rounds=15" if registry.find(name).federated else name


@pytest.mark.parametrize("protocol", ["cold", "ginrec"])
@pytest.mark.parametrize("model", [brief(name) for name in registry.BUILT_IN])
def test_on_random_data_no_model_beats_chance(model, protocol):
    assert_no_better_than_chance(newcomer.from_frames(**noise()), model, protocol=protocol)


def test_on_random_data_no_model_foresees_the_future():
    assert_no_better_than_chance(newcomer.from_frames(**noise()), "ease", split="time")


def test_random_ratings_cannot_be_predicted():
    tables = noise()
    table = newcomer.evaluate(newcomer.from_frames(**tables), task="rating").table
    assert table.filter(metric="rmse")["high"].min() > 0.97 * tables["interactions"]["rating"].std()


def test_a_catalog_sorted_by_sales_does_not_help_a_model_that_only_has_ties():
    tables = noise()
    fond = pl.col("item").str.slice(1).cast(int) < 40
    tables["interactions"] = tables["interactions"].filter(fond | (pl.int_range(pl.len()) % 9 == 0))
    (split,) = splits_of(tables)
    ranks = [int(item[1:]) for item in split.train.catalog.items]
    assert abs(np.corrcoef(ranks, range(len(ranks)))[0, 1]) < 0.25
    tables["items"] = tables["items"].reverse()
    assert fingerprint(splits_of(tables)) == fingerprint([split])


class NextId(newcomer.Model):
    """Bets that the next like has a slightly higher id than the last."""

    name = "next-id"

    def fit(self, dataset):
        return NextIdScorer(np.array([int(item[1:]) for item in dataset.catalog.items]))


@dataclass(frozen=True)
class NextIdScorer(newcomer.Scorer):
    numbers: np.ndarray

    def score(self, profiles, items):
        last = np.zeros(len(profiles))
        last[profiles.people] = self.numbers[profiles.items]
        return -((self.numbers[items] - last[:, None]) % ITEMS)


def test_rows_sorted_by_item_are_not_taken_for_time():
    events = noise()["interactions"].select("user", "item")
    source = newcomer.from_frames(events.sort("user", pl.col("item").str.slice(1).cast(int)))
    with pytest.warns(newcomer.NewcomerWarning, match="sorted by item"):
        assert_no_better_than_chance(source, NextId())


@every_config
def test_no_repeated_pair_falls_on_both_sides(choices):
    tables = noise(late_items=15)
    events = tables["interactions"]
    again = events.with_columns(pl.col("timestamp") + 40)
    tables["interactions"] = pl.concat([events, events, again])
    for split in splits_of(tables, **choices):
        learnt = split.refit or split.train
        known = pairs(learnt.users, learnt.profiles, learnt.catalog)
        assert split.groups[-1]
        for group in split.groups:
            wanted = pairs(group.users, group.wanted, split.catalog)
            assert len(wanted) == len(group.wanted.items)
            assert not wanted & (known | pairs(group.users, group.shown, split.catalog))


@every_config
def test_held_out_users_and_items_leave_no_trace(choices):
    tables = noise(late_items=15)
    before = splits_of(tables, **choices)[0]
    new_user = ~pl.col("user").is_in(before.train.users.names)
    new_item = ~pl.col("item").is_in(before.train.catalog.items.names)
    events = tables["interactions"]
    assert len(events.filter(new_user)) > 0
    stars = pl.when(new_user & (pl.col("rating") == 3)).then(1).otherwise("rating")
    item = (
        pl.when(new_user & ~new_item & (pl.col("rating") == 4))
        .then(pl.lit("i77"))
        .otherwise("item")
    )
    new_head = ~pl.col("head").is_in(before.train.catalog.items.names)
    altered = {
        "interactions": events.with_columns(rating=stars, item=item),
        "items": tables["items"].with_columns(
            genre=pl.when(new_item).then(pl.lit("novel")).otherwise("genre")
        ),
        "users": tables["users"].with_columns(
            team=pl.when(new_user).then(pl.lit("away")).otherwise("team")
        ),
        "graph": tables["graph"].with_columns(
            relation=pl.when(new_head).then(pl.lit("won")).otherwise("relation"),
            tail=pl.when(new_head).then(pl.lit("prize")).otherwise("tail"),
        ),
    }
    after = splits_of(altered, **choices)[0]
    assert fingerprint(after.groups) != fingerprint(before.groups)
    assert fingerprint(after.train) == fingerprint(before.train)
    assert fingerprint(after.arrivals()[0].profiles) == fingerprint(before.train.profiles)


def test_a_split_by_time_trains_on_the_past_alone():
    (split,) = splits_of(noise(late_items=15), split="time")
    last = split.train.profiles.times.max()
    assert all(group.wanted.times.min() > last for group in split.groups)
    assert split.train.profiles.lengths.all()
    assert len(split.train.profiles.items) == pytest.approx(0.8 * USERS * LIKES, abs=1)
