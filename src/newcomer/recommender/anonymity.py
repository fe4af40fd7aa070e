"""Keeping every trace of its users out of a federated model's file."""

from dataclasses import replace

import numpy as np

from newcomer.core.dataset import Dataset


def by_item_id(dataset: Dataset) -> Dataset:
    """Items are numbered as they are first read, which spells out the first user's history."""
    names = dataset.catalog.items.names
    order = np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)
    catalog = dataset.catalog.take(order)
    items = np.argsort(order).astype(np.int32)[dataset.profiles.items]
    return replace(
        dataset,
        catalog=replace(catalog, attributes=catalog.attributes.compacted()),
        profiles=dataset.profiles.with_items(items),
    )


def without_people(dataset: Dataset) -> Dataset:
    """The catalog, the rating scale, and the names and kinds of the users' columns."""
    nobody = dataset.profiles.take(np.zeros(0, np.int64))
    profiles = replace(nobody, attributes=nobody.attributes.compacted())
    return Dataset(dataset.catalog, profiles, scale=dataset.scale)
