"""`newcomer convert`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options
from newcomer.cli.reading import as_flags, reads
from newcomer.core.errors import InputError
from newcomer.data.options import ReadOptions


@reads(without=("liked_from",))
def convert(
    sources: options.Sources,
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="The data folder to write.")],
    *,
    reading: ReadOptions,
) -> None:
    """Write any sources as one plain data folder.

    It reads whatever `fit` does: a shop's export, a workbook, an archive or a research set.
    """
    from newcomer.data.reading import read_with_events
    from newcomer.data.roles import ROLES
    from newcomer.data.service_export import MANIFEST, ServiceExport
    from newcomer.data.writing import write_folder

    written = {os.path.realpath(path) for path in (out, *(out / f"{part}.csv" for part in ROLES))}
    for source in sources:
        if os.path.realpath(source) in written:
            raise InputError("is a source, and would be replaced", "Choose another --out.", source)
    scale = reading.get("scale")
    if os.path.lexists(out / MANIFEST):
        raise InputError("holds a service's export", "Choose another --out.", out)
    kinds: set[type] = set()
    dataset, events = read_with_events(sources, reading, lambda some: kinds.update(map(type, some)))
    # Merges and forgettings are in the data set alone, and not in the sources' rows.
    paths = write_folder(dataset, out, () if ServiceExport in kinds else events)
    echo(
        f"Users: {len(dataset.users):,}, items: {len(dataset.catalog):,}, "
        f"interactions: {len(dataset.profiles.items):,}, triples: {len(dataset.catalog.triples):,}."
    )
    echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.")
    if ServiceExport in kinds:
        echo(
            "Merges and forgettings are carried out, and events' ids are not kept. So give a later "
            "export to `fit` with the original data, and not with this folder."
        )
    if scale:
        (flag,) = as_flags({"scale": scale})
        echo(f"A folder does not hold its scale, so give {flag} again when you read it.")
