"""`newcomer serve`"""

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
) -> None:
    """Serve lists over HTTP, with a page to try them in.

    Events, items and attributes count from the next list on. A replaced MODEL is picked up.
    """
    from newcomer.service import running

    with running.bind(host, port) as bound:
        running.serve(model, state, bound, announce, quiet=False)


def announce(url: str) -> None:
    echo(f"Serving at {url} (stop with Ctrl-C)")
