"""Simulated data with clusters planted in likes, item attributes and user attributes alike."""

import numpy as np

from newcomer.core.catalog import Catalog, Column, Ids, Table
from newcomer.core.dataset import Dataset
from newcomer.core.profiles import Profiles
from newcomer.core.scale import Scale

CLUSTERS = 4
WORDS = ["rocket orbit", "soup kitchen", "garden flower", "murder detective"]


def cluster_of(positions):
    """Items and users are dealt into the clusters in turn."""
    return np.asarray(positions) % CLUSTERS


def planted_catalog(items):
    clusters = cluster_of(range(items))
    columns = {
        "title": Column.of("text", (f"{WORDS[c]} no{n}" for n, c in enumerate(clusters))),
        "genre": Column.of("category", (f"genre{c}" for c in clusters)),
    }
    return Catalog(
        items=Ids(tuple(f"i{n}" for n in range(items))),
        attributes=Table(items, columns),
        hidden=np.zeros(items, bool),
        entities=Ids(tuple(f"maker{c}" for c in range(CLUSTERS))),
        entity_texts=Table(CLUSTERS),
        relations=Ids(("made by",)),
        triples=np.array([(n, 0, ~c) for n, c in enumerate(clusters)], np.int32),
    )


def planted(users=120, items=60, likes=8, rated=False, seed=0):
    """Each likes `likes` items of their own cluster. If `rated`, they dislike as many more."""
    rng = np.random.default_rng(seed)
    events = []
    for user in range(users):
        own = cluster_of(range(items)) == cluster_of(user)
        mine = [(user, i, 5) for i in rng.choice(np.flatnonzero(own), likes, replace=False)]
        if rated:
            mine += [(user, i, 1) for i in rng.choice(np.flatnonzero(~own), likes, replace=False)]
        events.extend(rng.permutation(mine))
    people, met, stars = np.array(events).T
    scale = Scale(1, 5) if rated else None
    ratings = {"ratings": stars.astype("f4"), "opinions": scale.opinions(stars)} if rated else {}
    teams = Table(
        users, {"team": Column.of("category", map("t{}".format, cluster_of(range(users))))}
    )
    profiles = Profiles.from_events(teams, people, met, **ratings)
    return Dataset(
        planted_catalog(items), profiles, Ids(tuple(f"u{n}" for n in range(users))), scale
    )
