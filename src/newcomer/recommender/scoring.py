"""What a model answers besides a person's list: similar items, an audience, and ratings."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from newcomer.core.arrays import Floats, Ints, starts_of, take_rows
from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import LAST, top_k
from newcomer.recommender.context import ModelContext
from newcomer.recommender.pipeline import run
from newcomer.recommender.query import ListOptions
from newcomer.recommender.rank import fixed_sample, with_progress
from newcomer.recommender.resolve import missing, resolve
from newcomer.recommender.results import ListBatch

if TYPE_CHECKING:
    import polars as pl

Similarity = Literal["taste", "content"]
# A mean and a spread over this many items are within a few hundredths of a spread of the true ones.
_REFERENCE_ITEMS = 2000


@dataclass(frozen=True, eq=False)
class SimilarityScorer(Scorer):
    """Takes each profile's one item for a source, so that `similar` is ranked like any score."""

    scorer: Scorer

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        return self.scorer.similar(profiles.items, items)


def similar(
    context: ModelContext, sources: Ints, by: Similarity, options: ListOptions
) -> ListBatch:
    if by not in (kinds := get_args(Similarity)):
        raise InputError(f"items cannot be similar by {by!r}", choose_from(by, kinds))
    scorer = SimilarityScorer(context.scorer) if by == "taste" else context.content
    fans = Profiles.from_events(Table(len(sources)), np.arange(len(sources)), sources)
    lists = run(
        context, resolve(context, options)._replace(people=fans, scorer=scorer, personal=False)
    )
    is_filler = (lists.scores <= LAST) | (lists.scores == 0)
    baseless = [row for row in is_filler.all(axis=1).nonzero()[0] if any(lists.items[row] >= 0)]
    if by == "taste" and not context.model.personal:
        warn(f"The model {context.model.name} knows no tastes. Ask for similar items by content.")
    elif baseless:
        alone = context.catalog.items.take(sources[baseless])
        other = "content" if by == "taste" else "taste"
        warn(f"Nothing is like {some_of(alone)} by {by}: the order is arbitrary. Try {other}.")
    return lists


def audience(context: ModelContext, item: int, users: Ints, k: int) -> tuple[Ints, Floats]:
    """Those for whom the item stands furthest above their mean, in their standard deviations.

    Raw scores would favour those who score everything highly, such as people with long histories.
    """
    model, profiles = context.model, context.dataset.profiles
    users = np.setdiff1d(users, profiles.people[profiles.items == item])
    items = np.append(fixed_sample(len(context.catalog), _REFERENCE_ITEMS), item)
    standard = np.empty(len(users), np.float32)
    for rows in with_progress("Scoring people", len(users), len(items)):
        batch = profiles.take(users[rows])
        scores = np.ma.masked_less_equal(context.scorer.score(batch, items), LAST)
        usual = scores[:, :-1].astype(np.float64)
        # Division masks the people who give every item the same score.
        above = ((scores[:, -1] - usual.mean(axis=1)) / usual.std(axis=1)).filled(0)
        standard[rows] = np.where(np.ma.getmaskarray(scores)[:, -1], -np.inf, above)
    if len(users) and np.isneginf(standard).all():
        warn(f"The model {model.name} cannot tell who would like {context.catalog.items[item]!r}.")
    elif not (model.personal or model.reads_user_attributes):
        warn(f"The model {model.name} gives everyone the same scores.")
    places, best = top_k(standard[np.newaxis], k)
    return users[places[places != MISSING]], best[places != MISSING]


def predict(
    context: ModelContext, pairs: object, users: object, histories: object
) -> "pl.DataFrame":
    import polars as pl

    from newcomer.data.queries import read_pairs, read_people

    dataset, (user_ids, item_ids) = context.dataset, read_pairs(pairs)
    if unknown := missing(item_ids, items := dataset.catalog.items.find(item_ids)):
        warn(f"Unknown items get the person's mean prediction: {some_of(unknown)}.")
    # A person is described by the first of these that has them.
    groups = [(dataset.profiles, dataset.find_users(user_ids))]
    if users is not None or histories is not None:
        named, profiles = read_people(dataset, users, histories)
        groups.insert(0, (profiles, Ids(tuple(named)).find(user_ids)))
    if strangers := missing(user_ids, np.max([people for _, people in groups], axis=0)):
        warn(f"Unknown users are taken for strangers: {some_of(strangers)}.")
    ratings, waiting = np.empty(len(items), np.float32), np.ones(len(items), bool)
    for profiles, people in [*groups, (STRANGER, np.zeros_like(items))]:
        rows = waiting & (people != MISSING)
        ratings[rows] = _pair_scores(context, profiles, people[rows], items[rows])
        waiting &= ~rows
    if dataset.scale is not None:
        ratings = ratings.clip(dataset.scale.low, dataset.scale.high)
    columns = {"user": user_ids, "item": item_ids, "rating": ratings}
    return pl.DataFrame(columns, {"user": pl.String, "item": pl.String, "rating": pl.Float32})


def _pair_scores(context: ModelContext, profiles: Profiles, people: Ints, items: Ints) -> Floats:
    """The score of `items[n]` for `people[n]`. A `MISSING` item gets the person's mean score."""
    asked, people = np.unique(people, return_inverse=True)
    by_person, scores = np.argsort(people, kind="stable"), np.empty(len(items), np.float32)
    starts = starts_of(np.bincount(people, minlength=len(asked)))
    for rows in with_progress("Predicting", len(asked), len(context.catalog)):
        batch, pairs = profiles.take(asked[rows]), by_person[take_rows(starts, rows)[1]]
        known, unknown = pairs[items[pairs] != MISSING], pairs[items[pairs] == MISSING]
        wanted, columns = np.unique(items[known], return_inverse=True)
        scores[known] = context.scorer.score(batch, wanted)[people[known] - rows[0], columns]
        if len(unknown):
            usual = context.scorer.score(
                batch, fixed_sample(len(context.catalog), _REFERENCE_ITEMS)
            )
            scores[unknown] = usual.mean(axis=1)[people[unknown] - rows[0]]
    return scores
