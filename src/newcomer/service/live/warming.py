"""Work that a first request would otherwise have to do."""

from dataclasses import replace

import numpy as np

from newcomer.core.catalog import Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.errors import collected_warnings
from newcomer.core.profiles import STRANGER, Profiles
from newcomer.recommender.pipeline import run_batched
from newcomer.recommender.query import Query
from newcomer.recommender.recommender import Recommender
from newcomer.recommender.resolve import resolve
from newcomer.service.live.edit import Edit

_FEW_ITEMS, _UNUSED_ID = 12, "\0 a copy of the first"


def prime(recommender: Recommender) -> None:
    """Work out what every list needs of the catalog."""
    with collected_warnings():
        recommender.recommend(liked=recommender.dataset.catalog.items.names[:1], k=1)
    _ = recommender.context.is_new


def warm(recommender: Recommender) -> None:
    """Compile, or load, each kernel that a request can reach."""
    prime(recommender)
    model, dataset, scorer = recommender.model, recommender.dataset, recommender.scorer
    few = _with_few_items(dataset)
    small, fan = Recommender(model, few, scorer), few.profiles
    first, *others = names = few.catalog.items.names
    described = replace(STRANGER, attributes=fan.attributes)
    queries = Query(), Query(disliked=first), Query(user=fan), Query(user=described)
    with collected_warnings():
        run_batched(small.context, [resolve(small.context, query) for query in queries])
        small.recommend(user=fan, disliked=others[:1], k=3, fresh=0.5, diversity=0.5, explain=True)
        small.rank(items=names, user=fan, pin=[{"item": first, "rank": 1}])
        small.similar(item=first, by="taste")
        small.similar(item=first, by="content", user=fan)
        if model.places_new_items:
            edit = Edit.of(dataset.catalog, {_UNUSED_ID: dataset.catalog.attributes.row(0)})
            grown = replace(dataset, catalog=edit.completed({}))
            scorer.updated(grown, edit.changed).score(fan, edit.changed)


def _with_few_items(dataset: Dataset) -> Dataset:
    """And one fan of the first. It leads to the same kernels, and to no large index."""
    catalog = dataset.catalog.take(np.arange(min(len(dataset.catalog), _FEW_ITEMS)))
    columns = dataset.profiles.attributes.columns
    cells = {name: next(iter(column.cells), "1") for name, column in columns.items()}
    fan = replace(Profiles.liking([[0]]), attributes=Table.of(cells))
    shown = replace(catalog, hidden=np.zeros(len(catalog), bool))
    return replace(dataset, catalog=shown, users=Ids(("fan",)), profiles=fan)
