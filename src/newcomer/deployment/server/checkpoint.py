"""A folder from which a run resumes: what was agreed, and the state after the latest round."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.core.fingerprint import fingerprint
from newcomer.core.stored import Stored
from newcomer.deployment.letters import Briefing
from newcomer.deployment.server.order import Order
from newcomer.deployment.server.roster import Roster
from newcomer.federated.server import ServerState
from newcomer.storage import record_file


@dataclass(frozen=True, eq=False)
class RunStart(Stored):
    terms: dict[str, object]
    briefing: Briefing


@dataclass(frozen=True, eq=False)
class RunSoFar(Stored):
    server: ServerState
    roster: Roster


class Checkpoint:
    def __init__(self, out: Path, order: Order, catalogue: Dataset) -> None:
        self.folder = out.with_name(f"{out.name}.checkpoint")
        self._start, self._round = self.folder / "start", self.folder / "round"
        self._terms = order.terms() | {"catalogue": fingerprint(catalogue.catalog)}

    def load(self) -> tuple[Briefing | None, RunSoFar | None]:
        afresh = f"remove {self.folder} to start afresh."
        start = record_file.load(self._start, RunStart, f"Restore it, or {afresh}")
        if start is None:
            return None, None
        if changed := [name for name, now in self._terms.items() if start.terms.get(name) != now]:
            cause = f"holds an unfinished run with another {changed[0].replace('_', ' ')}"
            cure = f"Give the command that began it, or {afresh}"
            raise InputError(cause.replace("another rounds", "other rounds"), cure, self.folder)
        return start.briefing, record_file.load(self._round, RunSoFar, f"Restore it, or {afresh}")

    def begin(self, briefing: Briefing) -> None:
        self.remove()
        self.folder.mkdir(0o700, exist_ok=True)
        record_file.save(self._start, RunStart(self._terms, briefing))

    def save(self, server: ServerState, roster: Roster) -> None:
        record_file.save(self._round, RunSoFar(server, roster))

    def remove(self) -> None:
        for path in (self._start, self._round, *self.folder.glob(".newcomer-*.part")):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()
