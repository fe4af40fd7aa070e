"""The log: a JSON object on each line of standard error."""

import json
import logging
import os
import sys
import warnings
from contextlib import suppress
from datetime import UTC, datetime

from newcomer.core.progress import hide_progress

_USUAL_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


def log_as_json(*, quiet: bool) -> None:
    hide_progress()
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("newcomer").setLevel(logging.WARNING if quiet else logging.INFO)
    warnings.showwarning = lambda message, *_, **__: logging.warning("%s", message)


def log_request(route: str, status: int, seconds: float) -> None:
    """For a `route` that needs no escaping. Through `logging`, it takes five times as long."""
    time = datetime.now(UTC).isoformat(timespec="milliseconds")
    facts = f'"route": "{route}", "status": {status}, "ms": {1000 * seconds:.1f}'
    line = f'{{"time": "{time}", "level": "info", "message": "request", {facts}}}\n'
    # As with `logging`, a full disk must not stop the lists.
    with suppress(OSError):
        os.write(sys.stderr.fileno(), line.encode())


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _USUAL_FIELDS}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
