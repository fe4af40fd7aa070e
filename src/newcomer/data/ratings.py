"""The scale on which ratings are read."""

import math
from collections.abc import Sequence

import numpy as np

from newcomer.core.arrays import Floats
from newcomer.core.errors import InputError, warn
from newcomer.core.scale import FIVE_STARS, Scale
from newcomer.data.events import EventTable
from newcomer.data.service_export import ServiceExport

USUAL_SCALES: tuple[tuple[float, float], ...] = (
    (0, 1),
    (1, 5),
    (0.5, 5),
    (0, 5),
    (1, 10),
    (0, 10),
    (0, 100),
)


def chosen_scale(
    tables: Sequence[EventTable],
    exports: Sequence[ServiceExport],
    ends: tuple[float, float] | None,
    liked_from: float | None,
) -> Scale | None:
    """The scale between `ends`, or else the smallest usual one. None if nothing is rated.

    If only a service's exports have ratings, it is the scale on which those were sent.
    """
    if ends is None and not _ratings(tables) and exports:
        sent = _later_scale([export.table() for export in exports], exports[-1].scale)
        ends = (sent.low, sent.high) if sent else None
    tables = [*tables, *(export.table() for export in exports)]
    if ends is not None and not (ends[0] < ends[1] and all(map(math.isfinite, ends))):
        cause = f"a scale cannot run from {ends[0]:g} to {ends[1]:g}"
        raise InputError(cause, "Give the lowest rating first, as in --scale 1:5.")
    if not (rated := _ratings(tables)):
        if ends is not None or liked_from is not None:
            warn("There are no ratings, so --scale and --liked-from have no effect.")
        return None
    if ends is None:
        least, most = min(map(np.nanmin, rated)), max(map(np.nanmax, rated))
        holding = (usual for usual in USUAL_SCALES if usual[0] <= least and most <= usual[1])
        low, high = next(holding, USUAL_SCALES[-1])
        cure = "Give --scale LOW:HIGH, or name the column 'weight' if it holds amounts."
        _refuse_outside(tables, low, high, "every usual scale", cure)
    else:
        low, high = ends
        cure = "Correct the rating or widen --scale. If it stands for none, give it as --unrated."
        _refuse_outside(tables, low, high, f"the scale of {low:g} to {high:g}", cure)
    if liked_from is not None and not low <= liked_from <= high:
        cause = f"--liked-from {liked_from:g} is outside the scale of {low:g} to {high:g}"
        raise InputError(cause, "Give the lowest rating that is a like, or another --scale.")
    return Scale(float(low), float(high), liked_from)


def kept_scale(
    tables: Sequence[EventTable], scale: Scale | None, sent: Scale | None = None
) -> Scale | None:
    """The scale for ratings that come after fitting: the model's own, if it has one."""
    if scale is not None:
        name = f"the model's scale of {scale.low:g} to {scale.high:g}"
        cure = "Correct the rating, or fit again with a wider --scale."
        _refuse_outside(tables, scale.low, scale.high, name, cure)
    elif scale := _later_scale(tables, sent):
        ends = f"{scale.low:g} to {scale.high:g}"
        warn(f"The model was fitted without ratings. These are read on a scale of {ends}.")
    return scale


def _later_scale(tables: Sequence[EventTable], sent: Scale | None) -> Scale | None:
    """For a model without one. A few ratings cannot show their scale: a lone 1 is one star."""
    if not (rated := _ratings(tables)):
        return None
    least, most = float(min(map(np.nanmin, rated))), float(max(map(np.nanmax, rated)))
    expected = sent or FIVE_STARS
    is_yes_or_no = sent is None and (least, most) == (0, 1)
    if expected.low <= least and most <= expected.high and not is_yes_or_no:
        return expected
    return chosen_scale(tables, (), None, None)


def _ratings(tables: Sequence[EventTable]) -> list[Floats]:
    return [t.ratings for t in tables if t.ratings is not None and not np.isnan(t.ratings).all()]


def _refuse_outside(
    tables: Sequence[EventTable], low: float, high: float, scale: str, cure: str
) -> None:
    for table in tables:
        if table.ratings is not None:
            for row in np.flatnonzero((table.ratings < low) | (table.ratings > high))[:1].tolist():
                cause = f"the rating {table.ratings[row]:g} is outside {scale}"
                raise table.lines.fault(row, cause, cure)
