"""Migrations of fitted models, and of a fit's checkpoint."""

from collections.abc import Callable
from typing import Any

import numpy as np

from newcomer.storage.tags import type_of

Step = Callable[[dict[str, Any]], dict[str, Any]]


def _renamed(**names: str) -> Step:
    return lambda fields: {names.get(name, name): value for name, value in fields.items()}


def _correction_2(fields: dict[str, Any]) -> dict[str, Any]:
    """It held the parts of a ridge of its own."""
    tf_idf, terms, duals = map(fields.pop, ("tf_idf", "terms", "duals"))
    content, ridge = map(type_of, ("item-content", "content-ridge"))
    old = content(terms, np.zeros((len(duals), 0), np.float32))  # type: ignore[call-arg]
    fields["ridge"] = ridge(tf_idf, old, duals, np.zeros_like(duals[0]), True)  # type: ignore[call-arg]
    return _renamed(panel="users")(fields)


def _node_features_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Text was the only content."""
    starts = {"content_starts": (0, len(fields["text_mean"]))}
    return _renamed(text_mean="content_mean", text_axes="content_axes")(fields) | starts


_COLLABORATIVE = ("item-weights", "logit-factors", "als", "als/rating", "idcf")

STEPS: dict[str, list[Step]] = {
    "terms": [lambda fields: fields | {"folded": False}],
    **{tag: [_renamed(placed="trained")] for tag in _COLLABORATIVE},
    "content": [_renamed(text="vectors")],
    "graph/features": [_node_features_2],
    "graph/schema": [_renamed(traits="user_terms", terms="item_terms")],
    "sage/weights": [_renamed(inlet="input", outlet="output", identities="ids")],
    "ginrec": [_renamed(settled="cached", lookalikes="correction")],
    "ginrec/network": [_renamed(identities="ids")],
    "ginrec/nodes": [_renamed(identities="ids", stems="parents")],
    "ginrec/content-ridge": [_correction_2],
    "fit/checkpoint": [_renamed(groundwork="preprocessed", headway="state")],
}
