"""How the library says that something is wrong."""

import difflib
import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike
from typing import Self

NOTES = logging.getLogger("newcomer.data")
_collected: ContextVar[list[str] | None] = ContextVar("collected warnings", default=None)
_noted: ContextVar[list[str] | None] = ContextVar("collected notes", default=None)


class InputError(ValueError):
    """Something that the caller gave cannot be used. Says where, why, and what to do."""

    # The argument at fault, where it is known.
    argument: str | None = None

    def __init__(
        self,
        cause: str,
        cure: str = "",
        file: str | PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause, cure, file, line)
        self.cause, self.cure, self.file, self.line = cause, cure, file, line

    def for_argument(self, argument: str) -> Self:
        self.argument = argument
        return self

    def __str__(self) -> str:
        place = "" if self.file is None else f"{self.file}: "
        if self.file is not None and self.line is not None:
            place = f"{self.file}, line {self.line}: "
        return f"{place}{self.cause}. {self.cure}".rstrip()


@contextmanager
def for_argument(argument: str) -> Iterator[None]:
    """Name one argument as the cause of any `InputError` of this block or function."""
    try:
        yield
    except InputError as error:
        error.for_argument(argument)
        raise


class NewcomerWarning(UserWarning):
    """The work went on, but not quite as asked."""


def warn(message: str) -> None:
    if (collected := _collected.get()) is None:
        warnings.warn(message, NewcomerWarning, stacklevel=3)
    else:
        collected.append(message)


def note(message: str) -> None:
    """Say what was understood of the data. The command shows it, and a program may ask for it."""
    if (noted := _noted.get()) is None:
        NOTES.info("%s", message)
    else:
        noted.append(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    token = _noted.set(messages := list[str]())
    try:
        yield messages
    finally:
        _noted.reset(token)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """What this thread or task warns of meanwhile. `catch_warnings` would take all threads'."""
    token = _collected.set(messages := list[str]())
    try:
        yield messages
    finally:
        _collected.reset(token)


def some_of(names: Sequence[str], most: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def choose_from(wrong: str, choices: Iterable[str]) -> str:
    """The cure for a mistyped name."""
    names = list(choices)
    guess = "".join(f"Did you mean {n!r}? " for n in difflib.get_close_matches(wrong, names, 1))
    return f"{guess}Choose from: {', '.join(names)}."
