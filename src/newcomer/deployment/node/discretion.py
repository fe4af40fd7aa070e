"""What a node lets out in answer to an `Assignment`. Its owner decides that, not the server."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from newcomer.core.errors import InputError, warn
from newcomer.deployment.blueprint import shapes_of
from newcomer.deployment.letters import Assignment
from newcomer.deployment.node.cohort import Cohort
from newcomer.deployment.node.memory import NodeMemory
from newcomer.deployment.records import digest
from newcomer.deployment.replies import Sums
from newcomer.federated.messages import TRAIN, Report, as_arrays
from newcomer.federated.privacy import Clipped, NoiseOnClients, NoiseOnServer, Privacy
from newcomer.models.federated.model import CLIP


class Discretion:
    def __init__(self, folder: Path, epsilon: float | None) -> None:
        self.epsilon, self._folder = epsilon, folder
        self.memory = NodeMemory.load(folder)
        if epsilon and self.memory.ledger.has_sent_bare:
            warn("This node has sent updates without noise before. Epsilon does not cover those.")

    def check_budget(self, run: str) -> None:
        """A run that it has paid for may go on to its end."""
        ledger = self.memory.ledger
        if self.epsilon and not ledger.allows(self.epsilon, run):
            cause = f"the budget is used up: epsilon {ledger.spent():.2f} is spent"
            cure = "Give a larger --epsilon, which is the total for all runs of this node."
            raise InputError(cause, cure, self._folder)

    def reply(self, cohort: Cohort, letter: Assignment) -> bytes:
        if self.epsilon and letter.task != TRAIN:
            return Sums().sealed()
        # A restarted server may draw other clients for a round. A noisy node draws its own.
        terms = self.epsilon or letter.asked
        occasion = digest([cohort.briefing.run, letter.round, len(cohort.users), terms])
        if letter.task == TRAIN and occasion == self.memory.occasion:
            return self.memory.reply.tobytes()
        if self.epsilon:
            reply, memory = self._with_noise(cohort, letter, self.epsilon)
        else:
            reply, memory = self._bare(cohort, letter)
        if letter.task == TRAIN:
            memory = replace(memory, occasion=occasion, reply=np.frombuffer(reply, np.uint8))
        memory.save(self._folder)
        self.memory = memory
        return reply

    def _bare(self, cohort: Cohort, letter: Assignment) -> tuple[bytes, NodeMemory]:
        privacy: Privacy = Clipped(cohort.blueprint.bounds(letter.task).length)
        if cohort.briefing.model.epsilon:  # Its users must not outweigh those of the noisy nodes.
            privacy = NoiseOnClients(CLIP, 0.0)
        memory = replace(self.memory, ledger=replace(self.memory.ledger, has_sent_bare=True))
        report, memory = cohort.answer(letter, privacy, memory, None)
        return _sealed(report, 0.0), memory

    def _with_noise(
        self, cohort: Cohort, letter: Assignment, epsilon: float
    ) -> tuple[bytes, NodeMemory]:
        # A table that was cut short would fail if, and only if, someone had met a later item.
        if shapes_of(letter.shared) != cohort.blueprint.shared or not 0 < letter.share <= 1:
            raise InputError("the server sent a round that is not this model's", "Tell its owner.")
        rounds = max(cohort.briefing.model.rounds - letter.round, 1)
        ledger = self.memory.ledger.charged(epsilon, cohort.briefing.run, letter.share, rounds)
        if ledger is None:
            warn(f"The budget is used up, so round {letter.round + 1} gets no update.")
            return Sums().sealed(), self.memory
        terms = ledger.releases[-1]
        # To its own users, a node is the server that they trust to add the noise.
        privacy = NoiseOnServer(CLIP, terms.noise * CLIP, terms.chance * len(cohort.users))
        memory = replace(self.memory, ledger=ledger)
        report, memory = cohort.answer(letter, privacy, memory, terms.chance)
        return _sealed(report, terms.noise), memory


def _sealed(report: Report, noise: float) -> bytes:
    """Unchecked, so that it is the server that says what is wrong with a loss."""
    numbers = {name: value for name, value in vars(report).items() if name != "sums"}
    return Sums.model_construct(**numbers, noise=noise).sealed(as_arrays(report.sums))
