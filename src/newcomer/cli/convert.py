"""`newcomer convert`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options
from newcomer.core.errors import InputError, warn


def convert(
    sources: options.Sources,
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="The data folder to write.")],
    columns: options.Columns = None,
    scale: options.RatingScale = None,
) -> None:
    """Write any sources as one plain data folder.

    Besides data folders and tables, it reads MovieLens, RecBole, KGAT and KGCN as published.
    """
    from newcomer.data.reading import read
    from newcomer.data.roles import ROLES
    from newcomer.data.writing import write_folder

    written = {os.path.realpath(path) for path in (out, *(out / f"{part}.csv" for part in ROLES))}
    for source in sources:
        if os.path.realpath(source) in written:
            raise InputError("is a source, and would be replaced", "Choose another --out.", source)
    roles = options.parse_pairs("--column", columns)
    dataset = read(sources, scale=options.parse_scale(scale), columns=roles)
    paths = write_folder(dataset, out)
    if dataset.event_ids:
        warn("The column 'id' has served to drop repeated rows, and is not written.")
    echo(
        f"Users: {len(dataset.users):,}, items: {len(dataset.catalog):,}, "
        f"interactions: {len(dataset.profiles.items):,}, triples: {len(dataset.catalog.triples):,}."
    )
    echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.")
