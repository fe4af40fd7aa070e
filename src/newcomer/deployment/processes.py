"""Leaving no process behind."""

import subprocess

_GRACE_SECONDS = 15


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
