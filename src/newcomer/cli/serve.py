"""`newcomer serve` and `newcomer export`"""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from newcomer.cli import options

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000

Port = Annotated[
    int, Option("--port", metavar="P", min=0, max=65535, help="The port. 0 takes any free one.")
]


def serve(
    model: options.ModelFile,
    host: Annotated[
        str,
        Option("--host", metavar="H", help="The address. All but loopback need NEWCOMER_API_KEY."),
    ] = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    state: Annotated[
        str | None,
        Option(
            "--state",
            metavar="FILE|URL",
            help="SQLite's file or PostgreSQL's URL, to keep writes in. By default MODEL.state.",
        ),
    ] = None,
    workers: Annotated[
        int,
        Option("--workers", metavar="N", min=0, max=256, help="Processes. 0 is one for each core."),
    ] = 1,
    versus: Annotated[
        Path | None,
        Option("--versus", metavar="MODEL", help="Give half of the people this model, as a test."),
    ] = None,
) -> None:
    """Serve lists over HTTP, with a page to try them in.

    Events, items and attributes count from the next list on. A replaced MODEL is picked up.
    """
    from newcomer.service import server

    with server.bind(host, port) as bound:
        server.serve(server.ServeOptions(model, state, versus, workers), bound, announce)


def announce(url: str) -> None:
    echo(f"Serving at {url} (stop with Ctrl-C)")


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
