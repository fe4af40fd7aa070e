import os
import signal

import pytest

from newcomer.cli.messages import reported
from newcomer.core.subprocesses import run_in_subprocess


def test_the_work_is_done_in_another_process():
    assert run_in_subprocess(os.getppid) == os.getpid()


def test_a_killed_worker_ends_a_command_with_one_line():
    with pytest.raises(SystemExit, match="Error: a worker process was killed"), reported():
        run_in_subprocess(signal.raise_signal, signal.SIGKILL)
