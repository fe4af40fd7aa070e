"""Errors and warnings as one line each on standard error."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from newcomer.core.errors import InputError, NewcomerWarning

BAD_INPUT = 2


def say(message: object) -> None:
    print(message, file=sys.stderr)


@contextmanager
def reported() -> Iterator[None]:
    with warnings.catch_warnings():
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
