"""A simulated log as in simulated.py, but written a part at a time, so that it may have any size.

It has 100 events for each user. Its Parquet parts follow each other in time.
"""

from pathlib import Path

import numpy as np
import polars as pl

from simulated import ON_TOPIC, TOPIC_SIZE, Size, items_of, zipf

EVENTS_A_USER, PART = 100, 2_000_000


def simulate(folder: Path, events: int, item_count: int, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    users, topics = events // EVENTS_A_USER, item_count // TOPIC_SIZE
    folder.mkdir(parents=True)
    items = items_of(Size(users, item_count, events), topics, rng)
    items.sample(fraction=1, shuffle=True, seed=seed).write_csv(folder / "items.csv")
    activity, interests = rng.lognormal(0, 1, users), rng.integers(topics, size=(users, 2))
    for first in range(0, events, PART):
        size = min(PART, events - first)
        people = np.arange(users).repeat(rng.multinomial(size, activity / activity.sum()))
        rng.shuffle(people)
        rows = {
            "user": people,
            "item": _chosen(interests[people, rng.integers(2, size=size)], item_count, rng),
            "timestamp": 1_600_000_000 + np.arange(first, first + size) * 10**8 // events,
        }
        path = folder / f"part-{first // PART:04}.parquet"
        pl.DataFrame(rows).write_parquet(path, compression="lz4")


def visits(count: int, length: int, item_count: int) -> pl.DataFrame:
    """Of people who are not in the log."""
    rng, visitors = np.random.default_rng(1), np.arange(count).repeat(length)
    interests = rng.integers(item_count // TOPIC_SIZE, size=(count, 2))
    items = _chosen(interests[visitors, rng.integers(2, size=len(visitors))], item_count, rng)
    rows = pl.DataFrame({"user": visitors, "item": items}).cast(pl.String)
    return rows.with_columns(user="visitor " + pl.col("user"))


def _chosen(topics: np.ndarray, items: int, rng: np.random.Generator) -> np.ndarray:
    own = topics + items // TOPIC_SIZE * zipf(rng, TOPIC_SIZE, len(topics), head=2)
    return np.where(rng.random(len(topics)) < ON_TOPIC, own, zipf(rng, items, len(topics), head=20))
