"""Why each item is in a list. Every sentence starts with our own words, never with the data's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.recommender.digest import Digest
from newcomer.recommender.links import rarest_link
from newcomer.recommender.omission import WORTH_NAMING, Omissions, Support, gains_over
from newcomer.recommender.results import Reason, ReasonKind
from newcomer.recommender.steering import Steered
from newcomer.recommender.wants import Want

# A rise is worth telling if it is by this many places, and from this many times as far down.
_LEAST_RISE, _LEAST_RATIO = 3, 1.5


@dataclass(frozen=True, eq=False)
class Explainer:
    """For the lists that `scorer` made. With `fresh`, they have places reserved for new items."""

    digest: Digest
    scorer: Scorer
    fresh: bool

    def explain(
        self, person: Profiles, items: Ints, scores: Floats, *, personal: bool
    ) -> list[tuple[Reason, ...]]:
        """At least one reason for each item, the strongest first."""
        found: dict[int, list[Reason]] = {item: [] for item in items.tolist()}
        if personal and found:
            order = np.argsort(items)
            size = len(self.digest.dataset.catalog)
            omissions = Omissions(self.scorer, person, items[order], scores[order], size)
            found |= self._personal(omissions)
            unexplained = {item for item in found if not found[item]}
            found |= {item: [reason] for item, reason in self._by_place(omissions, unexplained)}
        prefix = "" if personal else "Not personal. "
        for item, reasons in found.items():
            if not reasons or (self.fresh and self._is_new(item)):
                kind, text = self._plain(item)
                reasons.append(Reason(kind, (), prefix + text))
        return [tuple(reasons) for reasons in found.values()]

    def _personal(self, omissions: Omissions) -> dict[int, list[Reason]]:
        wanted, found = list(self._gains_of_wants(omissions)), {}
        for n, supports in enumerate(omissions.supports()):
            item = int(omissions.items[n])
            raising = [(want, gains[n]) for want, gains in wanted if gains[n]]
            matched = [_of_want(want, item) for want, _ in raising if want.matches[item]]
            weighed = [(s.gain, [*self._of_support(s, omissions.person, item)]) for s in supports]
            if self.digest.model.personal and not matched:
                weighed += [(gain, [_of_want(want, item)]) for want, gain in raising]
            weighed.sort(key=lambda pair: -pair[0])
            strong = [some for gain, some in weighed if gain >= WORTH_NAMING * weighed[0][0]]
            found[item] = matched + [reason for some in strong for reason in some]
        return found

    def _gains_of_wants(self, omissions: Omissions) -> Iterator[tuple[Want, Floats]]:
        """An item gains only if it matches, or if the want clearly favours it."""
        if isinstance(self.scorer, Steered):
            person, items, wider = omissions.person, omissions.items, omissions.with_sample
            scores = self.scorer.score(person, wider)
            for want in self.scorer.wants:
                without = self.scorer.without(want).score(person, wider)
                (related,) = omissions.stand_out(scores - without, np.isin(wider, person.items))
                gains = gains_over(omissions.scores, without[0, np.isin(wider, items)])
                yield want, gains * (related | (want.matches[items] > 0))

    def _of_support(self, support: Support, person: Profiles, item: int) -> Iterator[Reason]:
        likes, columns = support.evidence
        if columns:
            cells = person.attributes.row(0)
            traits = " and ".join(f"{name} is {cells[name]}" for name in columns)
            yield Reason("attribute", columns, f"Popular with people whose {traits}.")
            return
        yield Reason("liked", self._ids(likes), f"Because you liked {self._names(likes)}.")
        core = support.core.likes
        if self.digest.model.places_new_items and (link := rarest_link(self.digest, item, core)):
            shared = f"Shares {': '.join(link)}"
            text = f"{shared}." if core == likes else f"{shared} with {self._names(core)}."
            yield Reason("shared", self._ids(core), text, link)

    def _by_place(self, omissions: Omissions, items: set[int]) -> Iterator[tuple[int, Reason]]:
        """Some models score people with no likes on another scale, so that only places compare."""
        person, likes = omissions.person, set(omissions.person.likes.items.tolist())
        related = {
            item: alike
            for n, item in enumerate(omissions.items.tolist())
            if item in items and set(alike := omissions.related_likes(n)) == likes
        }
        if not (likes and related) or isinstance(self.scorer, Steered):
            return
        rivals = np.union1d(np.setdiff1d(self.digest.shown, person.items), [*related])
        columns = np.searchsorted(rivals, [*related])
        bare = person.where(~np.isin(person.items, [*likes]))
        places = [_places(self.scorer.score(who, rivals)[0])[columns] for who in (person, bare)]
        for (item, alike), now, before in zip(related.items(), *places, strict=True):
            if before >= max(now + _LEAST_RISE, now * _LEAST_RATIO):
                text = f"Up from place {before:,} to {now:,} since you liked {self._names(alike)}."
                yield item, Reason("history", self._ids(alike), text)

    def _plain(self, item: int) -> tuple[ReasonKind, str]:
        if self._is_new(item) and (self.fresh or not self._is_popular(item)):
            return "new", "New: few people have tried it yet."
        if not self._is_popular(item):
            return "none", "The next best, with no clear reason."
        if not (fans := self.digest.like_counts[item]):
            return "popular", "Ranks high for a stranger."
        return "popular", f"Popular: liked by {fans:,} {'person' if fans == 1 else 'people'}."

    def _is_new(self, item: int) -> bool:
        return bool(len(self.digest.dataset.profiles.items) and self.digest.new[item])

    def _is_popular(self, item: int) -> bool:
        """It must be well liked, and the model must favour it for a stranger."""
        usual, fans = self.digest.usual_scores, self.digest.like_counts
        middle_score, middle_fans = self._medians
        if not len(self.digest.dataset.profiles.items):
            return bool(usual[item] > middle_score)
        return bool(
            usual.any() and usual[item] >= middle_score and fans[item] >= max(middle_fans, 1)
        )

    @cached_property
    def _medians(self) -> tuple[float, float]:
        return float(np.median(self.digest.usual_scores)), float(np.median(self.digest.like_counts))

    def _ids(self, items: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.digest.dataset.catalog.items[item] for item in items)

    def _names(self, items: Sequence[int]) -> str:
        *names, last = (f"“{self.digest.neighbours.name(item)}”" for item in items[:3])
        if len(items) > 3:
            last = f"{len(items) - 2:,} more"
        return f"{', '.join(names)} and {last}" if names else last


def _places(scores: Floats) -> Ints:
    return 1 + np.argsort(np.argsort(-scores, kind="stable"))


def _of_want(want: Want, item: int) -> Reason:
    verb = "Matches" if want.matches[item] else "Goes with"
    what = f"interest in {want.name}" if want.kind == "interest" else f"wish “{want.name}”"
    return Reason(want.kind, (want.given,), f"{verb} your {what}.")
