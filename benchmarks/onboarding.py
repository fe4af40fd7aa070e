"""What the questions of `newcomer ask` are worth, against asking about the most liked items.

python benchmarks/onboarding.py SOURCE... [--model SPEC]...

Held-out people answer truthfully from their histories, and "don't know" for what they never met.
Their lists are judged by NDCG@20 on a random share of the items, which nobody may ask about.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from newcomer import Dataset, Profiles, Recommender
from newcomer.core.arrays import Floats, Ints
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.data.reading import read
from newcomer.data.text import with_text
from newcomer.evaluation.statistics import Mean, estimate_means
from newcomer.models.spec import build_model
from newcomer.training.holdout import hash_order, hold_out
from newcomer.training.metrics import hits, ndcg

K = 20
LENGTHS = (3, 5, 10)
JUDGED_SHARE = 0.3
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 1000
ANSWERS = {LIKE: "liked", DISLIKE: "disliked"}

# Each question's item, and its answer.
Interview = list[tuple[str, str]]


@dataclass(frozen=True)
class Trial:
    train: Dataset
    opinions: list[dict[str, int]]
    wanted: Profiles
    judged: list[str]

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Trial":
        named = np.intersect1d(dataset.named_users(), dataset.profiles.likes.people)
        order = hash_order(dataset.users, seed)
        count = min(int(HELD_OUT_SHARE * len(named)), MOST_HELD_OUT)
        held = np.isin(np.arange(len(order)), order[np.isin(order, named)][:count])
        no_items = np.zeros(len(dataset.catalog), bool)
        no_events = np.zeros(len(dataset.profiles.items), bool)
        split = hold_out(dataset, held, no_items, no_events, seed)

        items = split.train.catalog.items
        is_judged = np.random.default_rng(seed).random(len(items)) < JUDGED_SHARE
        everyone = split.rest.profiles.distinct()
        wanted = everyone.likes.where(is_judged[everyone.likes.items])
        people = np.flatnonzero(wanted.lengths)
        histories = (everyone.take(np.array([person])) for person in people)
        opinions = [dict(zip(items.take(h.items), h.opinions, strict=True)) for h in histories]
        return cls(split.train, opinions, wanted.take(people), items.take(is_judged.nonzero()[0]))

    def interviews(self, choose_next: Callable[[Interview], str | None]) -> list[Interview]:
        chosen: dict[tuple[tuple[str, str], ...], str | None] = {}
        interviews: list[Interview] = [[] for _ in self.opinions]
        for interview, opinions in zip(interviews, self.opinions, strict=True):
            for _ in range(max(LENGTHS)):
                if (so_far := tuple(interview)) not in chosen:
                    chosen[so_far] = choose_next(interview)
                if (item := chosen[so_far]) is not None:
                    interview.append((item, ANSWERS.get(opinions.get(item, 0), "skipped")))
        return interviews

    def chosen_questions(self, shop: Recommender) -> list[Interview]:
        def choose_next(interview: Interview) -> str | None:
            question = shop.ask(**answers_in(interview), exclude=self.judged)
            return question and question.item

        return self.interviews(choose_next)

    def popular_questions(self) -> list[Interview]:
        by_likes, judged = np.argsort(-self.train.like_counts(), kind="stable"), set(self.judged)
        items = [item for item in self.train.catalog.items.take(by_likes) if item not in judged]
        return self.interviews(lambda so_far: next(iter(items[len(so_far) :]), None))

    def quality(self, shop: Recommender, interviews: list[Interview], length: int) -> Floats:
        known: dict[tuple[tuple[str, ...], ...], Ints] = {}
        lists = []
        for interview in interviews:
            answers = answers_in(interview[:length])
            liked, disliked = key = tuple(answers["liked"]), tuple(answers["disliked"])
            if key not in known:
                ranking = shop.recommend(liked=liked, disliked=disliked, among=self.judged, k=K)
                known[key] = self.train.catalog.items.find(result.item for result in ranking)
            lists.append(known[key])
        return ndcg(hits(np.array(lists), self.wanted), self.wanted.lengths, K)


def answers_in(interview: Interview) -> dict[str, list[str]]:
    kinds = ("liked", "disliked", "skipped")
    return {kind: [item for item, answer in interview if answer == kind] for kind in kinds}


def compare(trial: Trial, shop: Recommender, seed: int) -> str:
    """The cells of one row: no questions, and then popular → chosen for each length."""
    popular, chosen = trial.popular_questions(), trial.chosen_questions(shop)
    cells = [f"{trial.quality(shop, popular, 0).mean():.3f}"]
    for length in LENGTHS:
        theirs, ours = (trial.quality(shop, each, length) for each in (popular, chosen))
        ((_, low, high),) = estimate_means([Mean.of(ours - theirs)], seed)
        cells.append(f"{theirs.mean():.3f} → {ours.mean():.3f} ({low:+.3f} to {high:+.3f})")
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "sources", nargs="+", type=Path, help="data folders or tables, read together"
    )
    parser.add_argument("--model", action="append", metavar="SPEC", help="(the default model)")
    parser.add_argument("--column", action="append", default=[], metavar="ROLE=NAME")
    parser.add_argument("--text-model", default="none", metavar="NAME|FOLDER|none")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    columns = dict(pair.split("=", 1) for pair in given.column)
    dataset = with_text(read(given.sources, columns=columns), given.text_model)
    trial = Trial.of(dataset, given.seed)
    print(f"{len(trial.wanted):,} people. Popular → chosen (95% interval of the difference).\n")
    print("| Model | No questions |", *(f"{n} questions |" for n in LENGTHS))
    print("| --- " * (2 + len(LENGTHS)) + "|")
    for spec in given.model or [None]:
        model = build_model(spec, seed=given.seed)
        shop = Recommender(model, trial.train, model.fit(trial.train))
        print(f"| {spec or model.name} | {compare(trial, shop, given.seed)} |", flush=True)


if __name__ == "__main__":
    main()
