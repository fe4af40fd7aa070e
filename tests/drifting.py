"""A simulated shop whose items come one by one, sell for a while, and fade."""

import numpy as np
import polars as pl

START, DAY, SHELVES = 1_700_000_000, 86_400, 3


def drifting(users=400, items=150, days=60, seed=0):
    """Each user keeps to one shelf, and comes three times. Some of a visit's rows share a time."""
    rng, rows = np.random.default_rng(seed), []
    listed, shelves = np.linspace(-10, days + 4, items), np.arange(items) % SHELVES
    for user in range(users):
        for day in rng.uniform(0, days) + np.sort(rng.uniform(0, 4, 3)):
            appeal = (listed < day) * np.exp((listed - day) / 8)
            appeal *= np.where(shelves == user % SHELVES, 8, 1)
            chosen = rng.choice(items, rng.integers(1, 7), replace=False, p=appeal / appeal.sum())
            times = int(START + day * DAY) + 60 * rng.integers(2, size=len(chosen)).cumsum()
            rows += [(f"u{user}", f"i{i}", int(t)) for i, t in zip(chosen, times, strict=True)]
    events = pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")
    names = [f"i{item}" for item in range(items)]
    return {
        "interactions": events.sort("timestamp", maintain_order=True),
        "items": pl.DataFrame({"item": names, "shelf": [f"shelf {s}" for s in shelves]}),
    }
