"""What the page shows of a model, besides its lists."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from newcomer.core.ids import MISSING
from newcomer.core.table import Table, values_in
from newcomer.recommender.facets import Facet, Facets
from newcomer.recommender.orders import Order, rankings_for
from newcomer.recommender.recommender import Recommender, digest_of
from newcomer.service.live.people import People
from newcomer.service.web.questions import Recommend

_MOST_COLUMNS, _MOST_VALUES = 8, 200
_MOST_FOUND, _MOST_TAGS = 8, 5


class Card(TypedDict):
    item: str
    title: str
    tags: list[str]


def about(recommender: Recommender) -> dict[str, object]:
    model, dataset = recommender.model, recommender.dataset
    attributes = dataset.profiles.attributes if model.reads_user_attributes else Table()
    return {
        "model": model.name,
        "items": int(np.count_nonzero(~dataset.catalog.hidden)),
        "columns": _columns(dataset.catalog.attributes),
        "attributes": _columns(attributes),
    }


def cards(recommender: Recommender, items: Iterable[str]) -> list[Card]:
    """Those that the model knows."""
    catalog, found = recommender.dataset.catalog, []
    for item in catalog.items.find(items).tolist():
        if item != MISSING:
            tags = []
            for name, cell in catalog.attributes.row(item).items():
                kind = catalog.attributes.columns[name].kind
                tags += {"category": values_in(cell), "number": [f"{name} {cell}"]}.get(kind, [])
            name = catalog.items[item]
            found.append(Card(item=name, title=catalog.title(item) or name, tags=tags[:_MOST_TAGS]))
    return found


def search(recommender: Recommender, words: str) -> list[Card]:
    """Items whose id, title and categories have every word. Titles come first, then favourites."""
    catalog, sought = recommender.dataset.catalog, words.casefold().split()[:10]

    def having(texts: Iterable[str]) -> Any:
        """Words × texts, and a last column for no text."""
        folded = [*(text.casefold() for text in texts), ""]
        return np.array([[word in text for text in folded] for word in sought], bool)

    if not sought:
        return []
    anywhere = named = having(catalog.items)[:, :-1]
    for name, column in catalog.attributes.columns.items():
        if name == "title" or column.kind == "category":
            here = having(column.cells)[:, column.codes]
            anywhere, named = anywhere | here, here if name == "title" else named
    items = np.flatnonzero(anywhere.all(axis=0) & ~catalog.hidden)
    is_exact = items == catalog.items.find([words.strip()])
    best = np.lexsort(
        (recommender.dataset.like_counts()[items], named.sum(axis=0)[items], is_exact)
    )
    return cards(recommender, catalog.items.take(items[best[::-1][:_MOST_FOUND]]))


def question(recommender: Recommender, **answers: Any) -> Card | None:
    asked = recommender.ask(**answers)
    return cards(recommender, [asked.item])[0] if asked else None


def place(
    recommender: Recommender, people: People, item: str, asked: Recommend
) -> dict[str, int | None]:
    """The item's place by score among all that this person could get, if it is one of them."""
    digest = digest_of(recommender)
    person, request = asked.order(people, digest)
    whole = replace(request, k=len(digest.dataset.catalog), arrangement=None, explain=False)
    items = [result.item for result in rankings_for(digest, [Order(person, whole)])[0]]
    return {"place": items.index(item) + 1 if item in items else None, "of": len(items)}


def _columns(table: Table) -> list[dict[str, object]]:
    """Those that a form can offer, with a number's range or a category's commonest values."""
    facets = Facets(table)
    names = [name for name, column in table.columns.items() if column.kind != "text"]
    return [_column(facets[name]) for name in names[:_MOST_COLUMNS]]


def _column(facet: Facet) -> dict[str, object]:
    if facet.kind == "number":
        ends = [facet.numbers.min(), facet.numbers.max()] if facet.values else []
        return {"name": facet.name, "range": list(map(float, ends))}
    commonest = facet.values.take(np.argsort(-facet.uses, kind="stable")[:_MOST_VALUES])
    is_whole = 0 < len(facet.values) <= _MOST_VALUES
    return {"name": facet.name, "values": sorted(commonest, key=str.casefold), "whole": is_whole}
