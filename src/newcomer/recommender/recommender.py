"""A fitted model as its users see it: ids in, lists out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Unpack

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.ids import MISSING, Ids
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.data.options import Reading
from newcomer.models.registry import find_defined
from newcomer.numeric.topk import top_k
from newcomer.recommender import filters, listing, lookup, scoring
from newcomer.recommender.arranging import Arrangement
from newcomer.recommender.asking import next_question
from newcomer.recommender.digest import Digest
from newcomer.recommender.filters import Among, Where
from newcomer.recommender.listing import Request, Similarity
from newcomer.recommender.lookup import Id, OneOrMany
from newcomer.recommender.orders import Order
from newcomer.recommender.person import profile_of
from newcomer.recommender.results import Prospect, Question, Ranking, Rankings
from newcomer.recommender.wants import Interests, wants_of
from newcomer.storage import model_file

# Whatever reads tables is imported where it is used, so that one list needs none of it.
if TYPE_CHECKING:
    import polars as pl

    from newcomer.data.sources import Source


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
        interests: Interests = (),
        wish: str | None = None,
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
        where: Where = None,
        repeats: bool = False,
        fresh: float = 0,
        diversity: float = 0,
        at_most: Mapping[str, int] | None = None,
        explain: bool = False,
    ) -> Ranking:
        """The best `k` items that one person has not met. With no evidence, that is a stranger.

        `liked` (oldest first), `disliked`, `attributes`, `interests` ("genre=scifi", or an entity)
        and a `wish` in free text add to what the model knows of `user`, for this call alone.

        `among` is ids, or a `Path` or a frame with the column `item`. `where` gives columns a
        value, a range ("10..20") or a list. With `repeats`, liked items may come again. `fresh` is
        the share of places for new items, `diversity` runs from 0 to 1, and `at_most` limits the
        items for each value of a column. `explain` gives each result its `reasons`.
        """
        request = Request(
            self._candidates(among, exclude, where),
            _checked_length(k),
            repeats,
            wants_of(self._digest, interests, wish),
            Arrangement.of(self._digest, fresh, diversity, at_most),
            explain,
        )
        order = Order.of(self._digest, request, user, liked, disliked, attributes or {})
        lists = listing.for_people(self._digest, order.person, request)
        return lists.ranking(0, self.dataset.catalog)

    def recommend_many(
        self,
        *,
        users: object = None,
        histories: object = None,
        interests: Interests = (),
        wish: str | None = None,
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
        where: Where = None,
        repeats: bool = False,
        fresh: float = 0,
        diversity: float = 0,
        at_most: Mapping[str, int] | None = None,
        explain: bool = False,
    ) -> Rankings:
        """A list for everyone named in `users` or `histories`, or else for every known user.

        Each is a file or a frame, laid out like users.csv and interactions.csv. The other arguments
        are those of `recommend`, and hold for everyone.
        """
        request = Request(
            self._candidates(among, exclude, where),
            _checked_length(k),
            repeats,
            wants_of(self._digest, interests, wish),
            Arrangement.of(self._digest, fresh, diversity, at_most),
            explain,
        )
        if users is None and histories is None:
            known = self._known_users()
            ids, people = lookup.user_ids(self.dataset, known), self.dataset.profiles.take(known)
        else:
            from newcomer.data.queries import read_people

            ids, people = read_people(self.dataset, users, histories)
        lists = listing.for_people(self._digest, people, request)
        return Rankings("user", Ids(tuple(ids)), lists, self.dataset.catalog)

    def ask(
        self,
        *,
        liked: OneOrMany = (),
        disliked: OneOrMany = (),
        skipped: OneOrMany = (),
        among: Among = None,
        exclude: OneOrMany = (),
        where: Where = None,
    ) -> Question | None:
        """The item whose answer would reveal most about a newcomer, or None if none is left.

        Give the answers so far. `skipped` are the items that they did not know.
        """
        catalog, items = self.dataset.catalog, self._candidates(among, exclude, where)
        person = profile_of(self.dataset, None, liked, disliked, {})
        unknown = lookup.find_items(catalog, skipped, "items")
        item = next_question(self._digest, person, unknown, items)
        return None if item is None else Question(catalog.items[item], catalog.title(item))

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
        where: Where = None,
    ) -> Ranking:
        """By taste, what people who like the item also like, or would. By content, lookalikes."""
        source = np.array([lookup.find_item(self.dataset.catalog, item)])
        items = self._candidates(among, exclude, where)
        lists = listing.for_items(self._digest, source, by, items, _checked_length(k))
        return lists.ranking(0, self.dataset.catalog)

    def similar_all(
        self,
        *,
        by: Similarity = "taste",
        k: int = 10,
        among: Among = None,
        exclude: OneOrMany = (),
        where: Where = None,
    ) -> Rankings:
        """As `similar`, for every item that is not hidden."""
        catalog, sources = self.dataset.catalog, self._digest.shown
        items = self._candidates(among, exclude, where)
        lists = listing.for_items(self._digest, sources, by, items, _checked_length(k))
        return Rankings("source", Ids(tuple(catalog.items.take(sources))), lists, catalog)

    def audience(self, item: Id, *, k: int = 10) -> list[Prospect]:
        """The `k` known users for whom the item stands out most, of those who have not met it."""
        k = _checked_length(k)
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

    def add(self, *sources: "Source", **reading: Unpack[Reading]) -> "Recommender":
        """A new recommender that also knows these items, users, events and triples.

        Nothing is trained. For a known item or user, only the columns given change.
        """
        from newcomer.data.reading import extend

        dataset, changed = extend(self.dataset, sources, **reading)
        new = dataset.catalog.items.names[len(self.dataset.catalog) :]
        if new and not self.model.places_new_items:
            fate = "ranks them last" if self.model.task == "ranking" else "rates them all alike"
            warn(f"The model {self.model.name} cannot place new items, and {fate}: {some_of(new)}.")
        if self.model.federated and len(dataset.users) > len(self.dataset.users):
            warn("This copy of the model holds people's histories and attributes. Keep it private.")
        scorer = self.scorer.updated(dataset, changed)
        if len(dataset.tombstones) > len(self.dataset.tombstones):
            scorer = scorer.forgetting(dataset)
        return Recommender(self.model, dataset, scorer)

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

    def _candidates(self, among: Among, exclude: OneOrMany, where: Where) -> Ints:
        return filters.candidates(self._digest, among, exclude, where)

    def _known_users(self) -> Ints:
        if not len(self.dataset.users):
            why = ", because it is federated" if self.model.federated else ""
            warn(f"The model knows nobody{why}. Bring people in with `add`.")
        return self.dataset.named_users()

    @cached_property
    def _digest(self) -> Digest:
        return Digest(self.model, self.dataset, self.scorer)


def digest_of(recommender: Recommender) -> Digest:
    """For the service, which keeps people itself and makes several lists at once."""
    return recommender._digest


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. It runs no code from the file, and needs neither the data nor PyTorch."""
    return Recommender(*model_file.read(path, find_defined))


def _checked_length(k: object) -> int:
    if not isinstance(k, Integral) or int(k) < 1:
        raise InputError(f"k cannot be {k!r}", "Give the list's length, a whole number from 1.")
    return int(k)
