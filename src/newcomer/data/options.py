"""The flags that say how data is read, and what a model records of them.

Every command imports this to show its help, so what needs NumPy is imported where it is used.
"""

import json
import math
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, cast

from newcomer.core.errors import InputError, choose_from

DATE_ORDERS = ("day-first", "month-first", "year-first")
DECIMAL_MARKS = ("point", "comma")
# A model holds no id that was given for these, only digests.
_OF_USERS = ("drop_users", "guests")


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of whatever reads a source. None is the same as leaving one out."""

    columns: Mapping[str, str] | None
    drop_items: Collection[str] | None
    drop_users: Collection[str] | None
    guests: Collection[str] | None
    event_weights: Mapping[str, float | str] | None
    scale: tuple[float, float] | None
    liked_from: float | None
    unrated: float | None
    dates: str | None
    decimal: str | None
    encoding: str | None
    separator: str | None
    sheet: str | None
    # Set by `with_recorded`, and by no caller.
    recorded: Mapping[str, Any]


@dataclass(frozen=True)
class ReadAs:
    """A query's file, such as `histories`, with the options for reading it."""

    path: str | os.PathLike[str]
    reading: ReadOptions

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def checked(given: ReadOptions) -> ReadOptions:
    """The options as plain values, with ids as lists of text."""
    from newcomer.core.profiles import EventKind

    kinds = [kind.name.lower() for kind in EventKind if kind]
    for key in given.keys() - ReadOptions.__optional_keys__:
        raise TypeError(
            f"unexpected argument {key!r}. {choose_from(key, ReadOptions.__annotations__)}"
        )
    reading = given | {"columns": dict(given.get("columns") or {})}
    reading["event_weights"] = dict(given.get("event_weights") or {})
    reading["drop_items"] = _as_ids(given.get("drop_items"))
    reading["drop_users"] = _as_ids(given.get("drop_users"))
    reading["guests"] = _as_ids(given.get("guests"))
    for flag, word, words in (
        ("--dates", given.get("dates"), DATE_ORDERS),
        ("--decimal", given.get("decimal"), DECIMAL_MARKS),
    ):
        if word is not None and word not in words:
            raise InputError(f"{flag} cannot be {word!r}", choose_from(word, words))
    for kind, weight in (given.get("event_weights") or {}).items():
        is_number = isinstance(weight, int | float) and math.isfinite(weight)
        if not (is_number or weight in kinds):
            cure = f"Give a number, as in --event-weight {kind}=3, or a kind: {', '.join(kinds)}."
            raise InputError(f"the weight of {kind!r} cannot be {weight!r}", cure)
    if encoding := given.get("encoding"):
        try:
            b"a".decode(encoding, "replace")
        except (LookupError, ValueError):
            cure = "Give a name such as cp1252, cp1251, shift_jis or utf-16."
            raise InputError(f"--encoding {encoding!r} is no encoding", cure) from None
    if (separator := given.get("separator")) is not None:
        reading["separator"] = "\t" if separator.lower() in ("tab", r"\t") else separator
        if not separator or set(separator) & set('"\r\n'):
            cure = "Give the characters between two cells, as in --separator ';', or the word tab."
            raise InputError(f"--separator cannot be {separator!r}", cure)
    return reading


def recorded(reading: ReadOptions) -> dict[str, Any]:
    """What a model keeps of `checked` flags. Its scale is kept apart."""
    flags: dict[str, Any] = {k: v for k, v in reading.items() if v not in (None, [], {})}
    flags |= {key: [*map(_digest, flags[key])] for key in flags.keys() & _OF_USERS}
    kept = {key: flags[key] for key in flags if key not in ("scale", "liked_from", "recorded")}
    return cast(dict[str, Any], json.loads(json.dumps(kept, default=float)))


def with_recorded(given: ReadOptions, fit: Mapping[str, Any]) -> ReadOptions:
    """The `checked` flags, and those of the fit that they do not overrule.

    A separator or a sheet holds only for a file that has it, so their readers look those up.
    """
    flags: dict[str, Any] = {**given, "recorded": fit}
    for key in fit.keys() - {"separator", "sheet", *_OF_USERS}:
        if flags.get(key) in (None, [], {}):
            flags[key] = fit[key]
        elif isinstance(fit[key], dict):
            said = {name.casefold() for name in flags[key]}
            flags[key] = flags[key] | {
                k: v for k, v in fit[key].items() if k.casefold() not in said
            }
    return cast(ReadOptions, flags)


def with_recorded_users(reading: ReadOptions, users: Iterable[str]) -> ReadOptions:
    """With those of the `users` whom the fit dropped or took for guests."""
    flags: dict[str, Any] = {**reading}
    fit = reading.get("recorded", {})
    if keys := [key for key in _OF_USERS if key in fit and not flags.get(key)]:
        spellings = (name for user in users for name in (user, user.removesuffix(".0")))
        names = {_digest(name): name for name in spellings}
        flags |= {key: [names[each] for each in fit[key] if each in names] for key in keys}
    return cast(ReadOptions, flags)


def _digest(user: str) -> str:
    from newcomer.core.dataset import digest

    return digest(user).hex()


def _as_ids(given: Collection[str] | None) -> list[str]:
    if given is None:
        return []
    return [str(each) for each in ([given] if isinstance(given, str | int) else given)]
