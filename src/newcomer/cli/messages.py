"""Errors, warnings and notes as one line each on standard error."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from newcomer.cli.tables import printable
from newcomer.core.errors import NOTES, InputError, NewcomerWarning

BAD_INPUT = 2


def say(message: object) -> None:
    """The data's own words are in many a message, and must not steer the terminal."""
    print("\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"Note: {record.getMessage()}")


@contextmanager
def reported() -> Iterator[None]:
    with warnings.catch_warnings(), _notes_shown():
        warnings.simplefilter("always", NewcomerWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
        try:
            yield
        except InputError as error:
            say(f"Error: {error}")
            sys.exit(BAD_INPUT)
        except MemoryError:
            sys.exit("Error: there is not enough memory. Use less data, or a smaller model.")
        except OSError as error:
            sys.exit(f"Error: {error}")


@contextmanager
def _notes_shown() -> Iterator[None]:
    NOTES.addHandler(handler := _NoteHandler())
    NOTES.setLevel(logging.INFO)
    # A library that sets up logging for the whole process would show each note again.
    NOTES.propagate = False
    try:
        yield
    finally:
        NOTES.removeHandler(handler)
        NOTES.setLevel(logging.NOTSET)
        NOTES.propagate = True
