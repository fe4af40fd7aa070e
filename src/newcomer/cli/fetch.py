"""`newcomer fetch`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from newcomer.cli.tables import printable


def fetch(
    name: Annotated[
        str,
        Argument(
            metavar="NAME",
            help="online-retail, or a MovieLens set: ml-100k, ml-1m, ml-10m, ml-20m, ml-25m, "
            "ml-latest-small or ml-latest.",
        ),
    ],
    out: Annotated[Path, Option("--out", metavar="FOLDER", help="A new or empty folder.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A folder on the web that has the makers' files.")
    ] = None,
) -> None:
    """Download a public data set from its makers, and show its terms."""
    from newcomer.data import fetching

    download = fetching.download_of(name, mirror)
    echo(f"{download.terms}\n\nFetching {download.address}/{download.archive}")
    paths = fetching.fetch(download, out)
    echo(
        "Its published checksum matches." if download.has_checksum else "No checksum is published."
    )
    echo(printable(f"Wrote {', '.join(path.name for path in paths)} in {out}."))
    echo(f"\nNext: {shlex.join(['newcomer', 'check', str(out)])}")
