"""The last stage: why each item is in a list, by leave-one-out attribution.

Every sentence starts with our own words, never with the data's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from newcomer.core.arrays import Floats, Ints, Mask
from newcomer.core.catalog import MISSING, Table
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.core.progress import progress
from newcomer.core.scale import DISLIKE
from newcomer.core.scorer import Scorer
from newcomer.numeric.topk import LAST, left_out, rank
from newcomer.recommender.context import ModelContext
from newcomer.recommender.interests import BoostedScorer, Interest
from newcomer.recommender.rank import fixed_sample, rounding
from newcomer.recommender.resolve import ResolvedQuery
from newcomer.recommender.results import ListBatch, Reason, ReasonKind

# Up to this many likes, each is tried. Past it, the latest few and the few most like each item.
_SHORT_HISTORY, _FEW = 50, 5
# So many likes are named at most, and only what adds this share of what the strongest adds.
_MOST_NAMED, _WORTH_NAMING = 3, 0.3
# Any evidence shifts every score a little. It is related to an item only if it favours that item
# over a sample of the catalogue by this many standard deviations.
_RELATED, _SAMPLE_SIZE = 0.75, 300
# A rise is worth telling if it is by this many places, and from this many times as far down.
_LEAST_RISE, _LEAST_RATIO = 3, 1.5
# What more of the items than this have says nothing about two of them. Nor does what both lack.
_COMMONPLACE = 0.75
_ABSENT = frozenset({"false", "no", "0", "-", "none", "null", "n/a", "unknown", "other"})
_TRENDING: tuple[ReasonKind, str] = (
    "trending",
    "Trending: far more people than usual chose it lately.",
)


def explain(context: ModelContext, query: ResolvedQuery, lists: ListBatch) -> ListBatch:
    """The lists with at least one reason for each item, the strongest first."""
    explainer, reasons = Explainer(context, query), []
    with progress("Finding reasons", len(query.people), "list") as bar:
        for row, listed in enumerate(lists.items != MISSING):
            items, person, found = lists.items[row, listed], query.people.take(np.array([row])), {}
            if (personal := bool(lists.personal[row])) and len(items):
                found = explainer.personal(LeaveOneOut(context, query.scorer, person, items))
            reasons.append(
                [explainer.completed(i, found.get(i, []), personal) for i in items.tolist()]
            )
            bar.update()
    return lists._replace(reasons=reasons)


class EvidenceSet(NamedTuple):
    """Some of a person's items, or some of their attributes."""

    likes: tuple[int, ...] = ()
    columns: tuple[str, ...] = ()


class Attribution(NamedTuple):
    """Without the `evidence`, the score is lower by `gain`. So it is without its `core` alone."""

    evidence: EvidenceSet
    gain: float
    core: EvidenceSet


class LeaveOneOut:
    """What evidence adds to the scores of one person's list, found by scoring them without it."""

    def __init__(
        self, context: ModelContext, scorer: Scorer, person: Profiles, items: Ints
    ) -> None:
        self.scorer, self.model, self.person = scorer, context.scorer, person
        self.items = np.sort(items)
        self.scores = scorer.score(person, self.items)[0]
        # The list's items, and a sample of the catalogue to compare them with.
        self.sample = np.union1d(items, fixed_sample(len(context.catalog), _SAMPLE_SIZE))
        self.is_listed = np.isin(self.sample, items)
        # In a large catalogue the list is no fair part of the sample.
        self.is_unfair = self.is_listed & (len(context.catalog) > _SAMPLE_SIZE)
        likes = self.likes = person.likes.items
        none = np.zeros((0, len(self.sample)), np.float32)
        similarity = self.model.similar(likes, self.sample) if len(likes) else none
        self.by_similarity = np.argsort(-similarity[:, self.is_listed], axis=0, kind="stable")
        is_repeat = np.c_[likes] == self.items
        self.is_related = self._favoured(similarity, np.c_[likes] == self.sample) | is_repeat

    def related_likes(self, n: int) -> tuple[int, ...]:
        """The likes that are related to item `n`, the most similar first."""
        order = self.by_similarity[:, n]
        return tuple(self.likes[order[self.is_related[order, n]]].tolist())

    def attributions(self) -> list[list[Attribution]]:
        """For each item, the likes that raised it most and the attributes that did, if any."""
        tried = self.likes
        if len(tried) > _SHORT_HISTORY:
            tried = np.union1d(tried[self.by_similarity[:_FEW]], tried[-_FEW:])
        likes = [EvidenceSet(likes=(like,)) for like in tried.tolist()]
        columns = [EvidenceSet(columns=(name,)) for name in self.person.attributes.row(0)]
        gains = self._gains([*likes, *columns])
        # Groups to try for each item and kind of evidence, in order of preference.
        plans = []
        for n, is_related in enumerate(self._related_attributes().T):
            alike = self.related_likes(n)
            singles = [each for each in likes if each.likes[0] in alike]
            plans.append((n, _strongest(singles, gains, n) or _ever_larger(alike)))
            if singles := list(compress(columns, is_related)):
                plans.append((n, _strongest(singles, gains, n) or [_joined(singles)]))
        gains |= self._gains([each for _, groups in plans for each in groups if each not in gains])
        found: list[list[Attribution]] = [[] for _ in self.items]
        for n, groups in plans:
            if held := [group for group in groups if gains[group][n]]:
                core = min(held, key=lambda group: len(group.likes))
                found[n].append(Attribution(held[0], float(gains[held[0]][n]), core))
        return found

    def interest_gains(self) -> Iterator[tuple[Interest, Floats]]:
        """An item gains only if it matches, or if the interest clearly favours it."""
        if isinstance(self.scorer, BoostedScorer):
            scores = self.scorer.score(self.person, self.sample)
            for interest in self.scorer.interests:
                lower = self.scorer.without(interest).score(self.person, self.sample)
                (related,) = self._favoured(scores - lower, np.isin(self.sample, self.person.items))
                gains = _excess(self.scores, lower[0, self.is_listed])
                # If it pushes some items far down, one that it barely moves seems favoured.
                related &= gains >= _WORTH_NAMING * gains.max(initial=0)
                yield interest, gains * (related | (interest.matches[self.items] > 0))

    def _favoured(self, effects: Floats, ignored: Mask) -> Mask:
        """For rows of effects on the sample, which items of the list each clearly favours."""
        scored = np.ma.masked_less_equal(effects.astype(np.float64), LAST)
        effects = np.maximum(effects, scored.min(axis=1, keepdims=True).filled(0))
        ignored = np.broadcast_to(ignored | self.is_unfair, effects.shape)
        usual = np.ma.masked_where(ignored, effects)
        bar = usual.mean(axis=1, keepdims=True) + _RELATED * usual.std(axis=1, keepdims=True)
        # Where much of the catalogue is related, it is enough to be nearer the top than the bottom.
        middle = (usual.min(axis=1, keepdims=True) + usual.max(axis=1, keepdims=True)) / 2
        return _excess(effects[:, self.is_listed], np.minimum(bar, middle).filled(0)) > 0

    def _related_attributes(self) -> Mask:
        """For each attribute alone: an item scores high, and rises more than most."""
        if not (names := list(self.person.attributes.row(0))):
            return np.zeros((0, len(self.items)), bool)
        seen = tuple(self.person.items.tolist())
        alone = self.without([EvidenceSet(seen, tuple(set(names) - {name})) for name in names])
        own, usual = self.model.score(alone, self.sample), self.model.score(STRANGER, self.sample)
        lifts = np.ma.masked_where(np.broadcast_to(usual <= LAST, own.shape), own - usual)
        rises: Mask = (lifts > lifts.mean(axis=1, keepdims=True)).filled(False)
        return self._favoured(own, usual <= LAST) & rises[:, self.is_listed]

    def _gains(self, omitted: Sequence[EvidenceSet]) -> dict[EvidenceSet, Floats]:
        """What each adds to every item's score, from one call of the scorer."""
        if not (omitted := list(dict.fromkeys(omitted))):
            return {}
        lacking = self.without(omitted)
        gains = _excess(self.scores, self.scorer.score(lacking, self.items))
        if self.scorer is not self.model:
            # A like also takes a rival out of the ranking. Only what the model sees in it counts.
            own = self.model.score(self.person, self.items)
            gains *= _excess(own, self.model.score(lacking, self.items)) > 0
        return dict(zip(omitted, gains, strict=True))

    def without(self, omitted: Sequence[EvidenceSet]) -> Profiles:
        copies = self.person.take(np.zeros(len(omitted), np.int64))
        kept = np.concatenate([~np.isin(self.person.items, each.likes) for each in omitted])
        columns = {
            name: column.take(np.array([MISSING if name in e.columns else 0 for e in omitted]))
            for name, column in self.person.attributes.columns.items()
        }
        return replace(copies.where(kept), attributes=Table(len(omitted), columns))


def _excess(scores: Floats, others: Floats) -> Floats:
    """How much higher the scores are, or 0 if by no more than rounding."""
    return np.where(scores - others > rounding(scores), scores - others, 0)


def _strongest(
    singles: list[EvidenceSet], gains: dict[EvidenceSet, Floats], n: int
) -> list[EvidenceSet]:
    """The few that add most to item `n`, together, and then the strongest alone."""
    best = sorted(singles, key=lambda single: -gains[single][n])[:_MOST_NAMED]
    if not (best and (most := gains[best[0]][n])):
        return []
    return [_joined([each for each in best if gains[each][n] >= _WORTH_NAMING * most]), best[0]]


def _ever_larger(likes: tuple[int, ...]) -> list[EvidenceSet]:
    """Where likes stand in for each other, no single one matters, but a group may."""
    sizes = sorted({min(size, len(likes)) for size in (2, 4, 8, 32, len(likes))})
    return [EvidenceSet(likes=likes[:size]) for size in sizes if size]


def _joined(sets: Sequence[EvidenceSet]) -> EvidenceSet:
    return EvidenceSet(sum((s.likes for s in sets), ()), sum((s.columns for s in sets), ()))


class Explainer:
    """Puts reasons into words."""

    def __init__(self, context: ModelContext, query: ResolvedQuery) -> None:
        self.context, self.query, self.fresh = context, query, bool(query.options.fresh)

    def personal(self, effects: LeaveOneOut) -> dict[int, list[Reason]]:
        person, interests, found = effects.person, list(effects.interest_gains()), {}
        for n, attributions in enumerate(effects.attributions()):
            item = int(effects.items[n])
            raising = [(interest, gains[n]) for interest, gains in interests if gains[n]]
            matched = [_of_interest(each, item) for each, _ in raising if each.matches[item]]
            weighed = [(a.gain, [*self._of_evidence(a, person, item)]) for a in attributions]
            if self.context.model.personal and not matched:
                weighed += [(gain, [_of_interest(each, item)]) for each, gain in raising]
            weighed.sort(key=lambda pair: -pair[0])
            strong = [some for gain, some in weighed if gain >= _WORTH_NAMING * weighed[0][0]]
            found[item] = matched + [reason for some in strong for reason in some]
        for fallback in (self._again, self._by_place, self._by_dislikes):
            if unexplained := {item for item in found if not found[item]}:
                found |= {item: [reason] for item, reason in fallback(effects, unexplained)}
        return found

    def completed(self, item: int, reasons: list[Reason], personal: bool) -> tuple[Reason, ...]:
        """With a reason that holds for anyone, if it has no other, or is trending or fresh."""
        if self._is_promoted(item):
            reasons = [Reason("promoted", (), "Promoted by the shop."), *reasons]
        is_trending = bool(self.context.scorer.trending(np.array([item]))[0])
        if reasons and not (is_trending or (self.fresh and self._is_new(item))):
            return tuple(reasons)
        kind, text = _TRENDING if is_trending else self._for_anyone(item)
        return *reasons, Reason(kind, (), text if personal else f"Not personal. {text}")

    def _of_evidence(self, found: Attribution, person: Profiles, item: int) -> Iterator[Reason]:
        (likes, columns), core = found.evidence, found.core.likes
        if columns:
            cells = person.attributes.row(0)
            described = " and ".join(f"{name} is {cells[name]}" for name in columns)
            yield Reason("attribute", columns, f"Popular with people whose {described}.")
            return
        verb = "liked" if np.isin(likes, left_out(person).items).all() else "showed interest in"
        yield Reason("liked", self._ids(likes), f"Because you {verb} {self._names(likes)}.")
        if self.context.model.places_new_items and (link := self._rarest_link(item, core)):
            shared = f"Shares {': '.join(link)}"
            text = f"{shared}." if core == likes else f"{shared} with {self._names(core)}."
            yield Reason("shared", self._ids(core), text, link)

    def _rarest_link(self, item: int, others: Sequence[int]) -> tuple[str, str] | None:
        """A column and its value, or a relation and its other end, that all the items have."""
        if item in others:
            return None
        catalog, graph = self.context.catalog, self.context.graph
        if len(others) == 1 and (relation := graph.neighbours(item).get(others[0])) is not None:
            return "a link", catalog.relations[relation]
        links: list[tuple[int, str, str]] = []
        for facet in self.context.facets.categories():
            codes = set.intersection(*(set(facet.codes_of(i).tolist()) for i in (item, *others)))
            links += [(facet.uses[code], facet.name, facet.values[code]) for code in codes]
        links = [link for link in links if link[2].casefold() not in _ABSENT]
        edges = set.intersection(*(set(graph.neighbours(i).items()) for i in (item, *others)))
        links += [(graph.degree(n), catalog.relations[r], graph.name(n)) for n, r in edges]
        return min(links)[1:] if links and min(links)[0] <= _COMMONPLACE * len(catalog) else None

    def _again(self, effects: LeaveOneOut, items: set[int]) -> Iterator[tuple[int, Reason]]:
        if self.query.rules is not None and self.query.rules.due_first:
            for item in items.intersection(left_out(effects.person).items.tolist()):
                yield item, Reason("again", self._ids([item]), "You chose it before.")

    def _by_dislikes(self, effects: LeaveOneOut, items: set[int]) -> Iterator[tuple[int, Reason]]:
        """A dislike raises no score, but lets an item pass those that it lowers."""
        person, scorer, latest = effects.person, effects.scorer, left_out(effects.person).distinct()
        if not (dislikes := latest.items[latest.opinions == DISLIKE].tolist()):
            return
        singles = [(each,) for each in dislikes[-_SHORT_HISTORY:]]
        groups = [(), *singles, tuple(reversed(dislikes))]
        lacking = effects.without([EvidenceSet(group) for group in groups])
        others = np.setdiff1d(self.query.items, person.items)
        (rivals,), _ = rank(scorer, lacking.take(np.array([len(groups) - 1])), others, _SAMPLE_SIZE)
        rivals = np.union1d(rivals, [*items])
        scores = scorer.score(lacking, rivals)
        for item in items:
            own = scores[:, [rivals.searchsorted(item)]]
            now, *before = np.count_nonzero(_excess(own, scores) == 0, axis=1).tolist()
            # One dislike is named alone if it is enough.
            for n in (int(np.argmax(before[:-1])), len(singles)):
                if _is_a_rise(before[n], now):
                    named = groups[n + 1]
                    text = f"Unlike {self._names(named)}, which you disliked."
                    yield item, Reason("disliked", self._ids(named), text)
                    break

    def _by_place(self, effects: LeaveOneOut, items: set[int]) -> Iterator[tuple[int, Reason]]:
        """Some models score people with no likes on another scale, so that only places compare."""
        person, likes = effects.person, set(effects.likes.tolist())
        related = {
            item: alike
            for n, item in enumerate(effects.items.tolist())
            if item in items and set(alike := effects.related_likes(n)) == likes
        }
        if not (likes and related) or effects.scorer is not effects.model:
            return
        rivals = np.union1d(np.setdiff1d(self.context.visible_items, person.items), [*related])
        bare = person.where(~np.isin(person.items, [*likes]))
        scores = (effects.model.score(who, rivals)[0] for who in (person, bare))
        orders = (np.argsort(-each, kind="stable") for each in scores)
        places = [1 + np.argsort(order)[np.searchsorted(rivals, [*related])] for order in orders]
        for (item, alike), now, before in zip(related.items(), *places, strict=True):
            if _is_a_rise(before, now):
                text = f"Up from place {before:,} to {now:,} since you liked {self._names(alike)}."
                yield item, Reason("history", self._ids(alike), text)

    def _for_anyone(self, item: int) -> tuple[ReasonKind, str]:
        if self._is_new(item) and (self.fresh or not self._is_popular[item]):
            return "new", "New in the catalogue."
        if not self._is_popular[item]:
            return "none", "The next best, with no clear reason."
        if not (fans := self.context.like_counts[item]):
            return "popular", "Ranks high for a stranger."
        return "popular", f"Popular: liked by {fans:,} {'person' if fans == 1 else 'people'}."

    def _is_promoted(self, item: int) -> bool:
        if (rules := self.query.rules) is None:
            return False
        return item in rules.pins or (rules.boosts is not None and rules.boosts[item] > 0)

    def _is_new(self, item: int) -> bool:
        return bool(len(self.context.dataset.profiles.items) and self.context.is_new[item])

    @cached_property
    def _is_popular(self) -> Mask:
        """An item must be well liked, and the model must favour it for a stranger."""
        scores, fans = self.context.stranger_scores, self.context.like_counts
        if not len(self.context.dataset.profiles.items):
            return scores > np.median(scores)
        return scores.any() & (scores >= np.median(scores)) & (fans >= np.median(fans).clip(1))

    def _ids(self, items: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.context.catalog.items[item] for item in items)

    def _names(self, items: Sequence[int]) -> str:
        *names, last = (f"“{self.context.graph.name(item)}”" for item in items[:3])
        if len(items) > 3:
            last = f"{len(items) - 2:,} more"
        return f"{', '.join(names)} and {last}" if names else last


def _is_a_rise(before: int, now: int) -> bool:
    return before >= max(now + _LEAST_RISE, now * _LEAST_RATIO)


def _of_interest(interest: Interest, item: int) -> Reason:
    kind, given, name, matches = interest
    verb = "Matches" if matches[item] else "Goes with"
    what = f"interest in {name}" if kind == "interest" else f"wish “{name}”"
    return Reason(kind, (given,), f"{verb} your {what}.")
