"""`newcomer federate`."""


def federate() -> None:
    """Not built yet."""
    raise NotImplementedError
