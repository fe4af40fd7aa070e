"""The flags that say how data is read, which every command that reads some has."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, NamedTuple, cast

from typer import Option

from newcomer.cli.options import parse_pairs, parse_scale
from newcomer.data.options import ReadAs, ReadOptions


class _Flag(NamedTuple):
    name: str
    metavar: str
    kind: Any
    help: str


_MANY = list[str] | None
# By the library's name for each.
_FLAGS = {
    "columns": _Flag(
        "--column", "ROLE=NAME", _MANY, "Your name for a column, as in user=customer_id, or none."
    ),
    "drop_items": _Flag("--drop-item", "ITEM", _MANY, "Leave out this item, such as postage."),
    "drop_users": _Flag("--drop-user", "USER", _MANY, "Leave out this user, such as a crawler."),
    "guests": _Flag("--guest", "USER", _MANY, "An id that stands for no user, such as 0."),
    "event_weights": _Flag(
        "--event-weight",
        "KIND=X",
        _MANY,
        "What a kind of event or a status weighs, as in purchase=5, or is, as in meh=dislike.",
    ),
    "scale": _Flag("--scale", "LOW:HIGH", str | None, "The rating scale, if not a usual one."),
    "liked_from": _Flag(
        "--liked-from", "RATING", float | None, "The lowest rating that is a like."
    ),
    "unrated": _Flag(
        "--unrated", "RATING", float | None, "A rating that stands for none, such as 0."
    ),
    "dates": _Flag("--dates", "ORDER", str | None, "day-first, month-first or year-first."),
    "decimal": _Flag("--decimal", "point|comma", str | None, "The mark that starts decimals."),
    "encoding": _Flag(
        "--encoding", "NAME", str | None, "Of files that are not UTF-8, as in cp1252."
    ),
    "separator": _Flag("--separator", "TEXT", str | None, "What lies between cells, or tab."),
    "sheet": _Flag("--sheet", "NAME", str | None, "The one sheet of a workbook to read."),
}
# A fitted model has settled these.
FITTED = ("scale", "liked_from")
# These are about events, which a file of items or pairs does not have.
OF_EVENTS = (*FITTED, "drop_items", "drop_users", "guests", "event_weights", "unrated", "dates")

Command = Callable[..., None]


def reads(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Gives a command the flags, and hands it their values as its argument `reading`."""
    flags = {key: flag for key, flag in _FLAGS.items() if key not in without}
    added = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind, Option(name, metavar=metavar, help=text)],
        )
        for key, (name, metavar, kind, text) in flags.items()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            reading = _parsed({key: arguments.pop(key) for key in flags})
            command(**arguments, reading=reading)

        signature = inspect.signature(command)
        own = [each for each in signature.parameters.values() if each.name != "reading"]
        vars(run)["__signature__"] = signature.replace(parameters=own + added)
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate


def read_as(path: Path | None, reading: ReadOptions) -> ReadAs | None:
    return None if path is None else ReadAs(path, reading)


def as_flags(reading: ReadOptions) -> Iterator[str]:
    """The words of a command line that reads in this way."""
    for key, value in reading.items():
        name = _FLAGS[key].name
        if isinstance(value, tuple):
            yield f"{name}={value[0]:g}:{value[1]:g}"
        elif isinstance(value, dict):
            yield from (word for k, v in value.items() for word in (name, f"{k}={_shown(v)}"))
        else:
            values = value if isinstance(value, list) else [value]
            yield from (f"{name}={_shown(each)}" for each in values)


def _shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _parsed(given: dict[str, Any]) -> ReadOptions:
    parsers: dict[str, Callable[[Any], object]] = {
        "columns": lambda pairs: parse_pairs("--column", pairs),
        "event_weights": _parse_weights,
        "scale": parse_scale,
    }
    said = {key: value for key, value in given.items() if value not in (None, [])}
    return cast(ReadOptions, said | {key: parsers[key](said[key]) for key in said.keys() & parsers})


def _parse_weights(pairs: list[str]) -> dict[str, float | str]:
    """What is no number is left for the reader to refuse."""
    weights: dict[str, float | str] = {**parse_pairs("--event-weight", pairs)}
    for kind, weight in weights.items():
        with suppress(ValueError):
            weights[kind] = float(weight)
    return weights
