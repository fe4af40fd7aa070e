"""What a node lets out in answer to an `Assignment`. Its owner decides that, not the server."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from newcomer.core.errors import InputError, warn
from newcomer.deployment.blueprint import shapes_of
from newcomer.deployment.letters import Assignment
from newcomer.deployment.node.cohort import Cohort
from newcomer.deployment.node.memory import NodeMemory
from newcomer.deployment.records import digest, resealed
from newcomer.deployment.replies import Sums
from newcomer.federated.messages import TRAIN, Report, as_arrays
from newcomer.federated.privacy import Clipped, NoiseOnClients, NoiseOnServer, Privacy
from newcomer.models.federated.model import CLIP

UNCOVERED = (
    "No epsilon holds for what this node sent earlier, without noise or with a release that added "
    "too little."
)


class Discretion:
    def __init__(self, folder: Path, epsilon: float | None) -> None:
        self.epsilon, self._folder = epsilon, folder
        self.memory = NodeMemory.load(folder)
        if epsilon and self.memory.ledger.has_sent_bare:
            warn(UNCOVERED)

    def check_budget(self, run: str) -> None:
        """A run that it has paid for may go on to its end."""
        ledger = self.memory.ledger
        if self.epsilon and not ledger.allows(self.epsilon, run):
            cause = f"the budget is used up: epsilon {ledger.spent():.2f} is spent"
            cure = "Give a larger --epsilon, which is the total for all runs of this node."
            raise InputError(cause, cure, self._folder)

    def count(self, cohort: Cohort) -> int:
        """How many clients the server is told of."""
        if not self.epsilon:
            return len(cohort.users)
        self.check_budget(cohort.briefing.run)
        ledger = self.memory.ledger.enrolled(self.epsilon, cohort.briefing.run, len(cohort.users))
        self._keep(replace(self.memory, ledger=ledger))
        return ledger.clients

    def reply(self, cohort: Cohort, letter: Assignment) -> bytes:
        if self.epsilon and letter.task != TRAIN:
            return Sums().sealed()
        # A restarted server may draw other clients for a round. A noisy node draws its own.
        terms = [self.epsilon] if self.epsilon else [len(cohort.users), letter.asked]
        occasion = digest([cohort.briefing.run, letter.round, *terms])
        if letter.task == TRAIN and occasion == self.memory.occasion:
            return resealed(self.memory.reply.tobytes())
        if self.epsilon:
            reply, memory = self._with_noise(cohort, letter)
        else:
            reply, memory = self._bare(cohort, letter)
        if letter.task == TRAIN:
            memory = replace(memory, occasion=occasion, reply=np.frombuffer(reply, np.uint8))
        self._keep(memory)
        return reply

    def _keep(self, memory: NodeMemory) -> None:
        memory.save(self._folder)
        self.memory = memory

    def _bare(self, cohort: Cohort, letter: Assignment) -> tuple[bytes, NodeMemory]:
        privacy: Privacy = Clipped(cohort.blueprint.bounds(letter.task).length)
        if cohort.briefing.model.epsilon:  # Its users must not outweigh those of the noisy nodes.
            privacy = NoiseOnClients(CLIP, 0.0)
        memory = replace(self.memory, ledger=replace(self.memory.ledger, has_sent_bare=True))
        report, memory = cohort.answer(letter, privacy, memory)
        return _sealed(report, 0.0), memory

    def _with_noise(self, cohort: Cohort, letter: Assignment) -> tuple[bytes, NodeMemory]:
        # A table that was cut short would fail if, and only if, someone had met a later item.
        if shapes_of(letter.shared) != cohort.blueprint.shared or not 0 < letter.share <= 1:
            raise InputError("the server sent a round that is not this model's", "Tell its owner.")
        rounds = max(cohort.briefing.model.rounds - letter.round, 1)
        ledger = self.memory.ledger.charged(letter.share, rounds)
        if ledger is None:
            warn(f"The budget is used up, so round {letter.round + 1} gets no update.")
            return Sums().sealed(), self.memory
        terms = ledger.releases[-1]
        # To its own users, a node is the server that they trust to add the noise.
        privacy = NoiseOnServer(CLIP, terms.noise * CLIP, terms.chance * ledger.clients)
        memory = replace(self.memory, ledger=ledger)
        report, memory = cohort.answer(replace(letter, share=terms.chance), privacy, memory)
        return _sealed(report, terms.noise), memory


def _sealed(report: Report, noise: float) -> bytes:
    """Unchecked, so that it is the server that says what is wrong with a loss."""
    numbers = {name: value for name, value in vars(report).items() if name != "sums"}
    return Sums.model_construct(**numbers, noise=noise).sealed(as_arrays(report.sums))
