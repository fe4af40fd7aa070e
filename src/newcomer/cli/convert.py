"""`newcomer convert`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options
from newcomer.core.errors import InputError


def convert(
    sources: options.Sources,
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="The data folder to write.")],
    columns: options.Columns = None,
    scale: options.RatingScale = None,
) -> None:
    """Write any sources as one plain data folder.

    Besides data folders and tables, it reads MovieLens, RecBole, KGAT and KGCN as published.
    """
    from newcomer.data.reading import assemble
    from newcomer.data.roles import ROLES
    from newcomer.data.sources import open_sources
    from newcomer.data.writing import write_folder

    written = {os.path.realpath(path) for path in (out, *(out / f"{part}.csv" for part in ROLES))}
    for source in sources:
        if os.path.realpath(source) in written:
            raise InputError("is a source, and would be replaced", "Choose another --out.", source)
    ends = options.parse_scale(scale)
    sheets = open_sources(sources, options.parse_pairs("--column", columns))
    dataset, events = assemble(sheets, scale=ends)
    paths = write_folder(dataset, out, events)
    echo(
        f"Users: {len(dataset.users):,}, items: {len(dataset.catalog):,}, "
        f"interactions: {len(dataset.profiles.items):,}, triples: {len(dataset.catalog.triples):,}."
    )
    echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.")
    if scale:
        echo(f"A folder does not hold its scale, so give --scale={scale} again when you read it.")
