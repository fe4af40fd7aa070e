"""What the owner of the data can say about it, where the files themselves leave doubt."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TypedDict

from newcomer.core.errors import InputError, choose_from
from newcomer.data.event_kinds import EventKind

_KIND_NAMES = [kind.name.lower() for kind in EventKind if kind]
DATE_ORDERS = ("day-first", "month-first", "year-first")
DECIMAL_MARKS = ("point", "comma")


class Reading(TypedDict, total=False):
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


@dataclass(frozen=True)
class ReadAs:
    """A query's file, such as `histories`, with the options for reading it."""

    path: str | os.PathLike[str]
    reading: Reading

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def checked(given: Reading) -> Reading:
    """The options as plain values, with ids as lists of text."""
    for key in given.keys() - Reading.__optional_keys__:
        raise TypeError(f"unexpected argument {key!r}. {choose_from(key, Reading.__annotations__)}")
    reading = given | {"columns": dict(given.get("columns") or {})}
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
        if not (is_number or weight in _KIND_NAMES):
            kinds = ", ".join(_KIND_NAMES)
            cure = f"Give a number, as in --event-weight {kind}=3, or one of: {kinds}."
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


def _as_ids(given: Collection[str] | None) -> list[str]:
    if given is None:
        return []
    return [str(each) for each in ([given] if isinstance(given, str | int) else given)]
