"""A `Dataset` as plain values, to compare with what is expected."""

import math


def events_of(dataset, *columns):
    """Each user's items, oldest first, or tuples of the item and the named columns."""
    profiles, events = dataset.profiles, {user: [] for user in dataset.users}
    for n, (person, item) in enumerate(zip(profiles.people, profiles.items, strict=True)):
        more = [getattr(profiles, column)[n].item() for column in columns]
        event = (dataset.catalog.items[item], *(None if math.isnan(v) else v for v in more))
        events[dataset.users[person]].append(event if columns else event[0])
    return events


def triples_of(dataset):
    """An entity is in angle brackets, to tell it from an item."""
    catalog = dataset.catalog

    def end(node):
        return catalog.items[node] if node >= 0 else f"<{catalog.entities[~node]}>"

    return [(end(h), catalog.relations[r], end(t)) for h, r, t in catalog.triples]


def rows_of(ids, table):
    return {name: table.row(row) for row, name in enumerate(ids)}


def contents_of(dataset):
    catalog = dataset.catalog
    return {
        "events": events_of(dataset, "opinions", "ratings", "weights", "times"),
        "items": list(rows_of(catalog.items, catalog.attributes).items()),
        "kinds": {name: column.kind for name, column in catalog.attributes.columns.items()},
        "hidden": catalog.hidden.tolist(),
        "users": rows_of(dataset.users, dataset.profiles.attributes),
        "entities": rows_of(catalog.entities, catalog.entity_texts),
        "triples": triples_of(dataset),
        "scale": dataset.scale,
    }
