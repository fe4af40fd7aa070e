"""Migrations of federated models, a server's checkpoint and a node's state."""

from collections.abc import Callable
from typing import Any

from newcomer.core.fingerprint import fingerprint


def _run_2(fields: dict[str, Any]) -> dict[str, Any]:
    """The catalogue's hash was of its stored form, which changes with the format."""
    catalogue = fingerprint(fields["briefing"].dataset.catalog)
    return fields | {"terms": fields["terms"] | {"catalogue": catalogue}}


STEPS: dict[str, list[Callable[[dict[str, Any]], dict[str, Any]]]] = {"server/run": [_run_2]}
