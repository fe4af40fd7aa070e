"""Migrations of federated models, a server's checkpoint and a node's state."""

from collections.abc import Callable
from typing import Any

from newcomer.core.errors import warn
from newcomer.core.fingerprint import fingerprint


def _run_2(fields: dict[str, Any]) -> dict[str, Any]:
    """The catalogue's hash was of its stored form, which changes with the format."""
    catalogue = fingerprint(fields["briefing"].dataset.catalog)
    return fields | {"terms": fields["terms"] | {"catalogue": catalogue}}


def _ledger_2(fields: dict[str, Any]) -> dict[str, Any]:
    """No ε holds for version 1's releases. They still count as spent, and their run is unpaid."""
    has_sent_bare = fields["has_sent_bare"] or bool(fields["releases"])
    return {"releases": fields["releases"], "has_sent_bare": has_sent_bare}


def _run_config_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Nodes with a budget told version 1 their exact counts, so its run can claim no ε."""
    return fields | {"is_private": False}


def without_budget(settings: dict[str, Any]) -> dict[str, Any]:
    """A federated model's settings of format 1, whose ε did not hold."""
    if settings.get("epsilon") is None:
        return settings
    warn(
        f"This model was trained with epsilon {settings['epsilon']:g} by a release in which that "
        "did not hold. It still works, but has no privacy budget. Train it again to get one."
    )
    return {k: v for k, v in settings.items() if k not in ("epsilon", "delta", "trust", "clip")}


STEPS: dict[str, list[Callable[[dict[str, Any]], dict[str, Any]]]] = {
    "server/run": [_run_2],
    "node/ledger": [_ledger_2],
    "message/run-config": [_run_config_2],
}
