"""A fitted model as its users see it: ids in, lists out."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from os import PathLike
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, Unpack

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.events import EventBatch
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.data.options import ReadOptions
from newcomer.models.registry import find_defined
from newcomer.recommender import scoring
from newcomer.recommender.context import ModelContext
from newcomer.recommender.onboarding import QuestionSelector
from newcomer.recommender.pipeline import run
from newcomer.recommender.query import Among, BatchQuery, Id, ListOptions, OneOrMany, Query, Where
from newcomer.recommender.resolve import checked_length, find_item, find_items, resolve
from newcomer.recommender.results import Question, Ranking, Rankings, ScoredUser
from newcomer.recommender.scoring import Similarity
from newcomer.storage import model_file

# Whatever reads tables is imported where it is used, so that one list needs none of it.
if TYPE_CHECKING:
    import polars as pl

    from newcomer.data.sources import Source

P = ParamSpec("P")
Q = TypeVar("Q")
R = TypeVar("R")


def _keywords_of(
    query: Callable[P, Q],
) -> Callable[[Callable[["Recommender", Q], R]], Callable[Concatenate["Recommender", P], R]]:
    """Callers give the query's fields as keywords, so that each is declared only once."""

    def decorate(
        method: Callable[["Recommender", Q], R],
    ) -> Callable[Concatenate["Recommender", P], R]:
        @wraps(method)
        def call(self: "Recommender", /, *args: P.args, **keywords: P.kwargs) -> R:
            return method(self, query(*args, **keywords))

        own, fields = inspect.signature(method), inspect.signature(query).parameters.values()
        vars(call)["__signature__"] = own.replace(parameters=[own.parameters["self"], *fields])
        return call

    return decorate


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

    @_keywords_of(Query)
    def recommend(self, query: Query) -> Ranking:
        """The best `k` items that one person has not seen. With no evidence, that is a stranger.

        `liked` (oldest first), `disliked`, `attributes`, `interests` ("genre=scifi", or an entity)
        and a `wish` in free text add to what the model knows of `user`, for this call alone.

        `among` is ids, or a `Path` or a frame with the column `item`. `where` gives columns a
        value, a range ("10..20") or a list. With `repeats`, liked items may come again. `fresh` is
        the share of places for new items, `diversity` runs from 0 to 1, and `at_most` limits the
        items for each value of a column. `explain` gives each result its `reasons`.
        """
        return run(self.context, query).ranking(0, self.dataset.catalog)

    @_keywords_of(BatchQuery)
    def recommend_many(self, query: BatchQuery) -> Rankings:
        """A list for everyone named in `users` or `histories`, or else for every known user.

        Each is a file or a frame, laid out like users.csv and interactions.csv. The other arguments
        are those of `recommend`, and hold for everyone.
        """
        resolved = resolve(self.context, query)
        if query.users is None and query.histories is None:
            known = self._known_users()
            ids, people = self._user_ids(known), self.dataset.profiles.take(known)
        else:
            from newcomer.data.queries import read_people

            ids, people = read_people(self.dataset, query.users, query.histories)
        lists = run(self.context, resolved._replace(people=people))
        return Rankings("user", ids, lists, self.dataset.catalog)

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
        query = Query(liked=liked, disliked=disliked, among=among, exclude=exclude, where=where)
        resolved, catalog = resolve(self.context, query), self.dataset.catalog
        item = self._questions.next(resolved, find_items(catalog, skipped, "items"))
        return None if item is None else Question(catalog.items[item], catalog.title(item))

    def predict(
        self, pairs: object, *, users: object = None, histories: object = None
    ) -> "pl.DataFrame":
        """A Polars frame of `user`, `item` and `rating`, with a row for each row of `pairs`.

        Each argument is a file or a frame. An unknown item gets the person's mean prediction.
        """
        if self.model.task != "rating":
            raise InputError("the model makes lists, not ratings", "Fit one with --task rating.")
        return scoring.predict(self.context, pairs, users, histories)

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
        source = np.array([find_item(self.dataset.catalog, item)])
        options = ListOptions(k=k, among=among, exclude=exclude, where=where)
        return scoring.similar(self.context, source, by, options).ranking(0, self.dataset.catalog)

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
        catalog, sources = self.dataset.catalog, self.context.visible_items
        options = ListOptions(k=k, among=among, exclude=exclude, where=where)
        lists = scoring.similar(self.context, sources, by, options)
        return Rankings("source", catalog.items.take(sources), lists, catalog)

    def audience(self, item: Id, *, k: int = 10) -> list[ScoredUser]:
        """The `k` known users for whom the item stands out most, of those who have not seen it."""
        k, position = checked_length(k), find_item(self.dataset.catalog, item)
        users, scores = scoring.audience(self.context, position, self._known_users(), k)
        return list(map(ScoredUser, self._user_ids(users), scores.tolist()))

    def add(self, *sources: "Source", **reading: Unpack[ReadOptions]) -> "Recommender":
        """A new recommender that also knows these items, users, events and triples.

        Nothing is trained. For a known item or user, only the columns given change.
        """
        from newcomer.data.reading import extend

        dataset, changed, log = extend(self.dataset, sources, **reading)
        new = dataset.catalog.items.names[len(self.dataset.catalog) :]
        if new and not self.model.places_new_items:
            fate = "ranks them last" if self.model.task == "ranking" else "rates them all alike"
            warn(f"The model {self.model.name} cannot place new items, and {fate}: {some_of(new)}.")
        if self.model.federated and len(dataset.users) > len(self.dataset.users):
            warn("This copy of the model holds people's histories and attributes. Keep it private.")
        scorer = self.scorer.updated(dataset, changed)
        for change in log:
            if isinstance(change, EventBatch):
                scorer = scorer.observed(change)
            else:
                scorer = scorer.reassigned(change)
        if len(dataset.tombstones) > len(self.dataset.tombstones):
            scorer = scorer.forgetting(dataset)
        return Recommender(self.model, dataset, scorer)

    def adjusted(self, /, **settings: object) -> "Recommender":
        """A new recommender with other values for settings that need no training, such as gamma."""
        from newcomer.models.spec import build_model

        if not settings:
            return self
        for key in settings.keys() - self.model.adjustable:
            cure = f"These can: {', '.join(self.model.adjustable) or 'none'}. Or fit again."
            raise InputError(f"{self.model.name} has no setting {key!r} that can change now", cure)
        model = build_model(self.model, settings=settings)
        return Recommender(model, self.dataset, model.adjusted(self.scorer))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, with the known users' histories in it, or leave the old one whole."""
        model_file.write(path, self.model, self.dataset, self.scorer)

    @cached_property
    def context(self) -> ModelContext:
        return ModelContext(self.model, self.dataset, self.scorer)

    @cached_property
    def _questions(self) -> QuestionSelector:
        return QuestionSelector(self.context)

    def _known_users(self) -> Ints:
        if not len(self.dataset.users):
            why = ", because it is federated" if self.model.federated else ""
            warn(f"The model knows nobody{why}. Bring people in with `add`.")
        return self.dataset.named_users()

    def _user_ids(self, users: Ints) -> list[str]:
        return [user.removeprefix(GUEST) for user in self.dataset.users.take(users)]


def with_scorer(recommender: Recommender, scorer: Scorer) -> Recommender:
    """For a scorer that has followed the log. All that was worked out from the data is shared."""
    followed = Recommender(recommender.model, recommender.dataset, scorer)
    vars(followed)["context"] = recommender.context.with_scorer(scorer)
    return followed


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. It runs no code from the file, and needs neither the data nor PyTorch."""
    return Recommender(*model_file.read(path, find_defined))
