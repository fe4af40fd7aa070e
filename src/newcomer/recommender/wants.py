"""What a person says they want, and the items that it stands for: interests, and a wish."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal, TypeAlias

import numpy as np

from newcomer.core.arrays import Flags, Floats
from newcomer.core.errors import InputError, choose_from, concerning, warn
from newcomer.recommender.digest import Digest
from newcomer.recommender.filters import alternatives, values_meant
from newcomer.recommender.lookup import near_match

# Each is `COLUMN=VALUE`, `RELATION=ENTITY`, or a value or entity alone. Or a mapping, as `where`.
Interests: TypeAlias = str | Iterable[str] | Mapping[str, object]


@dataclass(frozen=True, eq=False)
class Want:
    """It was `given` so, is called `name` in a sentence, and `matches` each item from 0 to 1."""

    kind: Literal["interest", "wish"]
    given: str
    name: str
    matches: Floats


def wants_of(digest: Digest, interests: Interests, wish: str | None) -> tuple[Want, ...]:
    """Those that match no item are skipped, with a warning."""
    if not interests and wish is None:
        return ()
    wants = {}
    for given, column, value in _listed(digest, interests):
        name, holders, choices = _look_up(digest, column, value)
        if holders[digest.shown].any():
            wants[holders.tobytes()] = Want("interest", given, name, holders.astype(np.float64))
        else:
            hint = "" if holders.any() else near_match(str(value), choices)
            warn(f"Skipped the interest {given!r}, which no item matches. {hint}".rstrip())
    if wish is not None and not isinstance(wish, str):
        raise InputError(f"a wish cannot be {wish!r}", "Give one text.")
    if wish and (words := " ".join(wish.encode(errors="replace").decode().split())):
        matches = digest.words.matches(words)
        if matches[digest.shown].any():
            return (*wants.values(), Want("wish", wish, words, matches))
        warn(f"Skipped the wish {wish!r}, which no item matches. Try other words.")
    return tuple(wants.values())


def _listed(digest: Digest, interests: Interests) -> Iterator[tuple[str, str | None, object]]:
    """Each interest as text, its column or relation if it names one, and its value."""
    if isinstance(interests, Mapping):
        for column, given in interests.items():
            yield from ((f"{column}={each}", str(column), each) for each in alternatives(given))
        return
    for text in map(str, alternatives(interests or ())):
        column, equals, value = map(str.strip, text.partition("="))
        if equals and not digest.neighbours.entities_called(text):
            yield text, column, value
        else:
            yield text, None, text.strip()


@concerning("interests")
def _look_up(digest: Digest, column: str | None, value: object) -> tuple[str, Flags, Iterable[str]]:
    """An interest's name, the items that have it, and what else might have been meant."""
    catalog, graph = digest.dataset.catalog, digest.neighbours
    if column is not None and (facet := digest.facets.get(column)):
        return f"{value} ({facet.name})", facet.holders(values_meant(facet, value)), facet.values
    if column is not None and column not in catalog.relations:
        known = [*catalog.attributes.columns, *catalog.relations]
        cure = choose_from(column, known) if known else "Give the model an items.csv or graph.csv."
        raise InputError(f"the items have no column or relation {column!r}", cure)
    entities = graph.entities_called(str(value))
    name = graph.name(entities[0]) if entities else str(value)
    if column is not None:
        (relation,) = catalog.relations.find([column])
        return name, graph.items_near(entities, relation), graph.entity_names
    holders, facets = graph.items_near(entities), digest.facets.categories()
    for facet in facets:
        holders |= facet.holders(facet.spelled(str(value)))
    return name, holders, chain(graph.entity_names, *(facet.values for facet in facets))
