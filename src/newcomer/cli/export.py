"""`newcomer export`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo


def export(
    state: Annotated[
        str,
        Option(
            "--state",
            metavar="FILE|URL",
            help="As for `serve`, where it is MODEL.state by default.",
        ),
    ],
    out: Annotated[
        Path, Option("--out", metavar="FOLDER", help="A new folder, or an earlier export.")
    ],
) -> None:
    """Write all that a service was told as a data folder.

    The service can go on meanwhile. Give the folder to `fit`, after the original data.
    """
    from newcomer.service.export import export as write

    counts = ", ".join(f"{name}: {count:,}" for name, count in write(state, out).items())
    echo(f"{counts.capitalize()}.\nWrote {out}. Give it to `fit` after the original data.")
