"""Reranking: places for new items, variety and caps. Each item keeps its score."""

import math

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask, rows_of, take_rows
from newcomer.core.catalog import MISSING
from newcomer.recommender.context import ModelContext
from newcomer.recommender.filters import Facet
from newcomer.recommender.rank import rank
from newcomer.recommender.resolve import FEWEST_CANDIDATES, ResolvedQuery

_DEEPER = 8
# A count, not a time, so that the same call always gives the same list.
_BRANCHES_TO_SEARCH = 200


def rerank(
    context: ModelContext, query: ResolvedQuery, candidates: list[tuple[Ints, Floats]]
) -> tuple[Ints, Floats]:
    """Each person's list and its scores. Whoever runs out of candidates is ranked deeper."""
    shape = (len(query.people), min(query.k, len(query.items)))
    items, scores, short = np.full(shape, MISSING, np.int32), np.full(shape, -np.inf, "f4"), []
    for row in range(len(items)):
        reranker = Reranker(
            context, query, [(best[row], values[row]) for best, values in candidates]
        )
        if (picks := reranker.select(shape[1])) is None:
            short.append(row)
        else:
            items[row, : len(picks)] = reranker.items[picks]
            scores[row, : len(picks)] = reranker.scores[picks]
    if short:
        again = query._replace(people=query.people.take(np.r_[short]), depth=query.depth * _DEEPER)
        items[short], scores[short] = rerank(context, again, rank(again))
    return items, scores


class Reranker:
    """One person's candidates from all the sources, best first."""

    def __init__(
        self, context: ModelContext, query: ResolvedQuery, best: list[tuple[Ints, Floats]]
    ) -> None:
        items, scores = map(np.concatenate, zip(*best, strict=True))
        order = np.lexsort((items, -scores))[: np.count_nonzero(items != MISSING)]
        self.context, self.options = context, query.options
        self.items, self.scores = items[order], scores[order]
        self.caps = CapConstraints(query.caps, self.items)
        self.is_new = (
            context.is_new[self.items] if self.options.fresh else np.zeros(len(order), bool)
        )
        # From 1 down to 0, by place, because scores have no common unit.
        places = np.arange(len(order))
        self.relevance = 1 - np.log1p(places) / np.log(max(len(order), FEWEST_CANDIDATES))
        # For each source that has more to give, which of the candidates it gave.
        source_of = np.repeat(np.arange(len(best)), [len(given) for given, _ in best])[order]
        self.truncated = [
            source_of == n
            for n, (given, _) in enumerate(best)
            if len(given) < len(query.sources[n]) and given[-1] != MISSING
        ]

    def select(self, k: int) -> list[int] | None:
        """Places among the candidates, in the list's order. None if more candidates are needed."""
        picks = self._greedy(np.ones(len(self.items), bool), k)
        if picks is None or len(picks) == min(k, len(self.items)) or not self.caps.overlap():
            return picks
        # An early item with many values may have blocked several with few.
        worth = self.relevance.copy()
        worth[[pick for pick in picks if self.is_new[pick]]] = 1
        return max(picks, self._greedy(self.caps.largest_set(worth, k), k) or [], key=len)

    def _greedy(self, free: Mask, k: int) -> list[int] | None:
        """Fill one place at a time, by maximal marginal relevance (Carbonell and Goldstein)."""
        reserved, diversity = math.ceil(round(self.options.fresh * k, 6)), self.options.diversity
        vectors = self.context.item_vectors[self.items] if diversity else None
        taken, redundancy, picks = np.zeros_like(free), np.zeros(len(free)), list[int]()
        for place in range(1, k + 1):
            if any(not (free & source).any() for source in self.truncated):
                return None
            if not free.any():
                break
            is_due = np.count_nonzero(self.is_new & taken) < int(place * reserved / k + 0.5)
            choices = free & self.is_new if is_due and (free & self.is_new).any() else free
            gains = (1 - diversity) * self.relevance - diversity * redundancy
            picks.append(pick := int(np.where(choices, gains, -np.inf).argmax()))
            taken[pick], free[pick] = True, False
            free[self.caps.blocked(taken)] = False
            if vectors is not None:
                redundancy = np.maximum(redundancy, vectors @ vectors[[pick]].toarray()[0])
        return picks


class CapConstraints:
    """Candidate `owners[n]` takes up one of the `room[values[n]]` places that a value has."""

    def __init__(self, caps: list[tuple[Facet, int]], items: Ints) -> None:
        self.owners = self.values = self.room = np.zeros(0, np.int64)
        for facet, most in caps:
            starts, uses = take_rows(facet.starts, items)
            held, codes = np.unique(facet.codes[uses], return_inverse=True)
            self.owners = np.append(self.owners, rows_of(starts))
            self.values = np.append(self.values, codes + len(self.room))
            self.room = np.append(self.room, np.full(len(held), min(most, len(items))))

    def overlap(self) -> bool:
        """Can one item block two? If not, taking the best that fits gives the longest list."""
        return bool(np.bincount(self.owners).max(initial=0) > 1)

    def blocked(self, taken: Mask) -> Ints:
        """The candidates that have a value with no room left."""
        used = np.bincount(self.values[taken[self.owners]], minlength=len(self.room))
        return self.owners.compress((used >= self.room)[self.values])

    def largest_set(self, worth: Floats, k: int) -> Mask:
        """As many candidates as fit, up to `k`, and of such sets the one of most worth (0 to 1)."""
        from scipy.optimize import LinearConstraint, milp
        from scipy.sparse import csc_array

        cells = np.ones(len(self.owners)), (self.values, self.owners)
        uses = csc_array(cells, (len(self.room), len(worth)))
        # Of candidates with the same values, no more than could ever be in one list.
        alike: dict[tuple[int, ...], list[int]] = {}
        for n in np.argsort(-worth, kind="stable").tolist():
            alike.setdefault(tuple(uses.indices[uses.indptr[n] : uses.indptr[n + 1]]), []).append(n)
        tried = np.hstack([ns[: self.room[[*held]].min(initial=k)] for held, ns in alike.items()])
        found = milp(
            -(k + worth[tried]),
            integrality=1,
            bounds=(0, 1),
            constraints=[
                LinearConstraint(uses[:, tried], ub=self.room),
                LinearConstraint(np.ones(len(tried)), ub=k),
            ],
            options={"node_limit": _BRANCHES_TO_SEARCH},
        )
        return np.isin(np.arange(len(worth)), [] if found.x is None else tried[found.x > 0.5])
