"""Reranking: pins, boosts, places for new items, variety, variants and caps.

A list is filled one place at a time, and no choice looks at `k`. So a list is the start of every
longer one, and the next page goes on where the last one ended. Each item keeps its score.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import chain, islice
from typing import TypeAlias

import numpy as np
from numba import njit

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING
from newcomer.core.memory import MemoryEstimate
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scale import DISLIKE
from newcomer.numeric import topk
from newcomer.recommender.context import ModelContext
from newcomer.recommender.interests import FLATNESS
from newcomer.recommender.rank import best_of, in_batches
from newcomer.recommender.resolve import ResolvedQuery
from newcomer.recommender.rules import Rules

# An item and its score.
Candidate: TypeAlias = tuple[int, float]

# For variety, each place is chosen from so many of the best that are left.
_WINDOW = 100
# From 1 down to 0 by place in the window, because scores have no common unit.
_RELEVANCE = 1 - np.log1p(np.arange(_WINDOW)) / np.log(_WINDOW)
# A ranking is fetched so many times as deep as the list, and so many times deeper when it runs out.
_DEPTH, _DEEPER = 5, 8
_RERANKER_BYTES = 30_000
# A cosine of a half then weighs as much as all of the relevance.
_LIKENESS = 4.0


def rerank(context: ModelContext, query: ResolvedQuery, rules: Rules) -> tuple[Ints, Floats]:
    """Each person's list and its scores, padded as `top_k` pads."""
    count, length = len(query.people), min(query.k, len(query.items))
    quota = None if rules.most_people is None else Quota(rules.most_people)
    lists = (
        reranker
        for batch in in_batches(query)
        for reranker in _rerankers(context, batch, rules, quota)
    )
    if quota is not None:
        need = MemoryEstimate(_RERANKER_BYTES * count, "Make the mailing in parts.")
        need.check(f"sharing out the items among {count:,} people")
        lists = (reranker for reranker in _in_turns([*lists], length))
    items = np.full((count, length), MISSING, np.int32)
    scores = np.full((count, length), -np.inf, np.float32)
    for row, reranker in enumerate(lists):
        while len(reranker.page) < length and reranker.fill_place():
            pass
        if page := reranker.page:
            items[row, : len(page)], scores[row, : len(page)] = zip(*page, strict=True)
    return items, scores


def _rerankers(
    context: ModelContext, batch: ResolvedQuery, rules: Rules, quota: "Quota | None"
) -> Iterator["Reranker"]:
    source = partial(Source, batch, rules)
    everything, pinned = source(batch.items), source(np.array(sorted(rules.pins), np.int64))
    groups = [*map(source, rules.new)]
    for row in range(len(batch.people)):
        person = batch.people.take(np.array([row])) if len(batch.people) > 1 else batch.people
        best = everything.ranking(row)
        if rules.keeps_all:
            best = _with_dislikes_last(person, best)
        elif rules.due_first:
            best = _with_due_items(context, batch._replace(people=person), rules, best)
        new = chain.from_iterable(map(Source.ranking, groups, [row] * len(groups)))
        yield Reranker(context, batch, rules, quota, person, best, new, pinned.ranking(row))


def _in_turns(rerankers: list["Reranker"], length: int) -> list["Reranker"]:
    """Everyone gets a first item before anyone gets a second. The highest score chooses first."""

    def next_score(reranker: Reranker) -> float:
        choice = reranker.choose()
        return -math.inf if choice is None else choice[1]

    with progress("Sharing out the items", length, "place") as bar:
        for _ in range(length):
            for reranker in sorted(rerankers, key=next_score, reverse=True):
                reranker.fill_place()
            bar.update()
    return rerankers


def _with_dislikes_last(person: Profiles, ranking: Iterator[Candidate]) -> Iterator[Candidate]:
    latest = topk.left_out(person).distinct()
    disliked = set(latest.items[latest.opinions == DISLIKE].tolist())
    return iter(sorted(ranking, key=lambda candidate: candidate[0] in disliked))


def _with_due_items(
    context: ModelContext, query: ResolvedQuery, rules: Rules, ranking: Iterator[Candidate]
) -> Iterator[Candidate]:
    """The person's purchases go by their chance to be bought again, and the rest by their place."""
    due = context.repurchases.due(query.people, context.now)
    items = np.intersect1d(due.items, query.items, assume_unique=True)
    if not len(items):
        return ranking
    (items,), (scores,) = best_of(query, items, len(items))
    items = items[items != MISSING]
    rows, head = due.items.searchsorted(items), [*islice(ranking, _WINDOW)]
    by_place = {item: 1 / (place + FLATNESS) for place, (item, _) in enumerate(head)}
    chances = due.readiness[rows] * [by_place.get(item, 0) for item in items.tolist()]
    chances += due.chances[rows] * np.exp(0 if rules.boosts is None else rules.boosts[items])
    own = dict(zip(items.tolist(), scores.tolist(), strict=False))
    bought = sorted(zip((-chances).tolist(), own.items(), strict=True), key=lambda pair: pair[0])
    others = (
        (-1 / (place + FLATNESS), candidate)
        for place, candidate in enumerate(chain(head, ranking))
        if candidate[0] not in own
    )
    return (candidate for _, candidate in heapq.merge(bought, others, key=lambda pair: pair[0]))


class Quota:
    """No item may go to more than `most` people."""

    def __init__(self, most: int) -> None:
        self.most, self.given = most, Counter[int]()


class Source:
    """Each person's ranking of the `items`, with the boosts. It is fetched as far as it is read."""

    def __init__(self, batch: ResolvedQuery, rules: Rules, items: Ints) -> None:
        self.batch, self.rules, self.items = batch, rules, items
        self.depth = max(_WINDOW, _DEPTH * batch.k) + len(rules.earlier) + _WINDOW // 2

    def ranking(self, row: int) -> Iterator[Candidate]:
        items, scores = (rows[row] for rows in self._first)
        given, depth = set[int](), self.depth
        while True:
            is_whole = len(items) == len(self.items) or items[-1] == MISSING
            order = self._order(items[items != MISSING], scores, is_whole=is_whole)
            for item, score in zip(map(int, items[order]), map(float, scores[order]), strict=True):
                if item not in given:
                    given.add(item)
                    yield item, score
            if is_whole:
                return
            depth *= _DEEPER
            (items,), (scores,) = self._ranked(self.batch.people.take(np.array([row])), depth)

    @cached_property
    def _first(self) -> tuple[Ints, Floats]:
        return self._ranked(self.batch.people, self.depth)

    def _ranked(self, people: Profiles, depth: int) -> tuple[Ints, Floats]:
        scorer, items = self.batch.scorer, self.items
        if self.rules.keeps_all and len(items):
            columns, scores = topk.top_k(scorer.score(people, items), len(items))
            return items[columns], scores
        return best_of(self.batch._replace(people=people), items, depth)

    def _order(self, items: Ints, scores: Floats, *, is_whole: bool) -> Ints | slice:
        """Once boosted, as far down as no item that is yet to be fetched could come."""
        if (boosts := self.rules.boosts) is None:
            return slice(len(items))
        places = np.arange(len(items))
        logs = scores[places] if self.rules.log_odds else -np.log(places + FLATNESS)
        boosted = logs + boosts[items]
        order = np.argsort(-boosted, kind="stable")
        if is_whole:
            return order
        return order[: np.count_nonzero(boosted >= logs[-1] + self._greatest_boost)]

    @cached_property
    def _greatest_boost(self) -> float:
        return 0 if self.rules.boosts is None else float(self.rules.boosts[self.items].max())


class Window:
    """The best `size` items of a ranking that still fit the list, with their scores."""

    def __init__(self, ranking: Iterator[Candidate], size: int) -> None:
        self.ranking, self.size, self.scores = ranking, size, dict[int, float]()

    def refill(self, fits: Callable[[int], bool]) -> None:
        """What does not fit now never will, as a list only grows."""
        self.scores = {item: score for item, score in self.scores.items() if fits(item)}
        while len(self.scores) < self.size and (candidate := next(self.ranking, None)):
            if fits(candidate[0]):
                self.scores[candidate[0]] = candidate[1]


class Reranker:
    """One person's list. `listed` is the earlier pages' items, and then those of this `page`."""

    def __init__(
        self,
        context: ModelContext,
        query: ResolvedQuery,
        rules: Rules,
        quota: Quota | None,
        person: Profiles,
        best: Iterator[Candidate],
        new: Iterator[Candidate],
        pinned: Iterator[Candidate],
    ) -> None:
        self.context, self.options, self.rules, self.quota = context, query.options, rules, quota
        size = _WINDOW if self.options.diversity else 1
        self.best, self.new = Window(best, size), Window(new, 1 if self.options.draws else size)
        self.listed, self.page, self.new_count = list[int](), list[Candidate](), 0
        self.taken, self.counts = set[int](), [Counter[int]() for _ in rules.caps]
        # For an item, how many of the listed it was compared with, and how like them it is.
        self.redundancy: dict[int, tuple[int, float]] = {}
        # With `repeats`, the variant that the person has is the only one that may come.
        self.variants_owned, self.products_owned = set[int](), set[int]()
        if rules.products is not None:
            owned = topk.left_out(person).items
            self.variants_owned = set(owned.tolist())
            self.products_owned = set(rules.products[owned].tolist())
        for item in rules.earlier:
            self._claim(item)
            self._append(item)
        # A pin claims its share of the caps from the start, so that none is broken when it comes.
        self.pins: list[Candidate] = []
        for item, score in sorted(pinned, key=lambda candidate: rules.pins[candidate[0]]):
            if self._fits(item):
                self._claim(item)
                self.pins.append((item, score))

    def fill_place(self) -> bool:
        """False if no item is left."""
        if (choice := self.choose()) is None:
            return False
        if self.pins and choice == self.pins[0]:
            del self.pins[0]
        else:
            self._claim(choice[0])
            if self.quota is not None:
                self.quota.given[choice[0]] += 1
        self._append(choice[0])
        self.page.append(choice)
        return True

    def choose(self) -> Candidate | None:
        """The item for the next place. A pin beyond the end of the list comes last."""
        place, fresh, pin = len(self.listed) + 1, self.options.fresh, next(iter(self.pins), None)
        if pin and self.rules.pins[pin[0]] <= place:
            return pin
        # The share is rounded up, but a small one does not take the first place.
        is_kept = self.new_count < round(fresh * place, 6) and (place > 1 or fresh > 0.5)
        return (self._best_of(self.new) if is_kept else None) or self._best_of(self.best) or pin

    def _best_of(self, window: Window) -> Candidate | None:
        """By maximal marginal relevance (Carbonell and Goldstein)."""
        window.refill(self._fits)
        candidates, diversity = [*window.scores.items()], self.options.diversity
        if len(candidates) <= 1 or not self.listed:
            return candidates[0] if candidates else None
        redundancy = self._redundancy([*window.scores])
        gains = (1 - diversity) * _RELEVANCE[: len(candidates)] - diversity * redundancy
        return candidates[int(gains.round(6).argmax())]

    def _redundancy(self, items: list[int]) -> Floats:
        """Summed over the list, so that a third lookalike pays twice what the second did."""
        vectors = self.context.item_vectors
        known = np.array([self.redundancy.get(item, (0, 0.0)) for item in items])
        matrix = vectors.indptr, vectors.indices, vectors.data, vectors.shape[1]
        sums = _with_likeness(*matrix, np.array(self.listed), np.array(items), known)
        count = len(self.listed)
        self.redundancy |= {item: (count, s) for item, s in zip(items, sums.tolist(), strict=True)}
        return sums

    def _fits(self, item: int) -> bool:
        product = self._product(item)
        if product in self.taken:
            return False
        if product in self.products_owned and item not in self.variants_owned:
            return False
        if self.quota is not None and self.quota.given[item] >= self.quota.most:
            return False
        for (facet, most), counts in zip(self.rules.caps, self.counts, strict=True):
            for value in facet.codes_of(item).tolist():
                if counts[value] >= most:
                    return False
        return True

    def _claim(self, item: int) -> None:
        self.taken.add(self._product(item))
        for (facet, _), counts in zip(self.rules.caps, self.counts, strict=True):
            counts.update(facet.codes_of(item).tolist())

    def _append(self, item: int) -> None:
        self.listed.append(item)
        self.new_count += bool(self.options.fresh and self.context.is_new[item])

    def _product(self, item: int) -> int:
        return item if self.rules.products is None else self.rules.products.item(item)


@njit(cache=True, nogil=True)
def _with_likeness(
    starts: Ints, terms: Ints, values: Floats, width: int, listed: Ints, items: Ints, known: Floats
) -> Floats:
    """Each item's `known` sum, plus its squared cosines with the listed that it does not cover.

    The square lets near-identical items count, and the many that are a little alike pass.
    """
    sums, dense = known[:, 1].copy(), np.zeros(width, np.float32)
    for place in range(int(known[:, 0].min()), len(listed)):
        row = slice(starts[listed[place]], starts[listed[place] + 1])
        dense[terms[row]] = values[row]
        for n, item in enumerate(items):
            if known[n, 0] <= place:
                cosine = 0.0
                for cell in range(starts[item], starts[item + 1]):
                    cosine += dense[terms[cell]] * values[cell]
                sums[n] += _LIKENESS * cosine**2
        dense[terms[row]] = 0
    return sums
