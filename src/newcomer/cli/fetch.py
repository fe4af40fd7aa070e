"""`newcomer fetch`."""


def fetch() -> None:
    """Not built yet."""
    raise NotImplementedError
