"""`newcomer serve`, `refit` and `export`"""

import re
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, echo

from newcomer.cli import options
from newcomer.cli.outputs import check_output
from newcomer.core.errors import InputError

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8000
_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

ServedState = Annotated[
    str, options.flag("--state FILE|URL", "As for `serve`, where it is MODEL.state by default.")
]
Port = Annotated[
    int, Option("--port", metavar="P", min=0, max=65535, help="The port. 0 takes any free one.")
]
Origins = Annotated[
    list[str] | None, options.flag("--allow-origin URL", "A site whose pages may use tokens.")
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
    refit: Annotated[
        str | None, options.flag("--refit 24h", "Do as the command `refit` does, so often.")
    ] = None,
    origins: Origins = None,
) -> None:
    """Serve lists over HTTP, with a page to try them in.

    Events, items and attributes count from the next list on. A replaced MODEL is picked up.
    """
    from newcomer.service import server
    from newcomer.service.web.middleware import origin_of

    seconds = None if refit is None else _seconds_in(refit)
    allowed = [*map(origin_of, origins or ())]
    chosen = server.ServeOptions(model, state, versus, workers, seconds, allowed)
    with server.bind(host, port) as bound:
        server.serve(chosen, bound, announce)


def announce(url: str) -> None:
    echo(f"Serving at {url} (stop with Ctrl-C)")


def _seconds_in(period: str) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", period.strip().lower())
    if not (found and float(found[1])):
        cure = "Give a number and s, m, h or d, as in 24h."
        raise InputError(f"--refit {period!r} is not a length of time", cure)
    return float(found[1]) * _SECONDS_IN[found[2]]


def refit(
    model: options.ModelFile,
    state: ServedState,
    out: options.ModelOut,
    force: Annotated[
        bool, options.flag("--force", "Fit on all events, and write the result untested.")
    ] = False,
) -> None:
    """Fit again, from a model file and all that its service was told.

    The settings stay. If the new fit is clearly worse on the latest events, nothing is written and
    the exit status is 1. --out may name MODEL itself, which is then kept as MODEL.previous.
    """
    from newcomer.service.refit.training import refit as run

    check_output(out, None if "://" in state else Path(state))
    done = run(model, state, out, force=force)
    echo(done.message)
    if done.outcome == "worse":
        echo("Nothing was written. To take a new fit all the same, add --force.")
    if not done.is_written:
        raise Exit(1)
    echo(f"Wrote {out}, after {done.seconds:.1f} s.")


def export(
    state: ServedState,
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
