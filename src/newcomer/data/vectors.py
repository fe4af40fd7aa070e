"""Items' vectors besides those of their text: from their pictures, and the owner's own."""

import re
from collections import Counter
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import numpy as np

from newcomer.core.arrays import Floats, Ints
from newcomer.core.catalog import MISSING, Catalog, Column
from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn

DEFAULT_IMAGE_MODEL = "facebook/dinov2-small"
_SEPARATORS = re.compile(r"[|,;\[\](){}]")


def with_vectors(
    dataset: Dataset, image_model: str | PathLike[str] | None = DEFAULT_IMAGE_MODEL
) -> Dataset:
    """`image_model` is a name or a folder. With "none" or None, pictures are only shown."""
    catalog, vectors = replace(dataset.catalog, image_model=_full_name(image_model), vectors={}), {}
    items = np.arange(len(catalog))
    if catalog.image_model and any(catalog.thumbnails(items)):
        vectors["image"] = of_pictures(catalog, items)
    if (own := _of_cells(catalog, items)).any():
        vectors["vector"] = own
    return replace(dataset, catalog=replace(catalog, vectors=vectors))


def for_refit(dataset: Dataset) -> Dataset:
    """With the kinds of vector that came after the last fit too. The others are not made again."""
    catalog = dataset.catalog
    is_encoded = "image" in catalog.vectors
    found = with_vectors(dataset, None if is_encoded else catalog.image_model).catalog.vectors
    vectors = dict(sorted((found | catalog.vectors).items()))
    return replace(dataset, catalog=replace(catalog, vectors=vectors))


def with_new_vectors(before: Catalog, after: Catalog) -> Catalog:
    """`after`, which grew from `before`, with the kinds of vector that the fit had."""
    after, items = with_own_vectors(before, after), new_pictures(before, after)
    if "image" not in before.vectors:
        return after
    return with_rows(after, "image", items, of_pictures(after, items))


def with_own_vectors(before: Catalog, after: Catalog) -> Catalog:
    """The part of `with_new_vectors` that needs no encoder."""
    items = _differing(_own_column(before), _own_column(after), len(before), len(after))
    if "vector" in before.vectors:
        after = with_rows(after, "vector", items, _of_cells(after, items))
    elif before.image_model and (column := _own_column(after)) and any(column.cells_at(items)):
        warn("The model was fitted without the column 'vector'. It counts from the next fit.")
    is_unread = before.image_model and "image" not in before.vectors
    if is_unread and any(after.thumbnails(new_pictures(before, after))):
        warn("The model was fitted without pictures. These are shown, and count from the next fit.")
    return after


def new_pictures(before: Catalog, after: Catalog) -> Ints:
    """The items that are new, or whose picture has changed."""
    return _differing(before.pictures, after.pictures, len(before), len(after))


def of_pictures(catalog: Catalog, items: Ints) -> Floats:
    thumbnails, known = catalog.thumbnails(items), catalog.vectors.get("image")
    found: dict[str, Floats] = {}
    if catalog.image_model and any(thumbnails):
        from newcomer.data.picture_encoder import picture_vectors

        found = picture_vectors(catalog.image_model, {*thumbnails} - {""})
    widths = {*map(len, found.values()), *([] if known is None else [known.shape[1]])}
    if len(widths) > 1:
        cause = f"the picture model {catalog.image_model!r} has changed since the fit"
        raise InputError(cause, "Put the earlier one back, or fit again.")
    blank = np.zeros(width := widths.pop(), np.float16)
    return np.array([found.get(each, blank) for each in thumbnails], "f2").reshape(-1, width)


def with_rows(catalog: Catalog, name: str, items: Ints, given: Floats) -> Catalog:
    """With the `given` vectors for these items, and a row for every other."""
    if not len(items):
        return catalog
    vectors = np.pad(old := catalog.vectors[name], ((0, len(catalog) - len(old)), (0, 0)))
    vectors[items] = given
    return replace(catalog, vectors=catalog.vectors | {name: vectors})


def vector_in(cell: str) -> Floats:
    """From `0.1|0.2`, `[0.1, 0.2]` or `0.1 0.2`. It is empty unless all are finite numbers."""
    try:
        numbers = np.array(_SEPARATORS.sub(" ", cell).split(), np.float64)
    except ValueError:
        return np.zeros(0)
    return numbers if np.isfinite(numbers).all() else np.zeros(0)


def _of_cells(catalog: Catalog, items: Ints) -> Floats:
    """Unit vectors, as wide as the fit's or else as most are."""
    column, known = _own_column(catalog), catalog.vectors.get("vector")
    cells = column.cells_at(items) if column else []
    given = {row: vector_in(cell) for row, cell in enumerate(cells) if cell}
    widths = Counter(len(vector) for vector in given.values() if len(vector))
    width = max(widths, key=widths.__getitem__, default=0) if known is None else known.shape[1]
    vectors = np.zeros((len(items), width), np.float16)
    for row, vector in given.items():
        if len(vector) == width and vector.any():
            scaled = vector / np.abs(vector).max()
            vectors[row] = scaled / np.linalg.norm(scaled)
    if odd := [catalog.items[items[row]] for row in given if len(given[row]) != width]:
        warn(f"These items go without their vector, which is not {width} numbers: {some_of(odd)}.")
    return vectors


def _own_column(catalog: Catalog) -> Column | None:
    return next((c for c in catalog.attributes.columns.values() if c.kind == "vector"), None)


def _differing(before: Column | None, after: Column | None, known: int, size: int) -> Ints:
    differs = np.arange(size) >= known
    if after:
        differs[:known] = after.codes[:known] != (before.codes if before else MISSING)
    return np.flatnonzero(differs)


def _full_name(given: str | PathLike[str] | None) -> str | None:
    if given is None or (model := fspath(given)).lower() == "none":
        return None
    folder = Path(model).expanduser()
    return str(folder.resolve()) if model and folder.is_dir() else model
