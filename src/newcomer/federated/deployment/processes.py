"""Leaving no process behind."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 15
_STOPS = signal.SIGINT, signal.SIGTERM


@contextmanager
def interruptible_once() -> Iterator[None]:
    """A second Ctrl-C, or the parent's request to stop, would cut the cleaning up short."""
    is_stopping = False

    def interrupt(*_: object) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise KeyboardInterrupt

    usual = {number: signal.signal(number, interrupt) for number in _STOPS}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, signal.SIG_IGN if is_stopping else handler)


def stop_with_parent() -> None:
    """For a process whose standard input is a pipe from its parent, however the parent ends."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def stop(*processes: "subprocess.Popen[bytes]") -> None:
    """Ask them all to stop, and kill any that does not."""
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        if process.stdin:
            process.stdin.close()
