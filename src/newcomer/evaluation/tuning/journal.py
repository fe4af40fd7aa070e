"""The file in which tuning keeps its trials, so that it can go on where it stopped."""

import json
from pathlib import Path

from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from newcomer.core.errors import InputError

_LINE_START = b'{"op_code"'


def journal_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.journal")


def open_journal(path: Path) -> JournalStorage:
    cure = "Delete it to start again, or choose another --out."
    try:
        with path.open("a+b") as file:
            file.seek(0)
            *lines, unfinished = file.read().split(b"\n")
            if not _LINE_START.startswith(unfinished[: len(_LINE_START)]):
                raise ValueError(unfinished)
            # Optuna would pass over a bad last line now, and stumble on it after the next one.
            for line in lines:
                json.loads(line)["op_code"]
            # A run that was killed may have left half a line.
            if unfinished:
                file.truncate(file.tell() - len(unfinished))
        return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", cure, path) from error
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        raise InputError("is not a tuning journal, or is damaged", cure, path) from error
