"""Reading the public part of a data folder, and not opening the rest."""

from pathlib import Path
from typing import Unpack

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError, some_of, warn
from newcomer.data.options import Reading
from newcomer.data.reading import extend
from newcomer.data.sources import data_files_in
from newcomer.models.federated.anonymity import by_item_id

_PUBLIC = ("items.", "graph.", "entities.")


def read_catalogue(source: Path, **reading: Unpack[Reading]) -> Dataset:
    files = data_files_in(source) if source.is_dir() else [source]
    public = [file for file in files if file.name.lower().startswith(_PUBLIC)]
    if not source.exists():
        raise InputError("does not exist", "Name a folder that has items.csv.", source)
    # A catalogue has no ratings. Those flags are for the nodes.
    reading["scale"] = reading["liked_from"] = None
    dataset = extend(Dataset(), public, **reading)[0] if public else Dataset()
    if not len(dataset.catalog):
        cure = "List them all in items.csv. `newcomer convert` writes one from a data set."
        raise InputError("names no items for the catalogue", cure, source)
    if private := [file.name for file in files if file not in public]:
        warn(f"{source}: a server reads the catalogue alone, and not {some_of(private)}.")
    return by_item_id(dataset)
