"""Arguments and options that several commands share, and the reading of their values."""

import math
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from newcomer.core.errors import InputError

Repeated = list[str] | None


def flag(usage: str, meaning: str) -> Any:
    """`usage` is as in "--out FILE"."""
    name, _, value = usage.partition(" ")
    return Option(name, metavar=value or None, help=meaning)


Sources = Annotated[
    list[Path], Argument(metavar="SOURCE", help="Data folders, exports, workbooks or archives.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` or `add` wrote.")]
ModelOut = Annotated[Path, flag("--out MODEL", "The model file to write.")]
ModelSpec = Annotated[str | None, flag("--model SPEC", "NAME, or NAME:KEY=VALUE,KEY=VALUE.")]
TaskName = Annotated[str | None, flag("--task ranking|rating", "Lists (the default), or ratings.")]
Seed = Annotated[int | None, flag("--seed N", "The same seed gives the same result. By default 0.")]
StartFrom = Annotated[
    Path | None, flag("--from MODEL", "An earlier model of fr-csu, for this run to continue.")
]
Cluster = Annotated[
    str | None, flag("--cluster ADDRESS|local:N", "A Dask scheduler, or N workers on this machine.")
]
TextModel = Annotated[
    str | None,
    flag("--text-model NAME|FOLDER|none", "The encoder of texts. By default, chosen by language."),
]
ImageModel = Annotated[
    str | None,
    flag("--image-model NAME|FOLDER|none", "The encoder of pictures. By default dinov2-small."),
]


def parse_groups(flag: str, given: Repeated) -> dict[str, list[str]]:
    """The values of a repeated `FLAG KEY=VALUE`. A key that is given twice has both."""
    groups: dict[str, list[str]] = {}
    for pair in given or []:
        key, equals, value = map(str.strip, pair.partition("="))
        if not (key and equals):
            cure = f"Write it as {flag} NAME=VALUE."
            raise InputError(f"{flag} {pair!r} is not a name and a value", cure)
        groups.setdefault(key, []).append(value)
    return groups


def parse_pairs(flag: str, given: Repeated) -> dict[str, str]:
    """As `parse_groups`, but of two values for one key, the later wins."""
    return {key: values[-1] for key, values in parse_groups(flag, given).items()}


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
