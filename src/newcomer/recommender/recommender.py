"""A fitted model as its users see it: ids in, lists out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, choose_from, some_of, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.model import Model
from newcomer.core.profiles import Profiles
from newcomer.core.scorer import Scorer
from newcomer.core.table import Table
from newcomer.numeric.topk import top_k
from newcomer.recommender import lookup, model_file, scoring
from newcomer.recommender.lookup import Among, Id, OneOrMany
from newcomer.recommender.person import profile_of
from newcomer.recommender.results import Lists, Prospect, Ranking, Rankings

# Whatever reads tables is imported where it is used, so that one list needs none of it.
if TYPE_CHECKING:
    import polars as pl

    from newcomer.data.sources import Source

Similarity = Literal["taste", "content"]


@dataclass(frozen=True, eq=False, repr=False)
class Recommender:
    """What `fit` and `load` return. It never changes, so threads can share it.

    An item that the model does not know is skipped, with a `NewcomerWarning` that names it. A list
    never holds a hidden item, and is shorter than `k` only when no more items qualify.
    """

    model: Model
    dataset: Dataset
    scorer: Scorer

    def __repr__(self) -> str:
        sizes = f"{len(self.dataset.catalog):,} items, {len(self.dataset.named_users()):,} users"
        return f"<Recommender: {self.model.name}, {sizes}>"

    def recommend(
        self,
        *,
        user: Id | None = None,
        liked: OneOrMany = (),
        disliked: OneOrMany = (),
        attributes: Mapping[str, object] | None = None,
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
    ) -> Ranking:
        """The best `k` items that one person has not met. With no evidence, that is a stranger.

        `liked` (oldest first), `disliked` and `attributes` add to what the model knows of `user`,
        for this call alone. `among` is ids, or a `Path` or a frame with the column `item`.
        """
        if attributes and not self.model.reads_user_attributes:
            warn(f"The model {self.model.name} makes no use of a person's attributes.")
        profile = profile_of(self.dataset, user, liked, disliked, attributes or {})
        return self._for_people([""], profile, k, among, exclude)[""]

    def recommend_many(
        self,
        *,
        users: object = None,
        histories: object = None,
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
    ) -> Rankings:
        """A list for everyone named in `users` or `histories`, or else for every known user.

        Each is a file or a frame, laid out like users.csv and interactions.csv.
        """
        if users is None and histories is None:
            known = self._known_users()
            ids, profiles = lookup.user_ids(self.dataset, known), self.dataset.profiles.take(known)
        else:
            from newcomer.data.queries import read_people

            ids, profiles = read_people(self.dataset, users, histories)
        return self._for_people(list(ids), profiles, k, among, exclude)

    def predict(
        self, pairs: object, *, users: object = None, histories: object = None
    ) -> "pl.DataFrame":
        """A Polars frame of `user`, `item` and `rating`, with a row for each row of `pairs`.

        Each argument is a file or a frame. An unknown item gets the person's mean prediction.
        """
        from newcomer.recommender.prediction import predict

        if self.model.task != "rating":
            raise InputError("the model makes lists, not ratings", "Fit one with --task rating.")
        return predict(self.dataset, self.scorer, pairs, users, histories)

    def similar(
        self,
        item: Id,
        *,
        by: Similarity = "taste",
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
    ) -> Ranking:
        """By taste, what people who like the item also like, or would. By content, lookalikes."""
        source = np.array([lookup.find_item(self.dataset.catalog, item)])
        return self._for_items(source, by, k, among, exclude)[str(item)]

    def similar_all(
        self,
        *,
        by: Similarity = "taste",
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
    ) -> Rankings:
        """As `similar`, for every item that is not hidden."""
        sources = np.flatnonzero(~self.dataset.catalog.hidden)
        return self._for_items(sources, by, k, among, exclude)

    def audience(self, item: Id, *, k: int = 10) -> list[Prospect]:
        """The `k` known users for whom the item stands out most, of those who have not met it."""
        _check_length(k)
        catalog, profiles = self.dataset.catalog, self.dataset.profiles
        position = lookup.find_item(catalog, item)
        users = np.setdiff1d(self._known_users(), profiles.people[profiles.items == position])
        scores = scoring.standard_scores(self.scorer, profiles.take(users), position, len(catalog))
        if len(users) and np.isneginf(scores).all():
            warn(f"The model {self.model.name} cannot tell who would like {str(item)!r}.")
        elif not (self.model.personal or self.model.reads_user_attributes):
            warn(f"The model {self.model.name} gives everyone the same scores.")
        places, best = top_k(scores[np.newaxis], k)
        found = places != MISSING
        ids = lookup.user_ids(self.dataset, users[places[found]])
        return list(map(Prospect, ids, best[found].tolist()))

    def add(self, *sources: "Source", columns: Mapping[str, str] | None = None) -> "Recommender":
        """A new recommender that also knows these items, users, events and triples.

        Nothing is trained. For a known item or user, only the columns given change.
        """
        from newcomer.data.reading import extend

        dataset, changed = extend(self.dataset, sources, columns=columns)
        new = dataset.catalog.items.names[len(self.dataset.catalog) :]
        if new and not self.model.places_new_items:
            fate = "ranks them last" if self.model.task == "ranking" else "rates them all alike"
            warn(f"The model {self.model.name} cannot place new items, and {fate}: {some_of(new)}.")
        if self.model.federated and len(dataset.users) > len(self.dataset.users):
            warn("This copy of the model holds people's histories and attributes. Keep it private.")
        return Recommender(self.model, dataset, self.scorer.updated(dataset, changed))

    def adjusted(self, /, **settings: object) -> "Recommender":
        """A new recommender with other values for settings that need no training, such as gamma."""
        from newcomer.models.spec import choose

        if not settings:
            return self
        for key in settings.keys() - self.model.adjustable:
            cure = f"These can: {', '.join(self.model.adjustable) or 'none'}. Or fit again."
            raise InputError(f"{self.model.name} has no setting {key!r} that can change now", cure)
        model = choose(self.model, settings=settings)
        return Recommender(model, self.dataset, model.adjusted(self.scorer))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, with the known users' histories in it, or leave the old one whole."""
        model_file.write(path, self.model, self.dataset, self.scorer)

    def _for_people(
        self, ids: list[str], people: Profiles, k: int, among: Among, exclude: OneOrMany
    ) -> Rankings:
        _check_length(k)
        catalog = self.dataset.catalog
        items = lookup.candidates(catalog, among, exclude)
        lists, scores = scoring.best_items(self.scorer, people, items, k)
        personal = scoring.unlike(self._usual_scores, lists, scores)
        return Rankings("user", Ids(tuple(ids)), Lists(lists, scores, personal), catalog)

    def _for_items(
        self, sources: Ints, by: Similarity, k: int, among: Among, exclude: OneOrMany
    ) -> Rankings:
        _check_length(k)
        if by not in get_args(Similarity):
            cure = choose_from(by, get_args(Similarity))
            raise InputError(f"items cannot be similar by {by!r}", cure)
        catalog = self.dataset.catalog
        items = lookup.candidates(catalog, among, exclude)
        scorer = scoring.Likeness(self.scorer) if by == "taste" else self._content
        fans = Profiles.from_events(Table(len(sources)), np.arange(len(sources)), sources)
        lists, scores = scoring.best_items(scorer, fans, items, k)
        ids = Ids(tuple(catalog.items.take(sources)))
        if by == "taste" and not self.model.personal:
            warn(f"The model {self.model.name} knows no tastes. Ask for similar items by content.")
        elif blank := ids.take(np.flatnonzero(scoring.baseless(lists, scores))):
            other = "content" if by == "taste" else "taste"
            warn(f"Nothing is like {some_of(blank)} by {by}: the order is arbitrary. Try {other}.")
        return Rankings("source", ids, Lists(lists, scores, np.zeros(len(ids), bool)), catalog)

    def _known_users(self) -> Ints:
        if not len(self.dataset.users):
            why = ", because it is federated" if self.model.federated else ""
            warn(f"The model knows nobody{why}. Bring people in with `add`.")
        return self.dataset.named_users()

    @cached_property
    def _usual_scores(self) -> Floats:
        """What a stranger gets."""
        return self.scorer.score(scoring.STRANGER, np.arange(len(self.dataset.catalog))).ravel()

    @cached_property
    def _content(self) -> Scorer:
        from newcomer.models.content import ContentScorer

        return ContentScorer.of(self.dataset.catalog)


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. It runs no code from the file, and needs neither the data nor PyTorch."""
    return Recommender(*model_file.read(path))


def _check_length(k: object) -> None:
    if not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k cannot be {k!r}", "Give the list's length, a whole number from 1.")
