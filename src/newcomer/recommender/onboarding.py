"""Preference elicitation: which item to ask a newcomer about next.

Known users stand in for the newcomer, each weighted by how well they agree with the answers so far.
A good question splits those who are left into groups with different tastes.
"""

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scale import DISLIKE, LIKE
from newcomer.numeric.topk import rank
from newcomer.recommender.context import ModelContext, unit_rows
from newcomer.recommender.resolve import ResolvedQuery

_MOST_USERS, _FACTORS = 3000, 16
# Only an item that many have seen can tell much.
_ITEMS_TO_WEIGH = 400
# What is left of someone's weight for each answer that they would not have given.
_DISAGREEMENT = 0.05
# Answers are discounted until the effective sample size is at least this.
_FEWEST_USERS = 30
# So that a taste which rests on one or two people counts for little.
_SHRINKAGE = 2.0
_NOTHING_TO_LEARN, _ITEMS_TO_COVER = 1e-9, 500


class QuestionSelector:
    """`likes` and `dislikes` are items × sampled users, and `factors` has a row for each user."""

    def __init__(self, context: ModelContext) -> None:
        self.context, profiles = context, context.dataset.profiles
        fans = np.random.default_rng(0).permutation(np.flatnonzero(profiles.likes.lengths))
        users = profiles.take(np.sort(fans[:_MOST_USERS])).distinct()
        self.likes, self.dislikes = (
            users.where(users.opinions == opinion).matrix(len(context.catalog)).T.tocsr()
            for opinion in (LIKE, DISLIKE)
        )
        self.factors: Floats = np.zeros((len(users), 0), np.float32)
        if len(users) > 1:
            from newcomer.numeric.svd import randomized_svd

            rows = unit_rows(self.likes.T.tocsr())
            left, values, _ = randomized_svd(rows, _FACTORS)
            self.factors = left * values

    def next(self, query: ResolvedQuery, skipped: Ints) -> int | None:
        """One of the query's items that has not been asked about, or None if there is none."""
        person, asked = query.people, np.union1d(query.people.items, skipped)
        if not len(items := np.setdiff1d(query.items, asked, assume_unique=True)):
            return None
        if len(self.factors) > 1:
            gains = self._gains(items, self._weights(person, np.setdiff1d(skipped, person.items)))
            if gains.max() > _NOTHING_TO_LEARN:
                return int(items[gains.argmax()])
        return self._most_typical(person, asked, items)

    def _weights(self, person: Profiles, skipped: Ints) -> Floats:
        is_like = person.opinions == LIKE
        liked, disliked = np.unique(person.items[is_like]), np.unique(person.items[~is_like])
        agreements = self.likes[liked].sum(axis=0) + self.dislikes[disliked].sum(axis=0)
        agreements -= self.likes[skipped].sum(axis=0) + self.dislikes[skipped].sum(axis=0)
        if not self.dislikes.nnz:
            # Where nobody dislikes anything, not liking is the nearest thing.
            agreements -= self.likes[disliked].sum(axis=0)
        weights = np.exp(logs := np.log(_DISAGREEMENT) * (agreements.max() - agreements))
        while weights.sum() ** 2 < min(_FEWEST_USERS, len(weights) / 2) * (weights @ weights):
            weights = np.exp(logs := logs * 0.8)
        return np.asarray(weights / weights.sum(), np.float32)

    def _gains(self, items: Ints, weights: Floats) -> Floats:
        """For each item, the variance of the factors that an answer about it would explain.

        A like tells a model most, so that is weighted by the root of the chance of one.
        """
        known = np.argsort(-np.diff(self.likes.indptr)[items], kind="stable")[:_ITEMS_TO_WEIGH]
        deviations = weights[:, np.newaxis] * (self.factors - weights @ self.factors)
        sums = self.likes[items[known]] @ np.column_stack([weights, deviations])
        chance, shift = sums[:, 0], np.square(sums[:, 1:]).sum(axis=1)
        gains, prior = np.zeros(len(items)), _SHRINKAGE * np.square(weights).sum()
        gains[known] = np.sqrt(chance) * (shift / (chance + prior) + shift / (1 - chance + prior))
        return gains

    def _most_typical(self, person: Profiles, asked: Ints, items: Ints) -> int:
        """Of the model's best items, the one that is most like those which no question was like."""
        (best,), _ = rank(self.context.scorer, person, items, _ITEMS_TO_COVER)
        vectors = self.context.item_vectors[best]
        covered = (self.context.item_vectors[asked] @ vectors.T).toarray().max(axis=0, initial=0)
        similarity = (vectors @ vectors.T).toarray()
        return int(best[(similarity - covered).clip(0).sum(axis=1).round(4).argmax()])
