"""Simulated data folders of any size, with long tails of popularity, history length and words.

    python benchmarks/simulated.py FOLDER --users 100000 --items 1000000 --likes 3000000

People have two interests each, among topics of about 200 items. Titles and triples follow topics.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

TOPIC_SIZE, ON_TOPIC, TITLE_WORDS, GENRES, RELATIONS = 200, 0.7, 5, 20, 39


class Size(NamedTuple):
    users: int
    items: int
    likes: int
    triples: int = 0


def zipf(rng: np.random.Generator, count: int, size: int, head: float = 1) -> np.ndarray:
    """Numbers under `count`, where n has a chance of about 1 / (n + head)."""
    return (head * (1 + count / head) ** rng.random(size) - head).astype(np.int64)


def likes_of(size: Size, topics: int, rng: np.random.Generator) -> pl.DataFrame:
    """Item n is the n-th most popular, and has the topic n % topics."""
    activity = rng.lognormal(0, 1, size.users)
    interests = rng.integers(topics, size=(size.users, 2))
    likes = pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64})
    while (missing := size.likes - len(likes)) > 0:
        users = rng.choice(size.users, 2 * missing, p=activity / activity.sum())
        topic = interests[users, rng.integers(2, size=len(users))]
        own = topic + topics * zipf(rng, size.items // topics, len(users), head=2)
        anything = zipf(rng, size.items, len(users), head=20)
        items = np.where(rng.random(len(users)) < ON_TOPIC, own, anything)
        drawn = pl.DataFrame({"user": users, "item": items})
        likes = pl.concat([likes, drawn]).unique(maintain_order=True).head(size.likes)
    return likes.with_columns(time=1_600_000_000 + rng.integers(10**8, size=len(likes)))


def items_of(size: Size, topics: int, rng: np.random.Generator) -> pl.DataFrame:
    topic = np.arange(size.items) % topics
    common = [zipf(rng, size.items // 10, size.items) for _ in range(TITLE_WORDS - 2)]
    own = [size.items + 30 * topic + zipf(rng, 30, size.items) for _ in range(2)]
    words = [pl.format("w{}", pl.Series(column)) for column in own + common]
    return pl.select(
        item=pl.int_range(size.items),
        title=pl.concat_str(words, separator=" "),
        genre=pl.format("g{}", pl.Series(topic % GENRES)),
    )


def graph_of(size: Size, topics: int, rng: np.random.Generator) -> pl.DataFrame:
    heads, entities = rng.integers(size.items, size=size.triples), size.triples // 25
    own = heads % topics + topics * zipf(rng, entities // topics, size.triples, head=10)
    tails = np.where(rng.random(size.triples) < 0.5, own, zipf(rng, entities, size.triples, 10))
    return pl.select(
        head=pl.Series(heads),
        relation=pl.format("r{}", pl.Series(tails % RELATIONS)),
        tail=pl.format("e{}", pl.Series(tails)),
    )


def simulate(folder: Path, counts: Iterable[int], seed: int = 0) -> None:
    size = Size(*counts)
    # Nobody can like an item twice, so a shrunk set must stay sparse.
    size = size._replace(items=max(size.items, 10 * size.likes // size.users))
    rng, topics = np.random.default_rng(seed), max(size.items // TOPIC_SIZE, 1)
    folder.mkdir(parents=True, exist_ok=True)
    likes_of(size, topics, rng).write_csv(folder / "interactions.csv")
    # The catalogue's order must not give topics or popularity away.
    items = items_of(size, topics, rng).sample(fraction=1, shuffle=True, seed=seed)
    items.write_csv(folder / "items.csv")
    if size.triples:
        graph_of(size, topics, rng).write_csv(folder / "graph.csv")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name in Size._fields:
        parser.add_argument(f"--{name}", type=int, default=0, required=name != "triples")
    given = vars(parser.parse_args())
    simulate(given.pop("folder"), Size(**given))
