"""Interests and a wish: the items that each stands for, and any model's scores with them boosted.

Scores have no common unit, but places have. So an item's place in a person's ranking stands for a
probability, 1 / (place + c). Each interest hands out as much again among the items that match it,
in proportion to what they had. The new probability is then worth a place, and that place a score.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import Table
from newcomer.core.errors import InputError, choose_from, for_argument, warn
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import LAST, left_out, row_batches
from newcomer.recommender.context import ModelContext
from newcomer.recommender.filters import alternatives, matching_values, near_match
from newcomer.recommender.query import ListOptions

# The c above: the first place is twice as probable as the eleventh.
FLATNESS = 10
# For the items that do not match, an interest counts as likes of its best few matches.
_EXEMPLARS = 3


class Interest(NamedTuple):
    """It was `given` so, is called `name` in a sentence, and `matches` each item from 0 to 1."""

    kind: Literal["interest", "wish"]
    given: str
    name: str
    matches: Floats


def with_interests(context: ModelContext, query: ListOptions) -> Scorer:
    """The model's scorer, boosted. What matches no item is skipped, with a warning."""
    found, wish = {}, query.wish
    for given, column, value in _parsed(context, query.interests):
        name, holders, choices = _look_up(context, column, value)
        if holders[context.visible_items].any():
            found[holders.tobytes()] = Interest("interest", given, name, holders.astype(np.float64))
        else:
            hint = "" if holders.any() else near_match(str(value), choices)
            warn(f"Skipped the interest {given!r}, which no item matches. {hint}".rstrip())
    if wish is not None and not isinstance(wish, str):
        raise InputError(f"a wish cannot be {wish!r}", "Give one text.")
    interests = [*found.values()]
    if wish and (words := " ".join(wish.encode(errors="replace").decode().split())):
        if (matches := context.words.matches(words, query.encode))[context.visible_items].any():
            interests.append(Interest("wish", wish, words, matches))
        else:
            warn(f"Skipped the wish {wish!r}, which no item matches. Try other words.")
    return BoostedScorer(context, interests, query.repeats) if interests else context.scorer


def _parsed(context: ModelContext, interests: object) -> Iterator[tuple[str, str | None, object]]:
    """Each interest as text, its column or relation if it names one, and its value."""
    if isinstance(interests, Mapping):
        for column, given in interests.items():
            yield from ((f"{column}={each}", str(column), each) for each in alternatives(given))
        return
    for text in map(str, alternatives(interests or ())):
        column, equals, value = map(str.strip, text.partition("="))
        is_pair = equals and not context.graph.entities_called(text)
        yield (text, column, value) if is_pair else (text, None, text.strip())


@for_argument("interests")
def _look_up(
    context: ModelContext, column: str | None, value: object
) -> tuple[str, Mask, Iterable[str]]:
    """An interest's name, the items that have it, and what else might have been meant."""
    catalog, graph = context.catalog, context.graph
    if column is not None and (facet := context.facets.get(column)):
        return (
            f"{value} ({facet.name})",
            facet.items_with(matching_values(facet, value)),
            facet.values,
        )
    if column is not None and column not in catalog.relations:
        known = [*catalog.attributes.columns, *catalog.relations]
        cure = choose_from(column, known) if known else "Give the model an items.csv or graph.csv."
        raise InputError(f"the items have no column or relation {column!r}", cure)
    entities = graph.entities_called(str(value))
    name = graph.name(entities[0]) if entities else str(value)
    if column is not None:
        (relation,) = catalog.relations.find([column])
        return name, graph.items_near(entities, relation), graph.entity_names
    holders, facets = graph.items_near(entities), context.facets.categories()
    for facet in facets:
        holders |= facet.items_with(facet.spelled(str(value)))
    return name, holders, chain(graph.entity_names, *(facet.values for facet in facets))


@dataclass(frozen=True, eq=False)
class BoostedScorer(Scorer):
    context: ModelContext
    interests: list[Interest]
    repeats: bool

    def score(self, profiles: Profiles, items: Ints) -> Floats:
        scores = np.empty((len(profiles), len(items)), np.float32)
        for rows in row_batches(len(profiles), 4 * len(self.context.catalog)):
            scores[rows] = self._for_every_item(profiles.take(rows))[:, items]
        return scores

    def without(self, interest: Interest) -> Scorer:
        others = [other for other in self.interests if other is not interest]
        return replace(self, interests=others) if others else self.context.scorer

    def _for_every_item(self, people: Profiles) -> Floats:
        model, everything = self.context.scorer, np.arange(len(self.context.catalog))
        unseen = np.tile(~self.context.catalog.hidden, (len(people), 1))
        seen = left_out(people, repeats=self.repeats)
        unseen[seen.people, seen.items] = False
        scores = model.score(people, everything)
        before = _probabilities(scores, unseen)

        boosts, exemplars = np.zeros_like(before), np.zeros_like(unseen)
        for interest in self.interests:
            shares = before * interest.matches
            boosts += _normalised(shares, unseen)
            best = np.argsort(-shares * unseen, axis=1, kind="stable")[:, :_EXEMPLARS]
            np.put_along_axis(exemplars, best, True, axis=1)
        exemplars &= unseen & (boosts > 0)

        (who, liked), scale = exemplars.nonzero(), self.context.dataset.scale
        ratings = None if scale is None else np.full(len(liked), float(scale.high))
        likes = Profiles.from_events(Table(len(people)), who, liked, ratings=ratings)
        as_fans = _probabilities(model.score(people.followed_by(likes), everything), unseen)
        after = np.where(boosts > 0, before + boosts, as_fans)
        for wish in (each for each in self.interests if each.kind == "wish"):
            # As in a search, every match comes before all that does not match.
            is_match = wish.matches > 0
            after += is_match * after.max(axis=1, where=~is_match, initial=0, keepdims=True)
        for row in np.flatnonzero(exemplars.any(axis=1)):
            scores[row] = _as_scores(after[row], before[row, unseen[row]], scores[row, unseen[row]])
        return scores


def _probabilities(scores: Floats, unseen: Mask) -> Floats:
    """A seen item gets that of the place it would take."""
    order = np.argsort(-scores, axis=1, kind="stable")
    counted = np.take_along_axis(unseen, order, axis=1)
    shares = np.empty(scores.shape)
    np.put_along_axis(shares, order, 1 / (counted.cumsum(axis=1) - counted + FLATNESS), axis=1)
    return _normalised(shares, unseen)


def _normalised(shares: Floats, unseen: Mask) -> Floats:
    """Each row sums to one over the unseen items."""
    total = shares.sum(axis=1, where=unseen, keepdims=True)
    return shares / np.where(total > 0, total, 1)


def _as_scores(wanted: Floats, probabilities: Floats, scores: Floats) -> Floats:
    """The score that goes with each wanted probability. Past the best item, the trend goes on."""
    rising = np.argsort(probabilities)
    levels, lowest = np.unique(scores[rising].astype(np.float64), return_index=True)
    known, logs = np.log(probabilities[rising][lowest]), np.log(wanted)
    top = np.flatnonzero(levels > LAST)[-FLATNESS * 10 :]
    slope = np.ptp(levels[top]) / np.ptp(known[top]) if len(top) > 1 else 1.0
    return np.asarray(np.interp(logs, known, levels) + slope * (logs - known[-1]).clip(0))
