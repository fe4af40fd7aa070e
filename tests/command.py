"""The `newcomer` command, run as a user would run it."""

import csv
import io
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from newcomer.cli.app import app
from newcomer.cli.messages import reported

NEWCOMER = Path(sys.executable).with_name("newcomer")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments, status=0):
    """In this process, which is quick."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended, reported():
        app([str(argument) for argument in arguments], prog_name="newcomer")
    assert ended.value.code == status, err.getvalue()
    return Outcome(status, out.getvalue(), err.getvalue())


def run_apart(*arguments, **options):
    """In a process of its own."""
    ended = subprocess.run([NEWCOMER, *arguments], capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return Outcome(0, ended.stdout, ended.stderr)


def rows_in(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))
