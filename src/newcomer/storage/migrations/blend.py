"""The first blend has nothing in common with today's. It is fitted again from its file's data."""

from typing import Any

_DROPPED_SETTINGS = ("without", "also")


def is_first(contents: dict[str, Any]) -> bool:
    return bool(contents["scorer"].get("class") == "newcomer.BlendScorer")


def without_scorer(contents: dict[str, Any]) -> dict[str, Any]:
    settings = {
        key: each for key, each in contents["settings"].items() if key not in _DROPPED_SETTINGS
    }
    return contents | {"settings": settings, "scorer": None}
