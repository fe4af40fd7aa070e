"""A shop so small and regular that the right lists are obvious.

Team A likes the space stories and team B the soup books. `aN` has every `s` item but `sN`, and
`bN` every `c` item but `cN`.
"""

import csv

NUMBERS = range(1, 7)
SPACE = [f"s{n}" for n in NUMBERS]
SOUP = [f"c{n}" for n in NUMBERS]

ITEMS = [
    ("item", "title", "genre"),
    *((f"s{n}", f"Space story {n}", "scifi") for n in NUMBERS),
    *((f"c{n}", f"Soup book {n}", "cooking") for n in NUMBERS),
]
USERS = [("user", "team"), *((f"{team}{n}", team.upper()) for team in "ab" for n in NUMBERS)]
INTERACTIONS = [
    ("user", "item"),
    *(
        (f"{team}{n}", f"{shelf}{m}")
        for team, shelf in ("as", "bc")
        for n in NUMBERS
        for m in NUMBERS
        if m != n
    ),
]
ARRIVALS = [ITEMS[0], ("s7", "Space story 7", "scifi"), ("c7", "Soup book 7", "cooking")]


def write_folder(folder, **tables):
    """Write each table that is not None, a list of rows with its header first, as NAME.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        if rows is not None:
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
    return folder


def write_shop(folder, **changes):
    tables = {"interactions": INTERACTIONS, "items": ITEMS, "users": USERS}
    return write_folder(folder, **(tables | changes))
