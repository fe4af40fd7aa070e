"""What posters are worth to new films, alone and beside text, on ml-latest-small.

NEWCOMER_DATA=folder python benchmarks/pictures.py [--model SPEC] [--seeds N] [--validate]

A quarter of the films are kept out of the fit and then added. A fifth of the other ratings are
kept out too. Each user is given a list of the new films, and one of the old. The intervals are of
95%, from a bootstrap over users, films and the fit's seeds. `--validate` does the same within the
fit's share of the data, for choosing settings.
"""

import argparse
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import newcomer
from newcomer.core.arrays import Ints, Mask
from newcomer.data.thumbnails import thumbnail_of

K, DEPTH, RESAMPLES = 20, 100, 500
NEW_SHARE, HIDDEN_SHARE = 0.25, 0.2
COLUMNS = {
    "nothing": [],
    "posters": ["image"],
    "text": ["title", "genres"],
    "both": ["title", "genres", "image"],
}
# What the fit knows of its films, what the new ones come with, and which films are listed.
COMPARISONS = [
    (("nothing", "nothing", "new"), ("posters", "posters", "new")),
    (("both", "nothing", "new"), ("both", "posters", "new")),
    (("text", "text", "new"), ("both", "both", "new")),
    (("text", "text", "old"), ("both", "both", "old")),
]


class Lists(NamedTuple):
    """Each user's first films, as columns of `wanted`, which is users × films."""

    films: Ints
    wanted: Mask

    def ndcg(self, users: Ints, films: Ints) -> float:
        """With each user and film counted so many times."""
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(K) + 2)))
        places = np.diff(gains[films[self.films].cumsum(axis=1).clip(max=K)], prepend=0)
        found = (places * np.take_along_axis(self.wanted, self.films, axis=1)).sum(axis=1)
        best = gains[(self.wanted @ films.astype(np.float32)).astype(int).clip(max=K)]
        return float(np.average(found / best.clip(1), weights=users * (best > 0)))


def read(data: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The films that have a poster, in a random order so that ties say nothing, and the ratings."""
    with zipfile.ZipFile(data / "ml-posters" / "posters.zip") as posters:
        images = {int(Path(n).stem): thumbnail_of(posters.read(n)) for n in posters.namelist()}
    films, ratings = (
        pl.read_csv(data / "ml-latest-small" / name)
        .rename({"movieId": "item", "userId": "user"}, strict=False)
        .filter(pl.col("item").is_in([*images]))
        for name in ("movies.csv", "ratings.csv")
    )
    films = films.with_columns(image=pl.col("item").replace_strict(images))
    return films[np.random.default_rng(0).permutation(len(films))], ratings


def split(films: pl.DataFrame, ratings: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
    """The old films, the new ones, the ratings to fit on, and the others."""
    old, new = films[: (count := round((1 - NEW_SHARE) * len(films)))], films[count:]
    is_kept = np.random.default_rng(len(ratings)).random(len(ratings)) >= HIDDEN_SHARE
    is_kept &= ratings["item"].is_in(old["item"].implode()).to_numpy()
    return old, new, ratings.filter(is_kept), ratings.filter(~is_kept)


def lists_of(shop: newcomer.Recommender, films: pl.Series, test: pl.DataFrame) -> Lists:
    users, items = [*shop.dataset.users], films.cast(pl.String).to_list()
    listed = shop.recommend_many(users=pl.DataFrame({"user": users}), among=items, k=DEPTH).table
    columns = listed["item"].replace_strict(items, range(len(items))).to_numpy()
    liked = set(test.filter(pl.col("rating") > 3).select("user", "item").cast(pl.String).rows())
    wanted = np.array([[(user, item) in liked for item in items] for user in users])
    return Lists(columns.reshape(len(users), DEPTH), wanted)


def compared(without: list[Lists], given: list[Lists]) -> str:
    """Each has the lists of several fits."""
    rng, sizes = np.random.default_rng(0), (len(given), *given[0].wanted.shape)

    def mean(fits: list[Lists], seeds: Ints, users: Ints, films: Ints) -> float:
        return float(np.average([each.ndcg(users, films) for each in fits], weights=seeds))

    drawn = ([rng.multinomial(n, np.full(n, 1 / n)) for n in sizes] for _ in range(RESAMPLES))
    gaps = [mean(given, *counts) - mean(without, *counts) for counts in drawn]
    before, after = (mean(each, *(np.ones(n, int) for n in sizes)) for each in (without, given))
    low, high = np.percentile(gaps, [2.5, 97.5])
    return f"{before:.3f} | {after:.3f} | {after - before:+.3f} ({low:+.3f} to {high:+.3f})"


def measure(films: pl.DataFrame, ratings: pl.DataFrame, model: str, seeds: int) -> None:
    old, new, train, test = split(films, ratings)

    @cache
    def fitted(known: str, seed: int) -> newcomer.Recommender:
        data = newcomer.from_frames(train, items=old.select("item", *COLUMNS[known]))
        return newcomer.fit(data, model=model, seed=seed)

    def lists(known: str, given: str, which: str) -> list[Lists]:
        arrivals = newcomer.from_frames(items=new.select("item", *COLUMNS[given]))
        listed = (new if which == "new" else old)["item"]
        return [lists_of(fitted(known, seed).add(arrivals), listed, test) for seed in range(seeds)]

    print(f"| Fitted with | New films have | Listed | NDCG@{K} without posters | With | Gain |")
    for without, given in COMPARISONS:
        names = (" or ".join(dict.fromkeys(each)) for each in zip(without, given, strict=True))
        print(f"| {' | '.join(names)} | {compared(lists(*without), lists(*given))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="blend")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validate", action="store_true", help="leave the test's data unseen")
    given = parser.parse_args()
    if not (data := os.environ.get("NEWCOMER_DATA")):
        parser.error("set NEWCOMER_DATA to the folder that holds ml-latest-small and ml-posters")
    films, ratings = read(Path(data))
    if given.validate:
        films, _, ratings, _ = split(films, ratings)
    measure(films, ratings, given.model, given.seeds)


if __name__ == "__main__":
    main()
