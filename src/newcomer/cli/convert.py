"""`newcomer convert`"""

import os
from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options
from newcomer.cli.reading import as_flags, reads
from newcomer.core.errors import InputError
from newcomer.data.options import Reading


@reads(without=("liked_from",))
def convert(
    sources: options.Sources,
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="The data folder to write.")],
    *,
    reading: Reading,
) -> None:
    """Write any sources as one plain data folder.

    It reads whatever `fit` does: a shop's export, a workbook, an archive or a research set.
    """
    from newcomer.data.reading import assemble
    from newcomer.data.roles import ROLES
    from newcomer.data.sources import open_sources
    from newcomer.data.writing import write_folder

    written = {os.path.realpath(path) for path in (out, *(out / f"{part}.csv" for part in ROLES))}
    for source in sources:
        if os.path.realpath(source) in written:
            raise InputError("is a source, and would be replaced", "Choose another --out.", source)
    scale = reading.get("scale")
    dataset, events = assemble(open_sources(sources, **reading), scale=scale)
    paths = write_folder(dataset, out, events)
    echo(
        f"Users: {len(dataset.users):,}, items: {len(dataset.catalog):,}, "
        f"interactions: {len(dataset.profiles.items):,}, triples: {len(dataset.catalog.triples):,}."
    )
    echo(f"Wrote {', '.join(path.name for path in paths)} in {out}.")
    if scale:
        (flag,) = as_flags({"scale": scale})
        echo(f"A folder does not hold its scale, so give {flag} again when you read it.")
