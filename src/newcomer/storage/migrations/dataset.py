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
    added = {"receipts": receipts, "reading": {}, "fitted_items": len(fields["catalog"])}
    return fields | {"profiles": profiles} | added


def with_kinds(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"kinds": np.zeros(len(fields["items"]), np.int8)}


def with_listing_times(fields: dict[str, Any]) -> dict[str, Any]:
    """`listed_at` was an attribute like any other. It stays one, as a model was fitted on it."""
    if (column := fields["attributes"].columns.get("listed_at")) is None:
        return fields | {"listed_at": np.zeros(0)}
    from newcomer.data.times import time_in

    return fields | {"listed_at": np.array([*map(time_in, column.cells), np.nan])[column.codes]}


def with_pictures(fields: dict[str, Any]) -> dict[str, Any]:
    """`image` was a category. What was fitted on that stays, and a refit takes it for pictures."""
    table = fields["attributes"]
    if (column := table.columns.get("image")) and column.kind == "category":
        table = replace(table, columns=table.columns | {"image": replace(column, kind="picture")})
    added: dict[str, Any] = {
        "pictures": None,
        "image_model": "facebook/dinov2-small",
        "vectors": {},
    }
    return fields | {"attributes": table} | added
