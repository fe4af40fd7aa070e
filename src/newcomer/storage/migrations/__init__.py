"""How what earlier releases stored becomes what this one reads."""

from collections.abc import Callable
from typing import Any

from newcomer.storage.migrations import dataset, federated, models

Fields = dict[str, Any]

# For each tag, the steps from version 1 to version 2, and so on. A step gets the fields unpacked.
_STEPS: dict[str, list[Callable[[Fields], Fields]]] = {
    "catalog": [dataset.with_listing_times, dataset.with_pictures],
    "profiles": [dataset.with_kinds],
    "dataset": [dataset.to_version_2],
    **federated.STEPS,
    **models.STEPS,
}


def version_of(tag: str) -> int:
    return 1 + len(_STEPS.get(tag, ()))


def upgraded(tag: str, version: int, fields: Fields) -> Fields:
    if version > version_of(tag):
        raise KeyError(f"{tag} of version {version}")
    for step in _STEPS.get(tag, [])[version - 1 :]:
        fields = step(fields)
    return fields
