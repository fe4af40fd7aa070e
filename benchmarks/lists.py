"""What variety and a cap cost a mailing, and how well `repeats` foretells the next order.

python benchmarks/lists.py SOURCE... [--model SPEC] [--days-back N]

The model is fitted on a dated log without its last four weeks. The lists are made at that moment,
for the known customers who then ordered, and are judged by NDCG@10.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from newcomer import Dataset, NewcomerWarning, Profiles, Recommender
from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.scale import LIKE
from newcomer.core.words import words_in
from newcomer.data.reading import read
from newcomer.evaluation.statistics import Mean, estimate_means
from newcomer.models.spec import build_model
from newcomer.training.metrics import hits, ndcg

K, DAY, DAYS_JUDGED = 10, 86_400, 28
MAILINGS: list[dict[str, float]] = [
    {},
    {"diversity": 0.1},
    {"diversity": 0.3},
    {"item_cap": 0.1},
    {"item_cap": 0.02},
    {"diversity": 0.3, "item_cap": 0.1},
]


class Trial:
    """`past` and `future` are the events of the customers who have both."""

    def __init__(self, dataset: Dataset, days_back: int) -> None:
        events, self.catalog = dataset.profiles, dataset.catalog
        cut = (np.nanmax(events.times) // DAY + 1 - days_back - DAYS_JUDGED) * DAY
        self.train = replace(dataset, profiles=events.where(events.times < cut))
        likes = events.where((events.opinions == LIKE) & ~self.catalog.hidden[events.items])
        past = likes.where(likes.times < cut)
        future = likes.where((likes.times >= cut) & (likes.times < cut + DAYS_JUDGED * DAY))
        people = np.intersect1d(np.intersect1d(past.people, future.people), dataset.named_users())
        self.past, self.future = past.take(people), future.take(people)
        self.users = dataset.users.take(people)
        # Items that first sold later were not on offer yet.
        self.offered = self.catalog.items.take(np.unique(past.items))

    def lists(self, shop: Recommender, **asked: Any) -> Ints:
        users = pl.DataFrame({"user": self.users})
        rankings = shop.recommend_many(users=users, among=self.offered, k=K, **asked)
        lists = np.full((len(users), K), MISSING)
        for row, user in enumerate(self.users):
            items = [result.item for result in rankings[user]]
            lists[row, : len(items)] = self.catalog.items.find(items)
        return lists

    def most_bought(self) -> Ints:
        """By the number of days bought on, then the latest, then the number of buyers."""
        buyers, lists = self.train.like_counts() * ~self.catalog.hidden, []
        for row in range(len(self.past)):
            own = self.past.take(np.array([row]))
            items, days = np.unique(np.stack([own.items, own.times // DAY]).astype(int), axis=1)
            latest = np.zeros(len(buyers))
            np.maximum.at(latest, items, days)
            lists.append(
                np.lexsort((buyers, latest, np.bincount(items, minlength=len(buyers))))[::-1][:K]
            )
        return np.array(lists)

    def first_purchases(self) -> Profiles:
        pairs = [events.people << 32 | events.items for events in (self.future, self.past)]
        return self.future.where(~np.isin(pairs[0], pairs[1])).distinct()

    def next_orders(self) -> Profiles:
        days = self.future.times // DAY
        return self.future.where(days == days[self.future.starts[self.future.people]]).distinct()

    def lookalikes(self, lists: Ints) -> Ints:
        """For each list, the most titles that start with the same two words."""
        titles = (self.catalog.titles(items[items != MISSING]) for items in lists)
        starts = (Counter(tuple(words_in(title)[:2]) for title in each) for each in titles)
        return np.array([max(counts.values()) for counts in starts])


def quality(lists: Ints, wanted: Profiles) -> Floats:
    judged = np.flatnonzero(wanted.lengths)
    return ndcg(hits(lists[judged], wanted.take(judged)), wanted.lengths[judged], K)


def beside(ours: Floats, theirs: Floats) -> str:
    ((_, low, high),) = estimate_means([Mean.of(ours - theirs)], 0)
    return f"{ours.mean():.3f} ({low:+.3f} to {high:+.3f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sources", nargs="+", type=Path, help="data folders or tables")
    parser.add_argument("--model", metavar="SPEC", help="(the default model)")
    parser.add_argument("--days-back", type=int, default=0, help="end the log so much earlier")
    given = parser.parse_args()
    warnings.simplefilter("ignore", NewcomerWarning)
    trial, model = Trial(read(given.sources), given.days_back), build_model(given.model)
    shop = Recommender(model, trial.train, model.fit(trial.train))
    print(f"{len(trial.users):,} customers. In brackets, the 95% interval of the difference.\n")

    wanted = trial.next_orders()
    theirs = quality(trial.most_bought(), wanted)
    ours = quality(trial.lists(shop, repeats=True), wanted)
    print(f"Next order: most bought {theirs.mean():.3f}, repeats {beside(ours, theirs)}\n")

    print("| Mailing | NDCG@10 | Lists with 5 lookalikes | Lists with the commonest item |")
    print("| --- " * 4 + "|")
    wanted = trial.first_purchases()
    plain = quality(trial.lists(shop), wanted)
    for asked in MAILINGS:
        lists = trial.lists(shop, **asked)
        crowded = np.mean(trial.lookalikes(lists) >= K // 2)
        commonest = np.bincount(lists[lists != MISSING]).max() / len(lists)
        cells = asked or "Plain", beside(quality(lists, wanted), plain)
        print("|", *(f"{cell} |" for cell in (*cells, f"{crowded:.1%}", f"{commonest:.1%}")))


if __name__ == "__main__":
    main()
