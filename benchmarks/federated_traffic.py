"""What `fr-csu` moves and how good its lists are, afresh and continued, and what Paillier costs.

    NEWCOMER_DATA=folder python benchmarks/federated_traffic.py traffic|continuing|paillier ml-100k

A tenth of the users are held out, and `NDCG@20` is their mean with 3 likes and with 80% known.
Last week's data lacks a fifth of the other users and a twentieth of the items.
"""

import argparse
import logging
import os
import time
from pathlib import Path

import numpy as np

from newcomer.core.scorer import Scorer
from newcomer.data.reading import read
from newcomer.federated.deployment.in_process import run_in_process
from newcomer.federated.deployment.messages import ServerMessage
from newcomer.federated.privacy.datasets import with_catalog, without_people
from newcomer.models.spec import build_model
from newcomer.recommender.recommender import Recommender
from newcomer.training.splits import ValidationSplit

NODES = 3


def weeks(split: ValidationSplit, budgets: tuple[str, str]) -> None:
    rng, now = np.random.default_rng(0), split.train
    users, items = (rng.random(len(each)) for each in (now.users, now.catalog))
    before = with_catalog(now, now.catalog.take(np.flatnonzero(items > 0.05)))
    before = before.take_users(np.flatnonzero(users > 0.2))
    first, second = (f"fr-csu:{budget}" for budget in budgets)
    model = build_model(first)
    earlier = Recommender(model, without_people(before), model.fit(before))

    def continued(**settings: float) -> Scorer:
        model = build_model(second, settings=settings).continuing(earlier)
        return model.fit(now, start_from=earlier)

    fits = {
        "last week's, with the new items placed": lambda: continued(rounds=1, learning_rate=1e-9),
        "continued for 10 rounds": continued,
        "afresh for 10 rounds": lambda: build_model(second, settings={"rounds": 10}).fit(now),
        "afresh for 50 rounds": lambda: build_model(second).fit(now),
    }
    for name, fit in fits.items():
        print(f"  {name}: NDCG@20 {split.ndcg(fit()):.4f}", flush=True)


def traffic(split: ValidationSplit) -> None:
    """A node's messages in the real protocol. They hardly depend on its users, so it has few."""
    homes = np.array_split(np.arange(30), NODES)
    for epsilon in (None, 8):
        recording = run_in_process(build_model("fr-csu:rounds=2"), split.train, homes, epsilon)
        print(f"epsilon {epsilon}, in two rounds, of which the first sends no table of zeros:")
        for node, down, up in recording.messages:
            if node == "node-1" and len(down) + len(up) > 10_000:
                message = ServerMessage.decode(down)
                what = getattr(getattr(message, "work", None), "task", type(message).__name__)
                print(f"  {what}: {len(down) / 1e6:.2f} MB down, {len(up) / 1e6:.2f} MB up")


def continuing(split: ValidationSplit) -> None:
    for budgets in (("", ""), ("epsilon=8", "epsilon=12")):
        print(" and then ".join(budget or "no noise" for budget in budgets))
        weeks(split, budgets)


def paillier(split: ValidationSplit) -> None:
    """One round of two clients."""
    two = split.train.take_users(np.arange(2))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # The first fit pays for the imports.
    for spec in ("fedmf:rounds=1", "fedmf:rounds=1", "fedmf:rounds=1,paillier=2048"):
        start = time.process_time()
        moved = build_model(spec, task="rating").fit(two).traffic
        print(f"{spec}: {time.process_time() - start:.1f} s of processor time. {moved}")


def main() -> None:
    parts = {part.__name__: part for part in (traffic, continuing, paillier)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("name", help="a data set, such as ml-100k")
    given = parser.parse_args()
    if not (data := os.environ.get("NEWCOMER_DATA")):
        parser.error("set NEWCOMER_DATA to the folder that holds the data set")
    parts[given.part](ValidationSplit.of(read([Path(data, given.name)]), np.random.default_rng(0)))


if __name__ == "__main__":
    main()
