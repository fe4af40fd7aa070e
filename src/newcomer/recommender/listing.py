"""From people or items to their lists: steer, rank, arrange and explain."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from newcomer.core.arrays import Flags, Ints
from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.core.ids import MISSING
from newcomer.core.profiles import Profiles
from newcomer.core.progress import progress
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.recommender import scoring
from newcomer.recommender.arranging import Arrangement
from newcomer.recommender.digest import Digest
from newcomer.recommender.reasons import Explainer
from newcomer.recommender.results import Lists, Reason
from newcomer.recommender.steering import Steered
from newcomer.recommender.wants import Want
from newcomer.training.ranking import rank

Similarity = Literal["taste", "content"]


@dataclass(frozen=True, eq=False)
class Request:
    """All that is asked of lists, apart from whom they are for."""

    items: Ints
    k: int
    repeats: bool
    wants: tuple[Want, ...]
    arrangement: Arrangement | None
    explain: bool

    @property
    def is_plain(self) -> bool:
        return not (self.wants or self.arrangement or self.explain)


def for_people(digest: Digest, people: Profiles, request: Request) -> Lists:
    scorer, dataset, arrangement = digest.scorer, digest.dataset, request.arrangement
    if request.wants:
        scorer = Steered(scorer, request.wants, dataset.catalog.hidden, dataset.scale)
    ranker = partial(arrangement.rank if arrangement else rank, scorer, repeats=request.repeats)
    items, scores = scoring.best_items(ranker, people, request.items, request.k)
    personal = scoring.unlike(digest.usual_scores, items, scores) | bool(request.wants)
    if not personal.all() and len(doubtful := np.flatnonzero(~personal & _have_evidence(people))):
        personal[doubtful] = scoring.unlike_elsewhere(
            scorer, digest.usual_scores, people.take(doubtful), request.items
        )
    lists = Lists(items, scores, personal)
    if not request.explain:
        return lists
    explainer = Explainer(digest, scorer, fresh=bool(arrangement and arrangement.fresh))
    return lists._replace(reasons=_reasons(explainer, people, lists))


def for_items(digest: Digest, sources: Ints, by: Similarity, items: Ints, k: int) -> Lists:
    if by not in get_args(Similarity):
        raise InputError(
            f"items cannot be similar by {by!r}", choose_from(by, get_args(Similarity))
        )
    scorer: Scorer = scoring.Likeness(digest.scorer) if by == "taste" else digest.content
    fans = Profiles.from_events(Table(len(sources)), np.arange(len(sources)), sources)
    lists, scores = scoring.best_items(partial(rank, scorer), fans, items, k)
    if by == "taste" and not digest.model.personal:
        warn(f"The model {digest.model.name} knows no tastes. Ask for similar items by content.")
    elif blank := digest.dataset.catalog.items.take(sources[scoring.baseless(lists, scores)]):
        other = "content" if by == "taste" else "taste"
        warn(f"Nothing is like {some_of(blank)} by {by}: the order is arbitrary. Try {other}.")
    return Lists(lists, scores, np.zeros(len(sources), bool))


def _have_evidence(people: Profiles) -> Flags:
    cells = (column.codes != MISSING for column in people.attributes.columns.values())
    return np.asarray(np.any([people.lengths > 0, *cells], axis=0))


def _reasons(
    explainer: Explainer, people: Profiles, lists: Lists
) -> list[list[tuple[Reason, ...]]]:
    reasons = []
    with progress("Finding reasons", len(people), "list") as bar:
        for row, listed in enumerate(lists.items != MISSING):
            person, personal = people.take(np.array([row])), bool(lists.personal[row])
            items, scores = lists.items[row, listed], lists.scores[row, listed]
            reasons.append(explainer.explain(person, items, scores, personal=personal))
            bar.update()
    return reasons
