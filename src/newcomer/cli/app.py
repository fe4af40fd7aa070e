"""The `newcomer` command."""

import io
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer
import typer.core

from newcomer.cli.messages import reported

# Each module's commands, or groups of commands.
COMMANDS = {
    "demo": ["demo"],
    "check": ["check"],
    "fit": ["fit", "add"],
    "lists": ["recommend", "rank", "ask", "similar", "audience", "predict"],
    "evaluate": ["evaluate"],
    "tune": ["tune"],
    "serve": ["serve", "refit", "export"],
    "federate": ["federate"],
    "audit": ["audit"],
    "convert": ["convert"],
    "fetch": ["fetch"],
}

# Typer 0.20 escapes brackets for Rich even in plain help, which then shows the backslashes.
typer.core.HAS_RICH = False
app = typer.Typer(
    help="Recommendations from the first click: new users and new items, without retraining.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module, names in COMMANDS.items():
    for name in names:
        command = getattr(import_module(f"newcomer.cli.{module}"), name)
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
