"""Predicted ratings for pairs of a user and an item."""

import numpy as np
import polars as pl

from newcomer.core.dataset import Dataset
from newcomer.core.errors import some_of, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.scorer import Scorer
from newcomer.data.queries import read_pairs, read_people
from newcomer.recommender.lookup import missing
from newcomer.recommender.scoring import STRANGER, pair_scores


def predict(
    dataset: Dataset, scorer: Scorer, pairs: object, users: object, histories: object
) -> pl.DataFrame:
    user_ids, item_ids = read_pairs(pairs)
    items = dataset.catalog.items.find(item_ids)
    if unknown := missing(item_ids, items):
        warn(f"Unknown items get the person's mean prediction: {some_of(unknown)}.")

    # A person is described by the first of these that has them.
    groups = [(dataset.profiles, dataset.find_users(user_ids))]
    if users is not None or histories is not None:
        named, profiles = read_people(dataset, users, histories)
        groups.insert(0, (profiles, Ids(tuple(named)).find(user_ids)))
    if strangers := missing(user_ids, np.max([people for _, people in groups], axis=0)):
        warn(f"Unknown users are taken for strangers: {some_of(strangers)}.")
    groups.append((STRANGER, np.zeros_like(items)))

    ratings, waiting = np.empty(len(items), np.float32), np.ones(len(items), bool)
    for profiles, people in groups:
        rows = waiting & (people != MISSING)
        ratings[rows] = pair_scores(
            scorer, profiles, people[rows], items[rows], len(dataset.catalog)
        )
        waiting &= ~rows
    if dataset.scale is not None:
        ratings = ratings.clip(dataset.scale.low, dataset.scale.high)
    columns = {"user": user_ids, "item": item_ids, "rating": ratings}
    return pl.DataFrame(columns, {"user": pl.String, "item": pl.String, "rating": pl.Float32})
