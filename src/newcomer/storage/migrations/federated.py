"""Migrations of federated models, a server's checkpoint and a node's state."""

from collections.abc import Callable
from typing import Any

from newcomer.core.errors import warn
from newcomer.core.fingerprint import fingerprint

Fields = dict[str, Any]


def _run_2(fields: Fields) -> Fields:
    """The catalogue's hash was of its stored form, which changes with the format."""
    catalogue = fingerprint(fields["briefing"].dataset.catalog)
    return {"terms": fields["terms"] | {"catalogue": catalogue}, "config": fields["briefing"]}


def _state_2(fields: Fields) -> Fields:
    names = {"census": "item counts", "survey": "mix validation"}
    polls = {
        names.get(task, task): {names.get(name, name): total for name, total in sums.items()}
        for task, sums in fields["polls"].items()
    }
    return fields | {"polls": polls}


def _renaming(old: str, new: str) -> Callable[[Fields], Fields]:
    return lambda fields: {new if name == old else name: value for name, value in fields.items()}


def _node_state_2(fields: Fields) -> Fields:
    """The last reply was in a form that no server asks for any more."""
    return {name: value for name, value in fields.items() if name not in ("occasion", "reply")}


def _ledger_2(fields: Fields) -> Fields:
    """No ε holds for version 1's releases. They still count as spent, and their run is unpaid."""
    has_leaked = fields["has_sent_bare"] or bool(fields["releases"])
    return {"releases": fields["releases"], "has_leaked": has_leaked}


def _run_config_2(fields: Fields) -> Fields:
    """Nodes with a budget told version 1 their exact counts, so its run can claim no ε."""
    return fields | {"is_private": False}


def without_budget(settings: Fields) -> Fields:
    """A federated model's settings of format 1, whose ε did not hold."""
    if settings.get("epsilon") is None:
        return settings
    warn(
        f"This model was trained with epsilon {settings['epsilon']:g} by a release in which that "
        "did not hold. It still works, but has no privacy budget. Train it again to get one."
    )
    return {k: v for k, v in settings.items() if k not in ("epsilon", "delta", "trust", "clip")}


STEPS: dict[str, list[Callable[[Fields], Fields]]] = {
    "fr-csu": [lambda fields: fields | {"spending": None}],
    "server/run": [_run_2],
    "server/round": [_renaming("roster", "sampler")],
    "server/state": [_state_2],
    "server/sampler": [_renaming("weakest", "largest_epsilon")],
    "node/state": [_node_state_2],
    "node/ledger": [_ledger_2],
    "message/run-config": [_run_config_2],
}
