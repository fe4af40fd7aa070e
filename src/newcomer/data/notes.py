"""What was understood of the data, as opposed to what is wrong with it."""

import logging

NOTES = logging.getLogger("newcomer.data")


def note(message: str) -> None:
    """The command shows notes on standard error, and a program may ask for them."""
    NOTES.info("%s", message)
