"""Arguments and options that several commands share, and the reading of their values."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from newcomer.core.errors import InputError

Sources = Annotated[
    list[Path],
    Argument(metavar="SOURCE", help="Data folders, exports, workbooks or archives."),
]
TextModel = Annotated[
    str | None,
    Option(
        "--text-model",
        metavar="NAME|FOLDER|none",
        help="The sentence encoder for titles and descriptions. By default all-MiniLM-L6-v2.",
    ),
]

ModelSpec = Annotated[
    str | None,
    Option("--model", metavar="SPEC", help="A model's NAME, or NAME:KEY=VALUE,KEY=VALUE."),
]
TaskName = Annotated[
    str | None,
    Option("--task", metavar="ranking|rating", help="Make lists (the default) or predict ratings."),
]
Seed = Annotated[
    int | None,
    Option("--seed", metavar="N", help="The same seed gives the same result. By default 0."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one of the model's settings."),
]
Adjustments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting that needs no training."),
]

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` or `add` wrote.")]
ModelOut = Annotated[Path, Option("--out", metavar="MODEL", help="The model file to write.")]
CsvOut = Annotated[
    Path | None, Option("--out", metavar="CSV", help="Write this file instead of a table.")
]
Length = Annotated[int, Option("-k", metavar="N", help="How long a list is.")]
UsersFile = Annotated[
    Path | None,
    Option("--users", metavar="CSV", help="People: a `user` column, and any attributes."),
]
HistoriesFile = Annotated[
    Path | None,
    Option("--histories", metavar="CSV", help="People's events, laid out like interactions.csv."),
]
Among = Annotated[
    Path | None,
    Option("--among", metavar="CSV", help="Choose only from this file's `item` column."),
]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="ITEM", help="Leave this item out.")
]
Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="COLUMN=VALUE",
        help="Choose only from items with this value, or in a range such as price=10..20.",
    ),
]
Fresh = Annotated[
    float, Option("--fresh", metavar="SHARE", help="Reserve this share of places for new items.")
]
Diversity = Annotated[
    float, Option("--diversity", metavar="X", help="From 0, the best items, to 1, the most varied.")
]
AtMost = Annotated[
    list[str] | None,
    Option(
        "--at-most", metavar="COLUMN=N", help="No more than N items for each value of a column."
    ),
]
Explain = Annotated[bool, Option("--explain", help="Say why each item is in the list.")]


def parse_groups(flag: str, given: list[str] | None) -> dict[str, list[str]]:
    """The values of a repeated `FLAG KEY=VALUE`. A key that is given twice has both."""
    groups: dict[str, list[str]] = {}
    for pair in given or []:
        key, value = parse_pair(flag, pair)
        groups.setdefault(key, []).append(value)
    return groups


def parse_limits(given: list[str] | None) -> dict[str, int]:
    limits = parse_pairs("--at-most", given)
    for column, most in limits.items():
        if not most.isdecimal():
            cure = f"Give a whole number from 1, as in --at-most {column}=2."
            raise InputError(f"--at-most {column} cannot be {most!r}", cure)
    return {column: int(most) for column, most in limits.items()}


def parse_pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """The values of a repeated `FLAG KEY=VALUE`. Of two for one key, the later wins."""
    return dict(parse_pair(flag, pair) for pair in given or [])


def parse_pair(flag: str, pair: str) -> tuple[str, str]:
    key, equals, value = map(str.strip, pair.partition("="))
    if not (key and equals):
        cure = f"Write it as {flag} NAME=VALUE."
        raise InputError(f"{flag} {pair!r} is not a name and a value", cure)
    return key, value


def parse_scale(given: str | None) -> tuple[float, float] | None:
    if given is None:
        return None
    try:
        low, high = map(float, given.split(":"))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        cure = "Give the lowest rating and then the highest, as in --scale 1:5."
        raise InputError(f"--scale {given!r} is not a rating scale", cure)
    return low, high
