"""The `newcomer` command, run as a user would run it."""

import csv
import io
import re
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import httpx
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


@contextmanager
def serving(program, *arguments):
    """A client of `serve`, which runs meanwhile on a free port."""
    command = [program, "serve", *arguments, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            url = next(filter(None, (re.search(r"http://\S+", line) for line in service.stdout)))[0]
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as http:
                yield http
        finally:
            service.terminate()


def rows_in(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))
