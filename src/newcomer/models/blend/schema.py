"""The ranker's inputs, by name and in order, and the weights that hold before any training."""

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.models.live import neighbours
from newcomer.models.live.log import COUNTS

# What the history's items vote for, each over its usual size.
VOTES = (
    *("ease whole", "ease recent", "ease visit", "follows recent", "follows last"),
    *neighbours.SOURCES,
    *("attributes whole", "attributes recent", "attributes visit", "attributes last"),
    *("graph whole", "graph recent"),
)
# Products of vectors, each over its usual size.
PRODUCTS = (
    *("als whole", "als recent"),
    *("angle whole", "angle recent", "angle visit", "angle last"),
    *("predicted whole", "predicted recent"),
    *("predicted angle whole", "predicted angle recent", "predicted angle visit"),
    *("text whole", "text recent", "text visit"),
)
# The mean over an item's nearest by content.
PROXIES = tuple(
    f"{source} proxy of {name}"
    for source in ("attributes", "graph")
    for name in ("ease", "user knn", "session knn", "trend")
)
# How much more an item was liked around the time of an old history.
PERIODS = ("period near", "period wide", "period ahead")
# The root of about the share of the last items' fans for whom the item came next.
CONFIDENCE = ("rule confidence",)
OWN = ("own strength", "own events", "own recency")
SEGMENT = ("segment lift", "segment worth")
# These are the same for everyone.
NOVELTY = ("age", "no events", "not fitted", "worth lift", "predicted log likes", "predicted likes")
TERMS = ("attributes count", "attributes closeness", "graph count", "graph closeness")
OF_ITEM = (*COUNTS, *NOVELTY, *TERMS)
FEATURES = (*VOTES, *PRODUCTS, *PROXIES, *PERIODS, *CONFIDENCE, *OWN, *SEGMENT, *OF_ITEM)

# These tell items apart whoever asks, so only many items can show what they are worth.
COMMON = (*OF_ITEM, "segment worth", *(name for name in PROXIES if name.endswith("trend")))
# These are zero for an item whose content is like no other's.
OF_CONTENT = tuple(
    name
    for name in (*VOTES, *PRODUCTS, *PROXIES, "attributes closeness", "graph closeness")
    if name.startswith(("attributes", "graph", "predicted", "text"))
)

# These rest on the likes at the fit.
OF_FIT = tuple(name for name in FEATURES if name.startswith(("ease", "follows", "als", "angle")))

# What the ranker knows of the person.
CONTEXT = (
    *("one", "stranger", "log items", "inverse items", "inverse fitted items", "untimed"),
    *("backdated", "absent", "log absence", "inverse visit", "first visit", "strength"),
    *("last item's fans", "live", "live stranger"),
)

# The candidates are the best by this sum, before the features' logarithms are taken.
RETRIEVAL = {
    "ease whole": 0.25,
    "ease recent": 0.15,
    "ease visit": 0.1,
    "follows recent": 0.2,
    "user knn": 0.15,
    "item knn": 0.1,
    "session knn": 0.25,
    "same visit": 0.15,
    "rules": 0.15,
    "attributes whole": 0.15,
    "attributes recent": 0.1,
    "graph whole": 0.1,
    "als whole": 0.4,
    "als recent": 0.1,
    "trend 400": 0.15,
    "trend 1600": 0.2,
    "first visit trend 6400": 0.15,
    "popularity": 0.2,
    "early popularity": 0.2,
    "segment worth": 0.3,
    "predicted likes": 0.3,
}
# The ranker starts from these weights, and keeps them if there is too little to learn from.
PRIOR = {
    "ease whole": 0.25,
    "ease recent": 0.1,
    "follows recent": 0.1,
    "user knn": 0.15,
    "session knn": 0.2,
    "same visit": 0.1,
    "rules": 0.1,
    "attributes whole": 0.35,
    "graph whole": 0.1,
    "als whole": 0.15,
    "angle whole": 0.1,
    "predicted whole": 0.1,
    "predicted angle whole": 0.1,
    "text whole": 0.1,
    "own events": 1.0,
    "own strength": 0.3,
    "segment lift": 0.7,
    "not fitted": 0.3,
    "trend 1600": 0.2,
    "early popularity": 0.1,
    "popularity": 0.2,
}


def in_order(weights: dict[str, float], names: tuple[str, ...] = FEATURES) -> Floats:
    """The weights of these `names`. One that is not a feature is an error."""
    ordered = np.zeros(len(FEATURES), np.float32)
    ordered[[FEATURES.index(name) for name in weights]] = [*weights.values()]
    return ordered[[FEATURES.index(name) for name in names]]
