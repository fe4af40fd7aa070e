"""A simulated shop with times over two months.

It has six shelves of 20 items, `a0` to `f19`. Each person keeps to one shelf, and a shelf's early
items sell most.
"""

import numpy as np

from shop import write_folder

SHELVES = dict(zip("abcdef", ["tea", "lamp", "sock", "novel", "spade", "puzzle"], strict=True))
DAY = 86_400
START = 1_700_000_000
NOW = START + 60 * DAY


def write_store(folder, people=300, seed=0):
    rng, events = np.random.default_rng(seed), []
    chances = 1 / np.arange(2, 22)
    for person in range(people):
        shelf = [*SHELVES][person % len(SHELVES)]
        numbers = rng.choice(20, rng.integers(4, 10), replace=False, p=chances / chances.sum())
        for visit in np.array_split(numbers, rng.integers(1, 4)):
            opened = int(rng.integers(START, NOW - DAY / 12))
            events += [(f"u{person}", f"{shelf}{n}", opened + 60 * k) for k, n in enumerate(visit)]
    items = [(f"{s}{n}", f"{word} {s}{n}", word) for s, word in SHELVES.items() for n in range(20)]
    return write_folder(
        folder,
        interactions=[("user", "item", "timestamp"), *sorted(events, key=lambda event: event[2])],
        items=[("item", "title", "shelf"), *items],
    )
