"""What a model answers besides a person's list: similar items, an audience, and ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np

from newcomer.core.arrays import Floats, Ints, starts_of, take_rows
from newcomer.core.catalog import MISSING, Ids, Table
from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import LAST, left_out, top_k
from newcomer.recommender.context import ModelContext
from newcomer.recommender.interests import FLATNESS
from newcomer.recommender.pipeline import run
from newcomer.recommender.query import Query, Similarity, SimilarOptions
from newcomer.recommender.rank import best_of, fixed_sample, with_progress
from newcomer.recommender.resolve import ResolvedQuery, missing, resolve, with_rules
from newcomer.recommender.results import ListBatch

if TYPE_CHECKING:
    import polars as pl

# A mean and a spread over this many items are within a few hundredths of a spread of the true ones.
_REFERENCE_ITEMS = 2000
_OWN_LIST = 100


@dataclass(frozen=True, eq=False)
class SimilarityScorer(Scorer):
    """Takes each profile's last item for a source, so that `similar` is ranked like any score."""

    scorer: Scorer
    by: Similarity

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        sources = profiles.items[profiles.starts[1:] - 1]
        if self.by == "taste":
            return self.scorer.similar(sources, items)
        return self.scorer.score(_fans_of(sources), items)


def similar(
    context: ModelContext, sources: Ints, asked: SimilarOptions
) -> tuple[ListBatch, Sequence[str]]:
    """The lists, and the columns to give with them.

    For a user, what they have is left out, and what their own list has is boosted.
    """
    fields = {name: value for name, value in vars(asked).items() if name not in ("item", "by")}
    if (by := asked.by) not in (kinds := get_args(Similarity)):
        raise InputError(f"items cannot be similar by {by!r}", choose_from(by, kinds))
    query, fans, personal = resolve(context, Query(**fields)), _fans_of(sources), False
    if query.rules is not None:
        query = with_rules(context, query, log_odds=False)
    if len(query.people.items):
        fans, personal = query.people.followed_by(fans), context.model.personal
        query = _towards_own_list(context, query) if personal else query
    scorer = SimilarityScorer(context.scorer if by == "taste" else context.content, by)
    lists = run(context, query._replace(people=fans, scorer=scorer, personal=personal))
    is_filler = (lists.scores <= LAST) | (lists.scores == 0)
    baseless = [row for row in is_filler.all(axis=1).nonzero()[0] if any(lists.items[row] >= 0)]
    if by == "taste" and not context.model.personal:
        warn(f"The model {context.model.name} knows no tastes. Ask for similar items by content.")
    elif baseless:
        alone = context.catalog.items.take(sources[baseless])
        other = "content" if by == "taste" else "taste"
        warn(f"Nothing is like {some_of(alone)} by {by}: the order is arbitrary. Try {other}.")
    return lists, query.columns


def _fans_of(sources: Ints) -> Profiles:
    return Profiles.from_events(Table(len(sources)), np.arange(len(sources)), sources)


def _towards_own_list(context: ModelContext, query: ResolvedQuery) -> ResolvedQuery:
    """The first item of the person's own list counts double, and the later ones ever less."""
    (own,), _ = best_of(query, query.items, _OWN_LIST)
    own, boosts = own[own != MISSING], np.zeros(len(context.catalog))
    boosts[own] = np.log1p(FLATNESS / (np.arange(len(own)) + FLATNESS))
    if query.rules is not None and query.rules.boosts is not None:
        boosts += query.rules.boosts
    return with_rules(context, query, boosts=boosts, log_odds=False)


def audience(context: ModelContext, item: int, users: Ints, k: int) -> tuple[Ints, Floats]:
    """Those for whom the item stands furthest above their mean, in their standard deviations.

    Raw scores would favour those who score everything highly, such as people with long histories.
    """
    model, profiles = context.model, context.dataset.profiles
    had = left_out(profiles.where(profiles.items == item))
    users = np.setdiff1d(users, had.people)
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
