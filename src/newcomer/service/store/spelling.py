"""Ids and cells, spelled so that the readers of tables give them back."""

from collections.abc import Sequence


def surviving(ids: Sequence[str]) -> list[str]:
    """A column in which every id ends in `.0` loses that ending once, so it gets it twice."""
    if all(name.endswith(".0") and name[:-2].strip() for name in ids if name):
        return [name and f"{name}.0" for name in ids]
    return list(ids)


def without_nul(text: str) -> str:
    """A file that holds this character is not taken for text."""
    return text.replace("\0", "␀")
