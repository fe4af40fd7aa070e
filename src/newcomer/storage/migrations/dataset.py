"""Migrations of the data in a model file."""

from dataclasses import replace
from typing import Any

import numpy as np

from newcomer.core.receipts import Receipts, hashed
from newcomer.core.times import allows_future, without_future


def to_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept events' ids without their users and items, and believed any date."""
    receipts = Receipts(bare_ids=np.sort(hashed(fields.pop("event_ids"))))
    if not allows_future((profiles := fields["profiles"]).times):
        profiles = replace(profiles, times=without_future(profiles.times))
    return fields | {"profiles": profiles, "receipts": receipts, "reading": {}}
