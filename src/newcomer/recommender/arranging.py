"""Lists that are more than the best k: with places for new items, variety and caps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np

from newcomer.core.arrays import Flags, Floats, Ints
from newcomer.core.errors import InputError, warn
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.recommender.caps import Cap, Claims, caps_of
from newcomer.recommender.digest import Digest
from newcomer.training.ranking import rank

_SMALLEST_POOL, _POOL_PER_PLACE, _WIDENING = 100, 5, 8


@dataclass(frozen=True, eq=False)
class Pool:
    """One person's best items, best first. Each of `cut` flags a part that has more behind it."""

    items: Ints
    scores: Floats
    cut: list[Flags]

    @classmethod
    def of(cls, parts: list[tuple[Ints, Floats]], sizes: list[int]) -> "Pool":
        """From a ranking of each part of the candidates, which have these `sizes`."""
        items, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.lexsort((items, -scores))[: np.count_nonzero(items != MISSING)]
        part_of = np.repeat(np.arange(len(parts)), [len(best) for best, _ in parts])[order]
        cut = [
            part_of == n
            for n, (best, _) in enumerate(parts)
            if len(best) < sizes[n] and best[-1] != MISSING
        ]
        return cls(items[order], scores[order], cut)

    @property
    def merits(self) -> Floats:
        """From 1 down to 0, by place, because scores have no common unit."""
        count = max(len(self.items), _SMALLEST_POOL)
        merits: Floats = 1 - np.log1p(np.arange(len(self.items))) / np.log(count)
        return merits


@dataclass(frozen=True, eq=False)
class Arrangement:
    digest: Digest
    fresh: float
    diversity: float
    caps: tuple[Cap, ...]

    @classmethod
    def of(
        cls, digest: Digest, fresh: float, diversity: float, at_most: Mapping[str, int] | None
    ) -> "Arrangement | None":
        """None if the best k are all that is asked for."""
        for name, share in (("fresh", fresh), ("diversity", diversity)):
            if not (isinstance(share, Real) and 0 <= float(share) <= 1):
                raise InputError(f"{name} cannot be {share!r}", "Give a share from 0 to 1, as 0.2.")
        if fresh and not len(digest.dataset.profiles.items):
            warn("The model holds no interactions, so every item counts as new.")
        caps = () if at_most is None else caps_of(digest.facets, at_most)
        return cls(digest, fresh, diversity, caps) if fresh or diversity or caps else None

    def rank(
        self, scorer: Scorer, people: Profiles, items: Ints, k: int, *, repeats: bool
    ) -> tuple[Ints, Floats]:
        """As the plain `rank`. Each item keeps its score, so scores may rise down a list."""
        k = min(k, len(items))
        lists = np.full((len(people), k), MISSING, np.int32)
        scores = np.full(lists.shape, -np.inf, np.float32)
        is_new = self.digest.new[items] if self.fresh else np.zeros(len(items), bool)
        parts = [items[~is_new], items[is_new]]
        waiting, width = list(range(len(people))), max(_SMALLEST_POOL, _POOL_PER_PLACE * k)
        while waiting:
            some = people.take(np.array(waiting))
            ranked = [rank(scorer, some, part, width, repeats=repeats) for part in parts]
            starved = []
            for row, person in enumerate(waiting):
                own = [(best[row], values[row]) for best, values in ranked]
                pool = Pool.of(own, [len(part) for part in parts])
                if (picks := self._arrange(pool, k)) is None:
                    starved.append(person)
                else:
                    lists[person, : len(picks)] = pool.items[picks]
                    scores[person, : len(picks)] = pool.scores[picks]
            waiting, width = starved, width * _WIDENING
        return lists, scores

    def _arrange(self, pool: Pool, k: int) -> list[int] | None:
        """Places in the pool, in the list's order. None if the pool must be wider."""
        claims = Claims.of(self.caps, pool.items)
        picks = self._pick(pool, claims, np.ones(len(pool.items), bool), k)
        if picks is None or len(picks) == min(k, len(pool.items)) or not claims.overlap:
            return picks
        # An early item with many values may have shut out several with few.
        merits = pool.merits
        if self.fresh:
            merits[[pick for pick in picks if self.digest.new[pool.items[pick]]]] = 1
        fuller = self._pick(pool, claims, claims.fullest(merits, k), k) or []
        return max(picks, fuller, key=len)

    def _pick(self, pool: Pool, claims: Claims, allowed: Flags, k: int) -> list[int] | None:
        """Fill one place at a time, by maximal marginal relevance (Carbonell and Goldstein)."""
        reserved = math.ceil(round(self.fresh * k, 6))
        new = self.digest.new[pool.items] if reserved else np.zeros_like(allowed)
        traits = self.digest.traits[pool.items] if self.diversity else None
        merits, sameness = pool.merits, np.zeros(len(allowed))
        taken, free = np.zeros_like(allowed), allowed.copy()
        picks: list[int] = []
        for place in range(1, k + 1):
            if any(not (free & part).any() for part in pool.cut):
                return None
            if not free.any():
                break
            is_due = np.count_nonzero(new & taken) < int(place * reserved / k + 0.5)
            choices = free & new if is_due and (free & new).any() else free
            gains = (1 - self.diversity) * merits - self.diversity * sameness
            picks.append(pick := int(np.where(choices, gains, -np.inf).argmax()))
            taken[pick], free[pick] = True, False
            free[claims.shut_out(taken)] = False
            if traits is not None:
                sameness = np.maximum(sameness, traits @ traits[[pick]].toarray()[0])
        return picks
