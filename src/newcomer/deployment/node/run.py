"""A node's run, until it has the model."""

from pathlib import Path

from newcomer.core.dataset import Dataset
from newcomer.core.errors import InputError
from newcomer.deployment.flower.uplink import Uplink
from newcomer.deployment.node.discretion import Discretion
from newcomer.deployment.node.memory import claimed
from newcomer.deployment.node.participant import Participant
from newcomer.deployment.replies import MOST_USERS
from newcomer.deployment.status import note


def run_node(local: Dataset, uplink: Uplink, epsilon: float | None, out: Path) -> float | None:
    """Gives the ε that is spent, if there is a budget. `local` is then from `read_declared`."""
    if len(local.users) > MOST_USERS:
        raise InputError(f"a node holds {MOST_USERS:,} users at most", "Share them among several.")
    with claimed(uplink.folder):
        discretion = Discretion(uplink.folder, epsilon)
        participant = Participant(local, uplink.key.name, discretion, out)
        try:
            uplink.serve(participant.reply_to, lambda: participant.outcome is not None)
        except KeyboardInterrupt:
            note("Stopped. The same command rejoins the run, and nothing is lost.")
            raise
    if isinstance(participant.outcome, InputError):
        raise participant.outcome
    return discretion.memory.ledger.spent() if epsilon else None
