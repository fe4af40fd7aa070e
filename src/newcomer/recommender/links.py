"""What an item has in common with others."""

from collections.abc import Sequence

from newcomer.recommender.digest import Digest

# What more of the items than this have says nothing about two of them.
_COMMONPLACE = 0.75
# Nor does something that both of them lack.
_ABSENT = frozenset({"false", "no", "0", "-", "none", "null", "n/a", "unknown", "other"})


def rarest_link(digest: Digest, item: int, others: Sequence[int]) -> tuple[str, str] | None:
    """A column and its value, or a relation and its other end, that all the items have."""
    if item in others:
        return None
    catalog, graph = digest.dataset.catalog, digest.neighbours
    if len(others) == 1 and (relation := graph.around(item).get(others[0])) is not None:
        return "a link", catalog.relations[relation]
    links: list[tuple[int, str, str]] = []
    for facet in digest.facets.categories():
        codes = set.intersection(*(set(facet.codes_of(i).tolist()) for i in (item, *others)))
        links += [(facet.uses[code], facet.name, facet.values[code]) for code in codes]
    links = [link for link in links if link[2].casefold() not in _ABSENT]
    edges = set.intersection(*(set(graph.around(i).items()) for i in (item, *others)))
    links += [(graph.degree(n), catalog.relations[r], graph.name(n)) for n, r in edges]
    if links and (rarest := min(links))[0] <= _COMMONPLACE * len(catalog):
        return rarest[1:]
    return None
