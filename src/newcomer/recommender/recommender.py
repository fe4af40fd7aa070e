"""A fitted model as its users see it: ids in, lists out."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from os import PathLike
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, Unpack

import numpy as np

from newcomer.core.arrays import Ints
from newcomer.core.catalog import MISSING
from newcomer.core.dataset import GUEST, Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.core.events import EventBatch
from newcomer.core.model import Model
from newcomer.core.scorer import Scorer
from newcomer.data.options import ReadOptions
from newcomer.models.registry import find_defined
from newcomer.models.variants import VariantScorer
from newcomer.recommender import scoring
from newcomer.recommender.context import ModelContext
from newcomer.recommender.onboarding import QuestionSelector
from newcomer.recommender.pipeline import run, run_for_items
from newcomer.recommender.query import (
    Among,
    BatchQuery,
    Id,
    OneOrMany,
    Query,
    RankQuery,
    SimilarOptions,
    SimilarQuery,
    Where,
)
from newcomer.recommender.resolve import (
    NONE_LEFT_CURE,
    checked_length,
    find_item,
    find_items,
    resolve,
    with_rules,
)
from newcomer.recommender.results import Question, Ranking, Rankings, ScoredUser
from newcomer.recommender.rules import most_people
from newcomer.storage import model_file

# Whatever reads tables is imported where it is used, so that one list needs none of it.
if TYPE_CHECKING:
    import polars as pl

    from newcomer.data.reading import Extension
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
        value, a range ("10..20") or a list, and `where_not` leaves those out. With `repeats`, liked
        items may come again. `fresh` is the share of places for new items, `diversity` runs from 0
        to 1, and `at_most` limits the items for each value of a column. `pin` is as in
        `[{"item": "s1", "rank": 2}]`, and `boost` as in `[{"where": {"sale": "yes"}, "by": 2}]`.
        `after` is the ids of the earlier pages. `explain` gives each result its `reasons`, and
        `columns` those cells of its item.
        """
        resolved = resolve(self.context, query)
        return run(self.context, resolved).ranking(0, self.dataset.catalog, resolved.columns)

    @_keywords_of(RankQuery)
    def rank(self, query: RankQuery) -> Ranking:
        """The `items` of a category page or a search, in the order that suits one person.

        Only hidden ones are left out, and unknown ones come last. The other arguments are those of
        `recommend`.
        """
        return run_for_items(self.context, query)

    @_keywords_of(BatchQuery)
    def recommend_many(self, query: BatchQuery) -> Rankings:
        """A list for everyone named in `users` or `histories`, or else for every known user.

        Each is a file or a frame, laid out like users.csv and interactions.csv. The other arguments
        are those of `recommend`, and hold for everyone. No item goes to more than `item_cap`
        people, or than that share of them if it is below 1.
        """
        resolved = resolve(self.context, query)
        if query.users is None and query.histories is None:
            known = self._known_users()
            ids, people = self._user_ids(known), self.dataset.profiles.take(known)
        else:
            from newcomer.data.queries import read_people

            ids, people = read_people(self.dataset, query.users, query.histories)
        if query.item_cap is not None:
            most = most_people(query.item_cap, len(people))
            resolved = with_rules(self.context, resolved, most_people=most)
        lists = run(self.context, resolved._replace(people=people))
        empty = np.count_nonzero((lists.items == MISSING).all(axis=1))
        if empty and query.among is not None:
            share = f"{empty:,} of {len(ids):,} people"
            warn(f"For {share}, no item to choose among is left. {NONE_LEFT_CURE}")
        return Rankings("user", ids, lists, self.dataset.catalog, resolved.columns)

    def ask(
        self,
        *,
        liked: OneOrMany = (),
        disliked: OneOrMany = (),
        skipped: OneOrMany = (),
        among: Among = None,
        exclude: OneOrMany = (),
        where: Where = None,
        where_not: Where = None,
    ) -> Question | None:
        """The item whose answer would reveal most about a newcomer, or None if none is left.

        Give the answers so far. `skipped` are the items that they did not know.
        """
        query = Query(
            liked=liked,
            disliked=disliked,
            among=among,
            exclude=exclude,
            where=where,
            where_not=where_not,
        )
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

    @_keywords_of(SimilarQuery)
    def similar(self, query: SimilarQuery) -> Ranking:
        """By taste, what people who like the item also like, or would. By content, lookalikes.

        With a `user`, what they have is left out, and what suits them rises a little. The other
        arguments are those of `recommend`.
        """
        catalog = self.dataset.catalog
        source = np.array([find_item(catalog, query.item)])
        lists, columns = scoring.similar(self.context, source, query)
        return lists.ranking(0, catalog, columns)

    @_keywords_of(SimilarOptions)
    def similar_all(self, options: SimilarOptions) -> Rankings:
        """As `similar`, for every item that is not hidden."""
        catalog, sources = self.dataset.catalog, self.context.visible_items
        lists, columns = scoring.similar(self.context, sources, options)
        return Rankings("source", catalog.items.take(sources), lists, catalog, columns)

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

        extension = extend(self.dataset, sources, **reading)
        dataset = extension.dataset
        new = dataset.catalog.items.names[len(self.dataset.catalog) :]
        if new and not self.model.places_new_items:
            fate = "ranks them last" if self.model.task == "ranking" else "rates them all alike"
            warn(f"The model {self.model.name} cannot place new items, and {fate}: {some_of(new)}.")
        if self.model.federated and len(dataset.users) > len(self.dataset.users):
            warn("This copy of the model holds people's histories and attributes. Keep it private.")
        return self.extended(extension)

    def extended(self, extension: "Extension") -> "Recommender":
        """What `add` does, once its sources are read."""
        dataset, changed, log = extension
        scorer = self.scorer.updated(dataset, changed)
        for change in log:
            if isinstance(change, EventBatch):
                scorer = scorer.observed(change)
            else:
                scorer = scorer.reassigned(change)
        return Recommender(self.model, dataset, scorer)

    def adjusted(self, /, **settings: object) -> "Recommender":
        """A new recommender with other values for settings that need no training, such as gamma."""
        from newcomer.models.spec import with_settings

        if not settings:
            return self
        for key in settings.keys() - self.model.adjustable:
            cure = f"These can: {', '.join(self.model.adjustable) or 'none'}. Or fit again."
            raise InputError(f"{self.model.name} has no setting {key!r} that can change now", cure)
        model = with_settings(self.model, settings)
        if isinstance(scorer := self.scorer, VariantScorer):
            return Recommender(
                model, self.dataset, replace(scorer, scorer=model.adjusted(scorer.scorer))
            )
        return Recommender(model, self.dataset, model.adjusted(scorer))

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
    return recommender_of(recommender.context.with_scorer(scorer))


def recommender_of(context: ModelContext) -> Recommender:
    recommender = Recommender(context.model, context.dataset, context.scorer)
    vars(recommender)["context"] = context
    return recommender


def load(path: str | PathLike[str]) -> Recommender:
    """Open a model file. It runs no code from the file, and needs neither the data nor PyTorch."""
    return Recommender(*model_file.read(path, find_defined))
