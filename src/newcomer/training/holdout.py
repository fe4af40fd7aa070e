"""Keeping users, items and events out of training, so that they leave no trace in it."""

from dataclasses import dataclass, replace

import numpy as np
from xxhash import xxh3_64_intdigest

from newcomer.core.arrays import Ints, Mask
from newcomer.core.catalog import MISSING, Catalog, Ids
from newcomer.core.dataset import Dataset


@dataclass(frozen=True)
class Holdout:
    """The data to train on, and all that was kept from it.

    In `rest`, the users, items, entities, relations and triples of `train` come first and in the
    same order, as if the others had been added later. Its events are those that `train` lacks.
    """

    train: Dataset
    rest: Dataset


def hash_order(ids: Ids, seed: int) -> Ints:
    """Positions in a random order that depends on the ids alone, not on how they were listed."""
    draws = (xxh3_64_intdigest(name.encode(errors="surrogatepass"), seed) for name in ids)
    return np.argsort(np.fromiter(draws, np.uint64), kind="stable")


def hold_out(dataset: Dataset, users: Mask, items: Mask, events: Mask, seed: int) -> Holdout:
    """Keep out the flagged users and items with all their events, and the flagged events.

    Everything is renumbered by `hash_order`. Ties in a list go by position, and the order of a file
    can give answers away, as when it is sorted by sales.

    An old item that only withheld events mention is dropped: its presence would say that
    someone is about to like it.
    """
    catalog, profiles = dataset.catalog, dataset.profiles
    kept = ~(events | users[profiles.people] | items[profiles.items])
    listed = items | _described(catalog)
    listed[profiles.items[kept]] = True
    item_order = _last(items, hash_order(catalog.items, seed))
    item_order = item_order[listed[item_order]]
    before, after = _catalogs(catalog.take(item_order), int((listed & ~items).sum()), seed)

    moved = profiles.with_items(_positions(item_order, len(catalog))[profiles.items])
    user_order = _last(users, hash_order(dataset.users, seed))

    def part(catalog: Catalog, people: Ints, events: Mask) -> Dataset:
        chosen = moved.where(events).take(people)
        chosen = replace(chosen, attributes=chosen.attributes.compacted())
        return Dataset(catalog, chosen, Ids(tuple(dataset.users.take(people))), dataset.scale)

    return Holdout(
        train=part(before, user_order[: np.count_nonzero(~users)], kept),
        rest=part(after, user_order, ~kept & listed[profiles.items]),
    )


def _described(catalog: Catalog) -> Mask:
    ends = catalog.triples[:, ::2]
    described = np.zeros(len(catalog), bool)
    described[ends[ends >= 0]] = True
    for column in catalog.attributes.columns.values():
        described |= column.codes != MISSING
    return described


def _catalogs(catalog: Catalog, old_count: int, seed: int) -> tuple[Catalog, Catalog]:
    """The catalog before and after its items from `old_count` on arrive."""
    old_triples = _reached(catalog, old_count)
    old_ends = catalog.triples[old_triples, ::2]
    new_entities = ~np.isin(~np.arange(len(catalog.entities)), old_ends)
    new_relations = ~np.isin(np.arange(len(catalog.relations)), catalog.triples[old_triples, 1])
    entities = _last(new_entities, hash_order(catalog.entities, seed))
    relations = _last(new_relations, hash_order(catalog.relations, seed))

    triples = catalog.triples.copy()
    ends = triples[:, ::2]
    ends[ends < 0] = ~_positions(entities, len(entities))[~ends[ends < 0]]
    triples[:, 1] = _positions(relations, len(relations))[triples[:, 1]]
    triples = triples[np.lexsort((*triples.T, ~old_triples))]

    def holding(items: int, entities: Ints, relations: Ints, triples: Ints) -> Catalog:
        part = catalog.take(np.arange(items))
        return replace(
            part,
            attributes=part.attributes.compacted(),
            entities=Ids(tuple(catalog.entities.take(entities))),
            entity_texts=catalog.entity_texts.take(entities).compacted(),
            relations=Ids(tuple(catalog.relations.take(relations))),
            triples=triples,
            text=part.text and replace(part.text, entities=part.text.entities[entities]),
        )

    before = holding(
        old_count,
        entities[~new_entities[entities]],
        relations[~new_relations[relations]],
        triples[: old_triples.sum()],
    )
    return before, holding(len(catalog), entities, relations, triples)


def _reached(catalog: Catalog, old_count: int) -> Mask:
    """The triples that a walk from an old item reaches without stepping on a new one."""
    from scipy.sparse import coo_array, csgraph

    ends, size = catalog.triples[:, ::2], old_count + len(catalog.entities)
    reached = np.asarray((ends < old_count).all(axis=1))
    heads, tails = np.where(ends < 0, old_count + ~ends, ends)[reached].T
    graph = coo_array((np.ones(len(heads), bool), (heads, tails)), (size, size))
    _, islands = csgraph.connected_components(graph, directed=False)
    reached[reached] = np.isin(islands[heads], islands[:old_count])
    return reached


def _last(flags: Mask, order: Ints) -> Ints:
    """`order`, with the flagged positions moved to its end."""
    return order[np.argsort(flags[order], kind="stable")]


def _positions(order: Ints, count: int) -> Ints:
    """Where each of `count` positions lies in `order`, or `MISSING`."""
    positions = np.full(count, MISSING, np.int32)
    positions[order] = np.arange(len(order))
    return positions
