"""The `newcomer` command."""

import io
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer
import typer.core

from newcomer.cli.messages import reported

# Each is the function, or the group of commands, of that name in the module of that name.
COMMANDS = (
    "demo",
    "check",
    "fit",
    "recommend",
    "ask",
    "predict",
    "add",
    "similar",
    "audience",
    "evaluate",
    "tune",
    "serve",
    "export",
    "federate",
    "audit",
    "convert",
    "fetch",
)

# Typer 0.20 escapes brackets for Rich even in plain help, which then shows the backslashes.
typer.core.HAS_RICH = False
app = typer.Typer(
    help="Recommendations from the first click: new users and new items, without retraining.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    command = getattr(import_module(f"newcomer.cli.{name}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command(name)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"newcomer {version('newcomer')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Being told to stop cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with reported():
        app()
